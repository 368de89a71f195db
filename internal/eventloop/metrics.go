package eventloop

import (
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
)

// Metrics is told what the recorder does. It is an interface so that the CLI, which runs this loop too, need not initialize Prometheus' library.
type Metrics interface {
	SetOpen(state v1.State, count int)
	AddEnded(v1.State)
	AddUnstamped(writes int)
	ObserveDelay(time.Duration)
}

type noMetrics struct{}

func (noMetrics) SetOpen(v1.State, int)      {}
func (noMetrics) AddEnded(v1.State)          {}
func (noMetrics) AddUnstamped(int)           {}
func (noMetrics) ObserveDelay(time.Duration) {}

func (r *Recorder) countOpen() {
	counts := map[v1.State]int{}
	for _, t := range r.trackers {
		counts[t.Rollout.State]++
	}
	for _, state := range []v1.State{v1.StateProgressing, v1.StateHeld} {
		r.metrics.SetOpen(state, counts[state])
	}
}

// announce logs and counts what has just been committed.
func (r *Recorder) announce(entries []engine.Entry) {
	r.metrics.AddUnstamped(r.journal.Unstamped)
	r.journal.Unstamped = 0
	defer clear(r.notRollouts)
	for _, entry := range entries {
		switch spec, event := entry.Spec, entry.Event; {
		case r.notRollouts[entry.Record]:
		case spec != nil:
			actor := ""
			if spec.Actor != nil {
				actor = spec.Actor.Username
				r.metrics.ObserveDelay(r.clock.Now().Sub(spec.StartedAt.Time))
			}
			r.log.Info("A rollout started", "id", entry.Record, "namespace", entry.Namespace, "kind", spec.Workload.Kind, "name", spec.Workload.Name,
				"cause", spec.Cause, "actor", actor)
		case event.State.Final():
			r.metrics.AddEnded(event.State)
			r.log.Info("A rollout ended", "id", entry.Record, "state", event.State, "reason", event.Reason)
		}
	}
}
