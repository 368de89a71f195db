package eventloop

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
)

// metrics name no namespace or workload, since anyone who reaches the port can read them.
type metrics struct {
	open      *prometheus.GaugeVec
	ended     *prometheus.CounterVec
	unstamped prometheus.Counter
	delay     prometheus.Histogram
}

func newMetrics(registry prometheus.Registerer) metrics {
	factory, byState := promauto.With(registry), []string{"state"}
	m := metrics{
		open:  factory.NewGaugeVec(prometheus.GaugeOpts{Name: "rollstamp_rollouts_open", Help: "Rollouts that are Progressing or Held."}, byState),
		ended: factory.NewCounterVec(prometheus.CounterOpts{Name: "rollstamp_rollouts_ended_total", Help: "Rollouts that reached a final state."}, byState),
		unstamped: factory.NewCounter(prometheus.CounterOpts{
			Name: "rollstamp_unstamped_writes_total", Help: "Committed writes to a spec that had no valid stamp, and had not opted out.",
		}),
		delay: factory.NewHistogram(prometheus.HistogramOpts{
			Name: "rollstamp_recording_delay_seconds", Help: "Time from a rollout's admission until it was on disk.", Buckets: prometheus.ExponentialBuckets(0.005, 3, 10),
		}),
	}
	for _, state := range []v1.State{v1.StateSucceeded, v1.StateFailed, v1.StateSuperseded, v1.StateDeleted, v1.StateUnknown} {
		m.ended.WithLabelValues(string(state))
	}
	return m
}

func (m metrics) countOpen(trackers map[types.UID]*tracker) {
	counts := map[v1.State]int{}
	for _, t := range trackers {
		counts[t.Rollout.State]++
	}
	for _, state := range []v1.State{v1.StateProgressing, v1.StateHeld} {
		m.open.WithLabelValues(string(state)).Set(float64(counts[state]))
	}
}

// announce logs and counts what has just been committed.
func (r *Recorder) announce(entries []engine.Entry) {
	r.metrics.unstamped.Add(float64(r.journal.Unstamped))
	r.journal.Unstamped = 0
	defer clear(r.notRollouts)
	for _, entry := range entries {
		switch spec, event := entry.Spec, entry.Event; {
		case r.notRollouts[entry.Record]:
		case spec != nil:
			actor := ""
			if spec.Actor != nil {
				actor = spec.Actor.Username
				r.metrics.delay.Observe(r.clock.Now().Sub(spec.StartedAt.Time).Seconds())
			}
			r.log.Info("A rollout started", "id", entry.Record, "namespace", entry.Namespace, "kind", spec.Workload.Kind, "name", spec.Workload.Name,
				"cause", spec.Cause, "actor", actor)
		case event.State.Final():
			r.metrics.ended.WithLabelValues(string(event.State)).Inc()
			r.log.Info("A rollout ended", "id", entry.Record, "state", event.State, "reason", event.Reason)
		}
	}
}
