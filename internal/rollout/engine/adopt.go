package engine

import (
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// adoptAfterLoss starts tracking a workload after history was lost, when clients may have seen verdicts that the store lacks.
// Any rollout in the stamp may already have had a verdict, so the current pods are judged under a new ID.
func (t *Tracker) adoptAfterLoss(w *workload.Workload, signed *stamp.Stamp, now time.Time) {
	var trail []stamp.Write
	if signed != nil {
		trail = signed.Writes()
	}
	kept := t.Generation
	for _, told := range trail {
		if told.Generation <= kept || !t.engine.claim(told.ID) {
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

// adopt starts a rollout whose real start was not observed. It uses a new ID, which no client can have seen.
func (t *Tracker) adopt(w *workload.Workload, now time.Time) {
	adopted := committed(w, now)
	adopted.id = stamp.NewID(now)
	t.start(adopted, v1.CauseAdopted)
	t.Rollout.ZeroOK = w.ScaledToZero() || !t.kind.HasReplicas()
}
