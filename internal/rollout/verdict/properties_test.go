package verdict

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// The same cases run every time, unless -rapid.seed picks others.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestAFinalVerdictNeverChanges(t *testing.T) {
	few, ended := rapid.Int32Range(0, 2), map[v1.State]int{}
	rapid.Check(t, func(rt *rapid.T) {
		kind := rapid.SampledFrom(AppsKinds).Draw(rt, "kind")
		w := newWorld(t, kind, rapid.SampledFrom([]v1.Cause{v1.CauseTemplate, v1.CauseRollback, v1.CauseScale}).Draw(rt, "cause"), `"replicas": 1`)
		var final v1.State
		for range 30 {
			w.now = w.now.Add(rapid.SampledFrom([]time.Duration{0, time.Second, time.Hour, -time.Hour}).Draw(rt, "elapsed"))
			w.Workload.Spec.Replicas, w.Workload.Spec.Paused = few.Draw(rt, "replicas"), few.Draw(rt, "paused") == 2
			w.Workload.Status = workload.Status{
				ObservedGeneration: int64(1 + few.Draw(rt, "observed")), Wanted: w.Workload.Spec.Replicas, UpdateRevision: "new",
				Current: few.Draw(rt, "current"), Updated: few.Draw(rt, "updated"), Available: few.Draw(rt, "available"),
			}
			w.Pods, w.Confirmed = nil, rapid.Bool().Draw(rt, "confirmed")
			for n := range few.Draw(rt, "pods") {
				pod := rapid.SampledFrom([]func(name, revision string) *Pod{ready, pending}).Draw(rt, "pod")
				w.Pods = append(w.Pods, pod(fmt.Sprint("web-", n), rapid.SampledFrom([]string{"new", "old"}).Draw(rt, "revision")))
			}
			d := Judge(w.rollout, w.Observation, w.now)
			w.rollout = d.Rollout
			for _, event := range d.Events {
				require.False(rt, final != "" && event.State != "", "%s became %s", final, event.State)
				if event.State.Final() {
					final = event.State
					ended[final]++
				}
			}
			require.Equal(rt, final != "", w.rollout.State.Final())
			require.False(rt, final == v1.StateFailed && len(w.rollout.Problems) == 0, "it failed with no cause")
			require.True(rt, final == "" || final == w.rollout.State)
		}
	})
	require.Positive(t, ended[v1.StateSucceeded])
	require.Positive(t, ended[v1.StateFailed])
}
