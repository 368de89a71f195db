package ui

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestWhatNeedsAttention(t *testing.T) {
	type status = v1.RolloutRecordStatus
	then := new(metav1.NowMicro())
	succeeded, failed := status{State: v1.StateSucceeded, Reason: v1.ReasonComplete}, status{State: v1.StateFailed}
	crashing := status{State: v1.StateSucceeded, Unhealthy: &v1.Problem{Type: v1.ProblemCrash}}
	for name, c := range map[string]struct {
		push  status
		scale *status
		want  string
	}{
		"a success":                      {succeeded, nil, ""},
		"a pod that went wrong once":     {status{State: v1.StateSucceeded, DegradedAt: then}, nil, ""},
		"a failure":                      {failed, nil, "Failed push"},
		"a failure that recovered":       {status{State: v1.StateFailed, RecoveredAt: then}, nil, ""},
		"a failure that was deleted":     {status{State: v1.StateFailed, WorkloadDeletedAt: then}, nil, ""},
		"a failure scaled to zero":       {failed, &status{State: v1.StateSucceeded, Reason: v1.ReasonNoPods}, "Failed push"},
		"a failure that is being scaled": {failed, &status{State: v1.StateProgressing}, "Failed push"},
		"a failure that a scale mended":  {failed, &succeeded, ""},
		"a scale that failed":            {succeeded, &failed, "Failed scale"},
		"crashing pods":                  {crashing, nil, "Unhealthy push"},
		"pods that crash after a scale":  {succeeded, &crashing, "Unhealthy push"},
		"pods that crashed before one":   {crashing, &succeeded, ""},
		"a hold":                         {status{State: v1.StateHeld}, nil, "Held push"},
		"a scale under way":              {succeeded, &status{State: v1.StateProgressing}, "Progressing scale"},
	} {
		current := []*v1.RolloutRecord{{ObjectMeta: metav1.ObjectMeta{Name: "push"}, Status: c.push}}
		if c.scale != nil {
			current = append([]*v1.RolloutRecord{{ObjectMeta: metav1.ObjectMeta{Name: "scale"}, Status: *c.scale}}, current...)
		}
		got := ""
		if found := concernOf(current); found != nil {
			got = string(found.Level) + " " + found.Rollout.ID
		}
		require.Equal(t, c.want, got, name)
	}
}
