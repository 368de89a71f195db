package kinds

import (
	"os"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// example returns the value kinds from the block of docs/kinds.md that has an API version.
func example(t *testing.T, apiVersion string) string {
	page, err := os.ReadFile("../../../docs/kinds.md")
	require.NoError(t, err)
	block := regexp.MustCompile("```yaml\nkinds:\n([^`]*" + apiVersion + "[^`]*)```").FindSubmatch(page)
	require.NotNil(t, block)
	return string(block[1])
}

func TestTheExampleForKnative(t *testing.T) {
	for ready, want := range map[string]v1.State{"True": v1.StateSucceeded, "False": v1.StateFailed, "Unknown": v1.StateProgressing} {
		status := `"status": {"observedGeneration": 2, "conditions": [{"type": "RoutesReady", "status": "True"}, {"type": "Ready", "status": "` + ready + `"}]}`
		require.Equal(t, want, report(t, example(t, "serving.knative.dev/v1"), status).State)
	}
}

func TestTheExampleForOpenKruise(t *testing.T) {
	for members, want := range map[string]v1.State{
		`"spec": {"replicas": 2}, "status": {"replicas": 2, "updatedAvailableReplicas": 2}`:                                                                   v1.StateSucceeded,
		`"spec": {"replicas": 2}, "status": {"replicas": 3, "updatedAvailableReplicas": 2}`:                                                                   v1.StateProgressing,
		`"spec": {"replicas": 2}, "status": {"replicas": 2}`:                                                                                                  v1.StateProgressing,
		`"spec": {"replicas": 2, "updateStrategy": {"paused": true}}, "status": {"replicas": 2}`:                                                              v1.StateHeld,
		`"spec": {"replicas": 2, "updateStrategy": {"partition": 1}}, "status": {"replicas": 2, "expectedUpdatedReplicas": 1, "updatedAvailableReplicas": 1}`: v1.StateHeld,
	} {
		r := report(t, example(t, "apps.kruise.io/v1alpha1"), members)
		require.Equal(t, want, r.State, members)
		require.Empty(t, r.Problems)
	}
}
