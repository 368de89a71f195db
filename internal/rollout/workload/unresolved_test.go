package workload

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"k8s.io/client-go/kubernetes/scheme"
)

func TestNoGroupThatClientGoKnowsIsCustom(t *testing.T) {
	for _, version := range scheme.Scheme.PrioritizedVersionsAllGroups() {
		assert.False(t, IsCustomGroup(version.Group), version)
	}
	for _, group := range []string{"argoproj.io", "gateway.networking.k8s.io", "jobset.x-k8s.io"} {
		assert.True(t, IsCustomGroup(group), group)
	}
}
