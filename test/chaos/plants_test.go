package main

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryPlantStillFitsTheCode(t *testing.T) {
	for name, p := range plants {
		_, err := p.source("../..")
		require.NoError(t, err, name)
	}
}
