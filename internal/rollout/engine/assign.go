package engine

import (
	"cmp"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	// maxTemplates is how far back a template is recognised as a rollback.
	maxTemplates = 64
	// maxFailures is how many earlier failures of one template can still recover.
	maxFailures = 16
)

// apply decides what a write is: a new rollout, part of the latest one, or only a note in it.
func (t *Tracker) apply(w write) {
	scaling := w.changes.Scaling()
	if t.Rollout.Delegated() && !w.passive {
		scaling = nil // the canary's controller scales the workload, as a part of each rollout
	}
	if t.Open() && len(scaling) > 0 && !w.changes.NewTemplate() && !t.Rollout.Delegated() {
		t.settleBeforeScale(w)
		t.Rollout.OwnStatus = false // it would also count the new pods that are no longer wanted
	}
	if w.before == nil && !w.zero && !t.Rollout.Delegated() {
		t.Rollout.Untried = false // no judgement comes between missed writes to notice that pods are wanted
	}
	failing := t.failing()
	switch {
	case w.changes.NewTemplate():
		replaced := t.ID
		overrode := t.takeOverride(w.override) && !slices.Contains(t.Templates, w.template)
		t.start(w, t.causeOf(w))
		if overrode {
			t.noteOverride(w, replaced)
		}
	case w.passive && len(scaling) > 0 && !w.zero && !t.Ran && !t.Open() && !failing && !t.Rollout.Delegated():
		t.start(w, v1.CauseScale)
	case w.passive:
		reason, message := v1.ReasonMetadataChanged, "its metadata changed"
		if len(scaling) > 0 {
			reason, message = v1.ReasonScaled, "it was scaled"
		}
		t.noteObserved(w, reason, message)
	case w.zero && failing:
		t.join(w) // as a separate rollout, the scale to zero would succeed and hide the failure
	case len(scaling) > 0 && (!t.Open() || (t.Rollout.Cause == v1.CauseScale && scaling.Overlaps(t.Changes))):
		t.start(w, v1.CauseScale)
	default:
		t.join(w)
	}
	t.Generation = w.generation
	if w.actor == nil && !w.passive && t.Stamping == "" {
		t.engine.Unstamped++
	}
}

func (t *Tracker) noteObserved(w write, reason, message string) {
	event := v1.Event{Type: v1.EventObserved, Time: metav1.NewMicroTime(w.time), Reason: reason, Message: message, Generation: w.generation, SpecDigest: w.specDigest}
	if reason == v1.ReasonScaled {
		event.Replicas = w.replicas
	}
	t.engine.Add(Entry{Record: t.ID, Routine: true, Event: event})
}

// takeOverride reports whether an override is new and names the open rollout.
// It has to be new because the annotation stays on the workload, and `kubectl rollout undo` brings back earlier values.
func (t *Tracker) takeOverride(o workload.Override) bool {
	fresh := o.Rollout != "" && o.Rollout != t.Overridden
	if fresh {
		t.Overridden = o.Rollout
	}
	// While the recorder is down, the webhook cannot know the latest rollout's ID.
	// The override then names the write that brought the template, or Unseen.
	return fresh && t.Open() && slices.Contains([]string{t.ID, t.TemplateID, workload.Unseen}, o.Rollout)
}

func (t *Tracker) noteOverride(w write, replaced string) {
	message := "it overrode one at a time, without waiting for rollout " + replaced
	if w.override.Reason != "" {
		message += ": " + w.override.Reason
	}
	t.record(t.ID, w.time, v1.Event{Type: v1.EventOverrode, ID: replaced, Actor: w.actor, Message: message})
}

// failing reports whether the template has failed, and has not completed since.
func (t *Tracker) failing() bool {
	return t.Rollout.Unrecovered() || (t.Open() && t.Rollout.AfterFailure)
}

// settleBeforeScale closes the open rollout if it had already completed when a scale arrived, though that was not yet
// seen or confirmed. Otherwise the scale would join that rollout, and could make it fail.
func (t *Tracker) settleBeforeScale(w write) {
	ending := verdict.Ending{Successor: w.id, Actor: w.actor, Images: w.images}
	switch {
	case t.Rollout.Untried && w.generation == t.Generation+1:
	case w.before != nil:
		if d := verdict.End(t.Rollout, *w.before, ending, w.time); d.Completed {
			t.accept(d, w.time)
		} else if d.Rollout.State == v1.StateUnknown {
			t.Rollout.Doubtful = true
		}
	case w.found != nil && w.found.Standing == stamp.Incomplete:
	case w.found != nil && w.found.Standing == stamp.Complete, verdict.EndUnseen(t.Rollout, w.found, ending, w.time).Completed:
		t.end(nil, w.found, ending, w.time)
	default:
		t.Rollout.Doubtful = true
	}
}

func (t *Tracker) causeOf(w write) v1.Cause {
	switch {
	case slices.Contains(w.changes, workload.ChangeCreate):
		return v1.CauseCreate
	case t.hasRun(w.template):
		return v1.CauseRollback
	case slices.Contains(w.changes, workload.ChangeRestart):
		return v1.CauseRestart
	}
	return v1.CauseTemplate
}

func (t *Tracker) hasRun(template string) bool {
	return slices.Contains(t.Templates, template) && !slices.Contains(t.NeverRan, template)
}

func (t *Tracker) join(w write) {
	if t.Open() && w.changes.Overlaps(workload.Changes{workload.ChangePartition, workload.ChangeOrdinals}) {
		t.Rollout.Retarget(w.time)
	}
	event := v1.Event{Type: v1.EventJoined, ID: w.id, Actor: w.actor, Reason: w.pausing, Replicas: w.newReplicas(), Generation: w.generation, SpecDigest: w.specDigest}
	if event.Replicas != nil && t.Rollout.Delegated() {
		// A client would take zero replicas for an end of the pods, and a canary's target has none at rest.
		event.Reason, event.Replicas = cmp.Or(event.Reason, v1.ReasonScaled), nil
	}
	t.record(t.ID, w.time, event)
}

