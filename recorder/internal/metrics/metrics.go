// Package metrics counts rollouts for Prometheus. No metric names a namespace or a workload, since anyone who reaches the port can read them.
package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Rollouts implements eventloop.Metrics.
type Rollouts struct {
	open      *prometheus.GaugeVec
	ended     *prometheus.CounterVec
	unstamped prometheus.Counter
	delay     prometheus.Histogram
}

// New registers the metrics.
func New(registry prometheus.Registerer) *Rollouts {
	factory, byState := promauto.With(registry), []string{"state"}
	m := &Rollouts{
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

// SetOpen takes the number of rollouts in an open state.
func (m *Rollouts) SetOpen(state v1.State, count int) {
	m.open.WithLabelValues(string(state)).Set(float64(count))
}

// AddEnded counts a rollout that has reached a final state.
func (m *Rollouts) AddEnded(state v1.State) { m.ended.WithLabelValues(string(state)).Inc() }

// AddUnstamped counts writes that had no valid stamp.
func (m *Rollouts) AddUnstamped(writes int) { m.unstamped.Add(float64(writes)) }

// ObserveDelay takes the time from a rollout's admission until it was on disk.
func (m *Rollouts) ObserveDelay(delay time.Duration) { m.delay.Observe(delay.Seconds()) }
