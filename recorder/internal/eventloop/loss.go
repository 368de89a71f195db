package eventloop

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// gapMargin covers a connection that died in silence, and a write that was slow to commit.
const gapMargin = time.Minute

// checkContinuity finds out whether the store is the history that was last written, before anything is recorded.
func (r *Recorder) checkContinuity(ctx context.Context) {
	for ctx.Err() == nil {
		last := r.readLease(ctx)
		head, err := r.journal.store.Head()
		r.vitals.update(func() { r.vitals.steadyAt = r.clock.Now() })
		switch {
		case err != nil || ctx.Err() != nil:
		case last == nil && head.Empty():
			// From here on, entries with no Lease mean that the file came from elsewhere.
			if err = r.writeLease(ctx, mark{Head: head, watched: r.clock.Now()}); err == nil {
				r.fresh = true
				return
			}
		case last.reachedBy(head):
			r.vitals.update(func() { r.vitals.steadyAt = last.watched })
			return
		default:
			r.log.Info("The history is not the one that was last written. Rollouts that it lacks, or left open, become Unknown")
			r.journal.lost = true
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

// stateGap is called for each list, which follows a time that was not watched.
func (r *Recorder) stateGap() {
	// Whole seconds are stored, and none of the gap may be rounded away.
	gap := &v1.Gap{Reason: v1.ReasonUnobserved, To: metav1.NewTime(r.clock.Now().Add(time.Second))}
	switch steady := r.vitals.lastSteady(); {
	case r.journal.lost:
		gap.Reason = v1.ReasonHistoryLost
		if issued := time.Unix(r.issued.Load(), 0); issued.After(gap.To.Time) {
			gap.IssuedUntil = &metav1.Time{Time: issued}
		}
	case r.fresh && !r.CaughtUp():
		return
	default:
		// An ID from the gap may be dated by the clock as it was before a jump.
		jump := r.clock.JumpWithin(gapMargin)
		gap.From = new(metav1.NewTime(earlier(steady, gap.To.Add(-max(jump, 0))).Add(-gapMargin)))
		gap.To.Time = gap.To.Add(-min(jump, 0))
	}
	r.journal.gap = gap
}

// adoptAfterLoss takes in a workload of which more may have been told than the store holds.
// Any rollout that it finds may have had a verdict, so it judges the present pods under a new ID.
func (t *tracker) adoptAfterLoss(w *workload.Workload, signed *stamp.Stamp, now time.Time) {
	var trail []stamp.Write
	if signed != nil {
		trail = signed.Writes()
	}
	kept := t.Generation
	for _, told := range trail {
		if told.Generation <= kept || !t.journal.claim(told.ID) {
			continue
		}
		lost := fromTrail(told, w, now)
		lost.generation = min(lost.generation, w.Generation)
		if lost.generation == w.Generation {
			lost.images = w.Spec.Images
		}
		switch {
		case t.ID != "" && len(lost.changes) == 0 && lost.generation <= t.Generation+1:
			t.join(lost)
		case lost.changes.NewTemplate():
			t.start(lost, t.causeOf(lost))
		case len(lost.changes) > 0:
			t.start(lost, v1.CauseScale)
		default:
			t.start(lost, v1.CauseAdopted)
		}
		if lost.generation > t.Generation+1 {
			t.noteGap(t.Generation+1, lost.generation-1, now)
		}
		t.Generation = lost.generation
	}
	t.adopt(w, now)
	t.record(t.ID, now, v1.Event{Type: v1.EventGap, Reason: v1.ReasonHistoryLost, Message: "some or all of the workload's history before this was lost"})
	if w.Generation > t.Generation+1 {
		t.noteGap(t.Generation+1, w.Generation-1, now)
	}
}

// adopt starts a rollout whose own start is not known, under an ID that nobody has been told.
func (t *tracker) adopt(w *workload.Workload, now time.Time) {
	adopted := committed(w, now)
	adopted.id = stamp.NewID(now)
	t.start(adopted, v1.CauseAdopted)
	t.Rollout.ZeroOK = w.ScaledToZero() || w.Kind == workload.DaemonSet
}
