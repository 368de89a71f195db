package wording

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestARolloutWithNoKnownStartHasNoAge(t *testing.T) {
	const ageColumn = 6
	table := Table([]v1.RolloutRecord{{}}, time.Now())
	require.Equal(t, "Age", table.ColumnDefinitions[ageColumn].Name)
	require.Equal(t, "<unknown>", table.Rows[0].Cells[ageColumn])
}
