package kinds

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const pool = "apiVersion: example.com/v1, kind: Pool, resource: pools"

func TestABadValueIsRefusedWithItsPlace(t *testing.T) {
	for value, cause := range map[string]string{
		"presets: [argo]":    `kinds.presets takes argo-rollouts and flagger, not "argo"`,
		"preset: [flagger]":  `unknown field "preset"`,
		"jobSelector: 'a b'": "kinds.jobSelector: ",

		"custom: [{" + pool + "}]": "kinds.custom[0]: current is missing",
		"custom: [{" + pool + `, current: "true", failed: "a &&\n  ) b"}]`:                              "kinds.custom[0].failed, line 2, column 3",
		"custom: [{" + pool + ", current: 'true', template: 'spec.pods[0]'}]":                           "template takes a path of fields",
		"custom: [{" + pool + ", current: 'true'}, {" + pool + ", current: 'true'}]":                    "kinds.custom[1]: Pool of example.com is listed twice",
		"custom: [{apiVersion: v1, kind: Pod, resource: pods, current: 'true'}]":                        "the group and version of a custom resource",
		"custom: [{apiVersion: example.com/v1, kind: Pool, resource: '*', current: 'true'}]":            "resource takes the kind's plural name",
		"custom: [{apiVersion: argoproj.io/v1alpha1, kind: Rollout, resource: rollouts, current: 'x'}]": "kinds.presets: [argo-rollouts]",
	} {
		_, err := Parse(value)
		require.ErrorContains(t, err, cause, value)
	}
}

// report evaluates the first custom kind of a value on an object's spec and status.
func report(t *testing.T, value, members string) *workload.Report {
	judged, err := Parse(value)
	require.NoError(t, err)
	w, err := workload.Parse(judged.Kinds[len(Default.Kinds)], []byte(`{"metadata": {"generation": 2}, `+members+`}`))
	require.NoError(t, err)
	return w.Status.Report
}

func TestExpressionsAreTriedInOrder(t *testing.T) {
	const value = "custom: [{" + pool + ", inProgress: status.busy, failed: status.failed, held: status.held, current: status.ready}]"
	for want, statuses := range map[v1.State][][4]bool{
		v1.StateProgressing: {{true, true, false, true}, {false, false, false, false}},
		v1.StateFailed:      {{false, true, true, true}},
		v1.StateHeld:        {{false, false, true, true}, {true, true, true, false}},
		v1.StateSucceeded:   {{false, false, false, true}},
	} {
		for _, s := range statuses {
			status := fmt.Sprintf(`"status": {"busy": %t, "failed": %t, "held": %t, "ready": %t}`, s[0], s[1], s[2], s[3])
			require.Equal(t, want, report(t, value, status).State, status)
		}
	}
}

func TestAnExpressionThatErrsIsAProblemAndNoVerdict(t *testing.T) {
	items := `"spec": {"items": [0` + strings.Repeat(", 0", 300) + `]}, "status": {"phase": "Running"}`
	for failed, cause := range map[string]string{
		"status.missing": "no such key: missing",
		"status.phase":   "it gives a string",
		"spec.items.all(a, spec.items.all(b, spec.items.all(c, a + b + c == 0)))": "operation",
	} {
		r := report(t, fmt.Sprintf("custom: [{%s, current: 'true', failed: %q}]", pool, failed), items)
		require.Equal(t, v1.StateProgressing, r.State)
		require.Equal(t, v1.ProblemExpression, r.Problems[0].Type)
		require.Contains(t, r.Problems[0].Message, cause)
	}
}

func TestTheLibrariesOfFluxAreThere(t *testing.T) {
	for _, current := range []string{
		"status.?missing.orValue(1) == 1",
		"status.phase.lowerAscii().split('n').size() == 4",
		"sets.contains(['Running', 'Done'], [status.phase])",
		"base64.encode(bytes(status.phase)) == 'UnVubmluZw=='",
		"metadata.generation > 1.5",
	} {
		require.Equal(t, v1.StateSucceeded, report(t, fmt.Sprintf("custom: [{%s, current: %q}]", pool, current), `"status": {"phase": "Running"}`).State, current)
	}
}
