package verdict

import (
	"fmt"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const defaultDeadline = 600 * time.Second

// Deadline is how long a rollout may go without progress. An annotation that
// cannot be read gives an error, along with the deadline that applies instead.
func Deadline(w *workload.Workload) (time.Duration, error) {
	limit := w.Spec.ProgressDeadline
	if limit == 0 {
		limit = defaultDeadline + w.Spec.MinReady
	}
	if w.Deadline == "" {
		return limit, nil
	}
	annotated, err := time.ParseDuration(strings.TrimSpace(w.Deadline))
	if err != nil || annotated <= 0 {
		return limit, fmt.Errorf("the annotation %s: %q is not a duration such as 90s or 20m", v1.AnnotationProgressDeadline, w.Deadline)
	}
	return annotated, nil
}

// clock measures the time without progress, leaving out the time for which it was stopped.
type clock struct {
	IdleSince time.Time `json:"idleSince"`
	StoppedAt time.Time `json:"stoppedAt,omitzero"`
}

func (c *clock) restart(now time.Time) {
	*c = clock{IdleSince: now}
}

func (c *clock) setRunning(running bool, now time.Time) {
	switch stopped := !c.StoppedAt.IsZero(); {
	case running && stopped:
		*c = clock{IdleSince: c.IdleSince.Add(now.Sub(c.StoppedAt))}
	case !running && !stopped:
		c.StoppedAt = now
	}
}

// bestCounts are the best pod counts so far.
// Only improving on one counts as progress, so a flapping pod does not reset the deadline.
type bestCounts struct {
	Updated   int32 `json:"updated"`
	Ready     int32 `json:"ready"`
	Available int32 `json:"available"`
	Old       int32 `json:"old"`
	Lingering int32 `json:"lingering"`
}

func bestCountsOf(n v1.PodCounts) bestCounts {
	return bestCounts{Updated: n.Updated, Ready: n.Ready, Available: n.Available, Old: n.Old, Lingering: n.Old + n.Terminating}
}

func (m bestCounts) with(n v1.PodCounts) bestCounts {
	other := bestCountsOf(n)
	return bestCounts{
		Updated:   max(m.Updated, other.Updated),
		Ready:     max(m.Ready, other.Ready),
		Available: max(m.Available, other.Available),
		Old:       min(m.Old, other.Old),
		Lingering: min(m.Lingering, other.Lingering),
	}
}

func (m bestCounts) beatenBy(n v1.PodCounts) bool {
	return m.with(n) != m
}

// advance takes in new counts, and restarts the clock if they are progress.
func (r *Rollout) advance(n v1.PodCounts, now time.Time) {
	best := bestCountsOf(n)
	// While no pods are wanted, forget the best counts. Otherwise the pods that come later could never improve on them.
	if r.Marks != nil && n.Wanted > 0 {
		best = r.Marks.with(n)
	}
	if r.Marks != nil && r.Marks.beatenBy(n) {
		r.Clock.restart(now)
	}
	r.Marks = &best
}
