package engine

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"math"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Tracker follows one workload.
type Tracker struct {
	State
	// Last is the latest observed version of the workload.
	// It is nil after a restart, and the caller sets it to nil if a version is missed.
	Last *workload.Workload
	// Gone is true once the workload has been deleted.
	Gone bool
	// Stamping is the value of the label rollstamp.dev/stamping that holds for the workload. The caller sets it before each version.
	Stamping string

	engine *Engine
	kind   workload.Kind
	// saved is the digest of its state as last committed.
	saved       [sha256.Size]byte
	sawCreation bool
	// newestRevision is the highest number among the workload's revisions.
	newestRevision int64
}

// Observe records the writes that led to a version of the workload, whose revisions are given.
// before is how things stood just before that version, or nil if versions may have been missed.
func (t *Tracker) Observe(w *workload.Workload, revisions []*verdict.Revision, before *verdict.Observation, now time.Time) {
	t.newestRevision = newestRevision(revisions).Number
	// An earlier release may have filed the workload under another namespace of the same name.
	t.Workload.NamespaceUID = cmp.Or(w.NamespaceUID, t.Workload.NamespaceUID)
	t.engine.touch(t)
	var signed *stamp.Stamp
	var invalid error
	if w.ID != t.StampID && !w.OptedOut {
		// A stamp that does not verify is treated as missing.
		signed, invalid = stamp.Verify(t.engine.keys(), w)
	}
	from := t.Generation
	switch {
	case t.lost() && (t.Open() || w.Generation != t.Generation):
		t.adoptAfterLoss(w, signed, now)
	case w.Generation < t.Generation:
		// The cluster itself was restored from a backup.
		t.adopt(w, now)
	case t.ID == "" && w.Generation == 1 && (t.sawCreation || (t.sinceInstall(w.Created) && (signed != nil || t.alwaysJudged()))),
		t.ID != "" && w.Generation == t.Generation+1:
		t.apply(t.next(w, signed, before, now))
	case w.Generation > t.Generation:
		t.catchUp(w, signed, now)
	default:
		t.observeSameGeneration(w, signed, now)
	}
	if invalid != nil && (w.ID != "" || w.Stamp != "") {
		t.noteObserved(committed(w, now), v1.ReasonInvalidStamp, "its stamp credits nobody: "+verdict.Shorten(invalid.Error()))
	}
	if cause := w.Provenance.ChangeCause; cause != t.ChangeCause {
		if t.ChangeCause = cause; cause != "" {
			t.noteObserved(committed(w, now), v1.ReasonChangeCause, cause)
		}
	}
	seenFromItsStart := t.sawCreation && from == 0
	if before == nil && !seenFromItsStart {
		t.Rollout.Resume()
	}
	if before == nil && w.Generation > from {
		t.Rollout.RestartClock(now)
	}
	if before == nil && !seenFromItsStart {
		// Revisions hold the templates that came and went unseen.
		for _, revision := range revisions {
			if revision.Template != w.Spec.Template && !slices.Contains(t.Templates, revision.Template) {
				t.rememberTemplate(revision.Template)
			}
		}
	}
	t.Generation, t.Shape, t.StampID, t.Last = w.Generation, w.Spec.Shape, w.ID, w
	t.TemplateWritten = w.TemplateWritten
	w.Stamp = "" // the stamp has been read, and would take a third of the memory that Last holds
}

// Delete ends tracking, and returns the rollouts in which it recorded the deletion. before is the last view of the workload, or nil if it vanished unobserved.
func (t *Tracker) Delete(before *verdict.Observation, now time.Time) []string {
	t.end(before, nil, verdict.Ending{}, now)
	if before == nil {
		t.record(t.ID, now, v1.Event{
			Type: v1.EventGap, Gap: &v1.GenerationRange{From: t.Generation + 1, To: math.MaxInt32},
			Message: fmt.Sprintf("any generation after %d passed unobserved", t.Generation),
		})
	}
	if t.IsFinishedJob() {
		// Jobs are routinely deleted once they have ended, and recording that would double what each takes in the history.
		t.Abandon(now)
		return nil
	}
	for i := range t.Origins {
		t.stop(&t.Origins[i], now)
	}
	ids := t.Followed()
	for _, id := range ids {
		t.record(id, now, v1.Event{Type: v1.EventWorkloadDeleted, Message: "the workload was deleted"})
	}
	t.Gone = true
	t.engine.touch(t)
	return ids
}

// IsFinishedJob reports whether the workload is a Job that has completed or failed for good.
func (t *Tracker) IsFinishedJob() bool {
	return t.isJob() && (!t.Rollout.Completed.IsZero() || t.Rollout.Reason == v1.ReasonJobFailed)
}

func (t *Tracker) isJob() bool { return t.kind.Resource() == verdict.Job.Resource() }

// Abandon ends the tracking of a workload that may still exist.
func (t *Tracker) Abandon(now time.Time) {
	if t.Open() {
		t.accept(verdict.EndUnjudged(t.Rollout, now), now)
	}
	for i := range t.Origins {
		t.stop(&t.Origins[i], now)
	}
	t.Gone = true
	t.engine.touch(t)
}

// Kind is the workload's kind. It is nil for a tracker that was restored after the installation stopped judging that kind.
func (t *Tracker) Kind() workload.Kind { return t.kind }

// alwaysJudged reports whether the workload's kind has been judged since the history began. Any other may have been added by an upgrade.
func (t *Tracker) alwaysJudged() bool { return t.Workload.Group == "" }

// Open reports whether the latest rollout has yet to end.
func (t *Tracker) Open() bool {
	return t.ID != "" && !t.Rollout.State.Final()
}

// lost reports whether history was lost, so that clients may have seen more of this workload than the tracker knows.
func (t *Tracker) lost() bool {
	return t.engine.HistoryLost && t.Last == nil && !t.sawCreation
}

// CanComplete reports whether the latest rollout may yet succeed or recover.
func (t *Tracker) CanComplete() bool {
	return t.Open() || (t.Rollout.Unrecovered() && !t.IsFinishedJob())
}

func (t *Tracker) record(id string, at time.Time, event v1.Event) {
	event.Time = metav1.NewMicroTime(at)
	t.engine.Add(Entry{Record: id, Event: event})
}

// Followed returns the rollouts whose status can still change.
func (t *Tracker) Followed() []string {
	ids := []string{t.ID}
	for _, f := range t.Failed {
		ids = append(ids, f.ID)
	}
	for _, d := range t.Draining {
		ids = append(ids, d.ID)
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}