func (t *Tracker) start(w write, cause v1.Cause) {
	afterFailure := cause == v1.CauseScale && t.failing()
	ending, written := verdict.Ending{Successor: w.id, Actor: w.actor, Images: w.images, Rollback: cause == v1.CauseRollback}, w.admitted
	if t.kind == verdict.CronJob && cause != v1.CauseAdopted {
		written = t.writtenAt(w)
		ending.Written = written
	}
	t.end(w.before, w.found, ending, w.time)

	untried := w.zero && !w.ownsZero && !slices.Contains(w.changes, workload.ChangeReplicas) && !slices.Contains([]v1.Cause{v1.CauseCreate, v1.CauseScale, v1.CauseAdopted}, cause)
	zeroOK, returned := w.zero && !untried, slices.Contains(t.Templates, w.template)
	if !t.kind.HasReplicas() {
		zeroOK = t.hadNoPods(w, cause)
	}
	if cause != v1.CauseScale {
		ranBefore := t.hasRun(w.template) || cause == v1.CauseAdopted
		t.rememberTemplate(t.Shape.Template)
		t.Shape.Template, t.Ran, t.Failed = w.template, false, nil
		t.setNeverRan(!ranBefore)
		t.TemplateID = w.id
		t.Revision++
	} else if t.Rollout.Unrecovered() {
		t.Failed = append(t.Failed[max(0, len(t.Failed)-maxFailures):], failure{ID: t.ID, Missed: t.Rollout.Missed})
	}
	previous, previousImages, previousRollout := t.ID, t.Images, t.Rollout
	t.Images, t.ChangeCause = w.images, w.provenance.ChangeCause
	t.ID, t.Changes, t.Rollout = w.id, w.changes, verdict.Begin(cause, zeroOK, w.time)
	t.Rollout.AfterFailure, t.Rollout.Untried, t.Rollout.Returned, t.Rollout.Generation = afterFailure, untried, returned, w.generation
	t.Rollout.Follow(previousRollout)
	owners := w.provenance.Owners
	if t.Rollout.Delegated() {
		owners = append(slices.Clip(owners), t.Rollout.Delegate)
	}
	if t.Rollout.Delegated() || t.Workload.Group != "" {
		t.Rollout.Written, t.Rollout.SameImages = written, previous != "" && slices.Equal(previousImages, w.images)
	}

	at := metav1.NewMicroTime(w.time)
	t.engine.Add(Entry{
		Record:    w.id,
		Namespace: t.Namespace,
		Spec: &v1.RolloutRecordSpec{
			Workload: t.Workload, Cause: cause, Generation: w.generation,
			Images: w.images, ContainersWithoutProbe: w.withoutProbe, TemplateDigest: w.template, Actor: w.actor, StartedAt: at,
			Previous: previous, PreviousImages: previousImages, ChangedPaths: w.paths,
			ChangeCause: w.provenance.ChangeCause, Labels: w.provenance.Labels, Owners: owners,
		},
		Event: v1.Event{
			Type: v1.EventStarted, Time: at, State: t.Rollout.State, Reason: t.Rollout.Reason,
			Generation: w.generation, SpecDigest: w.specDigest, Replicas: w.newReplicas(),
		},
	})
	if cause != v1.CauseScale {
		t.addOrigin(w)
	}
}

// writtenAt dates a write to a CronJob, which tells its Jobs from those of other templates.
// It prefers the managedFields time, which needs no stamp and comes from the clock that dates the Jobs.
func (t *Tracker) writtenAt(w write) time.Time {
	written := cmp.Or(w.admitted, w.time)
	switch {
	case w.dated.IsZero() || (!w.dated.After(t.TemplateWritten) && slices.Equal(w.images, t.Images)):
		return written // a write that only removes a field leaves that time as it was
	case w.before != nil:
		return w.dated
	case written.Before(t.Rollout.Written):
		written = t.Rollout.Written
	}
	return clock.Earlier(written, w.dated)
}

// hadNoPods reports whether a workload with no replica count had no pods before a write.
// If so, having none afterwards counts as success, as for a DaemonSet that never matched a node.
func (t *Tracker) hadNoPods(w write, cause v1.Cause) bool {
	switch {
	case t.ID == "":
		return cause == v1.CauseCreate || cause == v1.CauseAdopted
	case t.Rollout.State == v1.StateSuperseded && !t.Rollout.ZeroOK:
		return false // the superseded rollout removed the pods, or had yet to create them
	case w.before != nil:
		return len(w.before.Pods) == 0 && w.before.Workload.Status.Wanted == 0
	}
	return t.Rollout.ZeroOK
}

// end closes the latest rollout, if it is open.
func (t *Tracker) end(before *verdict.Observation, found *stamp.Found, ending verdict.Ending, at time.Time) {
	switch {
	case !t.Open():
	case t.lost():
		t.accept(verdict.EndLost(t.Rollout, at), at)
	case before != nil:
		t.accept(verdict.End(t.Rollout, *before, ending, at), at)
	default:
		t.accept(verdict.EndUnseen(t.Rollout, found, ending, at), at)
	}
}

func (t *Tracker) rememberTemplate(digest string) {
	if digest == "" {
		return
	}
	t.Templates = append(slices.DeleteFunc(t.Templates, func(known string) bool { return known == digest }), digest)
	t.Templates = t.Templates[max(0, len(t.Templates)-maxTemplates):]
}
