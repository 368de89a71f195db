package severity

import (
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestOnlyARolloutThatStayedWellIsSucceeded(t *testing.T) {
	then := new(metav1.NowMicro())
	crash, starting := &v1.Problem{Type: v1.ProblemCrash, Waiting: true}, &v1.Problem{Type: v1.ProblemProbe, Waiting: true}
	for _, c := range []struct {
		status v1.RolloutRecordStatus
		want   Level
	}{
		{v1.RolloutRecordStatus{State: v1.StateSucceeded}, "Succeeded"},
		{v1.RolloutRecordStatus{State: v1.StateSucceeded, Unhealthy: starting}, "Succeeded"},
		{v1.RolloutRecordStatus{State: v1.StateSucceeded, DegradedAt: then}, Degraded},
		{v1.RolloutRecordStatus{State: v1.StateSucceeded, DegradedAt: then, Unhealthy: crash}, Unhealthy},
		{v1.RolloutRecordStatus{State: v1.StateFailed, Unhealthy: crash}, "Failed"},
		{v1.RolloutRecordStatus{State: v1.StateFailed, RecoveredAt: then, DegradedAt: then}, Recovered},
		{v1.RolloutRecordStatus{State: v1.StateFailed, RecoveredAt: then, Unhealthy: crash}, Unhealthy},
		{v1.RolloutRecordStatus{State: "OfALaterVersion"}, "Unknown"},
	} {
		require.Equal(t, c.want, Of(&v1.RolloutRecord{Status: c.status}), "%+v", c.status)
	}
}
