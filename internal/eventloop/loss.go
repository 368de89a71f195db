package eventloop

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
)

// gapMargin moves the start of a gap earlier, to cover a connection that died silently and a write that was slow to commit.
const gapMargin = time.Minute

// checkContinuity finds out whether the store is the history that was last written, before anything is recorded.
func (r *Recorder) checkContinuity(ctx context.Context) {
	for ctx.Err() == nil {
		last := r.readLease(ctx)
		head, err := r.journal.store.Head()
		r.healthState.update(func() { r.healthState.steadyAt = r.clock.Now() })
		switch {
		case err != nil || ctx.Err() != nil:
		case last == nil && head.Empty():
			// Write the Lease before any entry, so that entries without a Lease always mean that the history came from elsewhere.
			if err = r.writeLease(ctx, leaseState{Head: head, watched: r.clock.Now()}); err == nil {
				r.fresh = true
				return
			}
		case last.reachedBy(head):
			r.healthState.update(func() { r.healthState.steadyAt = last.watched })
			return
		default:
			r.log.Info("The history is not the one that was last written. Rollouts that it lacks, or left open, become Unknown")
			r.journal.HistoryLost = true
			if last != nil {
				r.journal.beyond = last.Position
			}
			return
		}
		if ctx.Err() == nil {
			r.log.Error(err, "Cannot check the history against its Lease; trying again")
			r.retryLater(ctx)
		}
	}
}

// stateGap records a gap for the unwatched time before a list. It is called after each list of workloads.
func (r *Recorder) stateGap() {
	// Whole seconds are stored, and none of the gap may be rounded away.
	gap := &v1.Gap{Reason: v1.ReasonUnobserved, To: metav1.NewTime(r.clock.Now().Add(time.Second))}
	switch steady := r.healthState.lastSteady(); {
	case r.journal.HistoryLost:
		gap.Reason = v1.ReasonHistoryLost
		if issued := time.Unix(r.issued.Load(), 0); issued.After(gap.To.Time) {
			gap.IssuedUntil = &metav1.Time{Time: issued}
		}
	case r.fresh && !r.CaughtUp():
		return
	default:
		// An ID from the gap may be dated by the clock as it was before a jump.
		jump := r.clock.JumpWithin(gapMargin)
		gap.From = new(metav1.NewTime(clock.Earlier(steady, gap.To.Add(-max(jump, 0))).Add(-gapMargin)))
		gap.To.Time = gap.To.Add(-min(jump, 0))
		// A recorder that was down has not seen the time go back. Its own machine's clock may be the one from before.
		if _, offset := r.clock.Read(); gap.To.Time.Before(steady) {
			gap.From.Time = clock.Earlier(gap.From.Time, steady.Add(offset-gapMargin))
			gap.To.Time = slices.MaxFunc([]time.Time{steady.Add(gapMargin), gap.To.Add(-offset)}, time.Time.Compare)
		}
		coverStamps(gap, r.journal.StampTimes)
	}
	r.journal.gap = gap
}

// coverStamps widens a gap to the times of the writes that were made in it. They may be the only sign of a jump of the clock,
// and the writes that left no trace were dated by the same clock.
func coverStamps(gap *v1.Gap, stamps engine.Span) {
	if stamps.Earliest.IsZero() {
		return
	}
	if stamps.Earliest.Before(gap.From.Time) {
		gap.From.Time = stamps.Earliest.Add(-gapMargin)
	}
	// Less than the margin is only the usual difference between two machines' clocks.
	if stamps.Latest.After(gap.To.Add(gapMargin)) {
		gap.To.Time = stamps.Latest.Add(gapMargin)
	}
}
