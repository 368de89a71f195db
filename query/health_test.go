package query

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
)

func TestACrashCountsHoweverSoonAnotherRolloutEnds(t *testing.T) {
	for _, step := range []time.Duration{30 * time.Millisecond, 300 * time.Millisecond, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			s := newSimulation(t)
			spec := &v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: "api", UID: "api"}, Generation: 1, StartedAt: metav1.NowMicro()}
			s.append(store.Batch{Entries: []store.Entry{{
				Record: "api", Namespace: "shop", Spec: spec, Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing, Time: spec.StartedAt, Generation: 1},
			}}})
			succeeded := v1.Event{Type: v1.EventStateChanged, State: v1.StateSucceeded}
			time.AfterFunc(step, func() { s.record(anID, succeeded) })
			time.AfterFunc(2*step, func() { s.record(anID, v1.Event{Type: v1.EventUnhealthy, Problem: &v1.Problem{Type: v1.ProblemCrash}}) })
			time.AfterFunc(3*step, func() { s.record("api", succeeded) })

			results, err := clientFor(s, s).Wait(t.Context(), WaitOptions{}, Target{Kind: "Deployment", Name: "web"}, Target{Kind: "Deployment", Name: "api"})
			require.NoError(t, err)
			require.Equal(t, ExitFailed, results.ExitCode(), step)
		})
	}
}
