package engine

import (
	"fmt"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// write is a committed write, as seen on the workload or read from a stamp's trail.
type write struct {
	id         string
	generation int64
	time       time.Time
	// admitted is the time in the write's stamp, if it has one.
	admitted time.Time
	// dated is the managedFields time of the template, in the version that showed the write. A later write may have moved it on.
	dated      time.Time
	actor      *v1.Actor
	images     []string
	template   string
	specDigest string
	changes    workload.Changes
	// zero is true if the spec asks for no pods. ownsZero is true if this writer asked
	// for that, and not another, such as an autoscaler.
	zero, ownsZero bool
	withoutProbe   []string
	replicas       *int32
	override       workload.Override
	provenance     workload.Provenance
	paths          []string
	// pausing is ReasonPaused or ReasonResumed, if the write is known to have done that.
	pausing string
	// passive is true for a write to /scale or to metadata, which gets no ID.
	passive bool

	// before and found are the workload's state before the write: as the recorder observed it, and as the stamp recorded it.
	// Both may be nil.
	before *verdict.Observation
	found  *stamp.Found
}

// newReplicas returns the replicas that the write asked for, if it changed them and they are known.
func (w write) newReplicas() *int32 {
	switch {
	case !slices.Contains(w.changes, workload.ChangeReplicas):
		return nil
	case w.zero:
		return new(int32(0))
	}
	return w.replicas
}

func (t *Tracker) sinceInstall(moment time.Time) bool {
	return moment.After(t.engine.history.Created())
}

// committed returns the write that produced w, using only the object and not its stamp.
func committed(w *workload.Workload, now time.Time) write {
	return write{
		id: stamp.DerivedID(w, w.Generation), generation: w.Generation, time: now, dated: w.TemplateWritten, actor: w.Writer,
		images: w.Spec.Images, template: w.Spec.Template, specDigest: w.Spec.Digest, zero: w.ScaledToZero(), override: w.Override,
		provenance: w.Provenance, ownsZero: w.ZeroOwnedBy(""), withoutProbe: w.Spec.WithoutProbe, replicas: new(w.Spec.Replicas),
	}
}

// fromTrail converts a write in a stamp's trail.
// It takes the labels and owners from the later version w, since a stamp has no room for them and they seldom change.
func fromTrail(told stamp.Write, w *workload.Workload, now time.Time) write {
	provenance := w.Provenance
	if told.Generation != w.Generation {
		provenance.ChangeCause = ""
	}
	return write{
		provenance: provenance, dated: w.TemplateWritten,
		id: told.ID, generation: told.Generation, time: clock.Earlier(told.Time, now), actor: &told.Actor,
		images: told.Images, template: told.Template, changes: told.Changes, zero: told.Zero, found: told.Found, override: told.Override,
		ownsZero: w.ZeroOwnedBy(told.Actor.FieldManager),
	}
}

// next returns the single write between the tracker's generation and w.
// The generation and images come from the object, and the ID and actor from the stamp, if it is valid.
func (t *Tracker) next(w *workload.Workload, signed *stamp.Stamp, before *verdict.Observation, now time.Time) write {
	next := committed(w, now)
	next.before, next.changes = before, w.Spec.ChangesFrom(t.Shape)
	switch {
	case t.ID == "":
		next.changes = workload.Changes{workload.ChangeCreate}
	case t.scaledSince(w):
		next.changes = next.changes.Scaling()
	case t.Last != nil && next.changes.NewTemplate():
		next.paths = w.Spec.ChangedPaths(&t.Last.Spec)
	}
	if t.Last != nil {
		next.pausing = pausing(&t.Last.Spec, &w.Spec)
	}
	if signed != nil && signed.Generation == w.Generation && !t.engine.mayBeReplayed(signed) && t.engine.claim(signed.ID) {
		next.id, next.actor, next.found, next.admitted = signed.ID, &signed.Actor, signed.Found, clock.Earlier(signed.Time, now)
		next.ownsZero = w.ZeroOwnedBy(signed.Actor.FieldManager)
		if before == nil {
			next.time = clock.Earlier(signed.Time, now) // the webhook's clock may be ahead
		}
		// Prefer the stamp's list of changes: it compared two specs with the same defaults, whereas the API server's defaults may
		// have changed since the last event. But where the previous version was observed, a later webhook may have altered the
		// template, so use the stamp only if the stored spec matches it and it reports no new template.
		if before == nil || (signed.Spec == w.Spec.Digest && !signed.Changes.NewTemplate()) {
			next.changes = signed.Changes
		}
		return next
	}
	onlyScaled := slices.Equal(next.changes, workload.Changes{workload.ChangeReplicas}) && !w.ReplicasSetInSpec
	next.passive = t.ID != "" && (w.Spec.Digest == t.Shape.Digest || onlyScaled)
	return next
}

func pausing(before, after *workload.Spec) string {
	switch was, is := before.Paused || before.Suspended, after.Paused || after.Suspended; {
	case was == is:
		return ""
	case is:
		return v1.ReasonPaused
	}
	return v1.ReasonResumed
}

// scaledSince reports whether /scale has changed the replicas, and no owner of the template has written, since the tracker's version.
// If the template differs all the same, an upgraded API server has added a default to it.
func (t *Tracker) scaledSince(w *workload.Workload) bool {
	return w.ReplicasSetByScale && w.Spec.Replicas != t.Shape.Replicas && w.ID == t.StampID && !w.TemplateWritten.After(t.TemplateWritten)
}

// observeSameGeneration handles a version whose generation has not changed.
// It may have a new stamp, from a write that turned out to change nothing, or new API server defaults.
func (t *Tracker) observeSameGeneration(w *workload.Workload, signed *stamp.Stamp, now time.Time) {
	switch {
	case signed != nil && signed.Generation == w.Generation+1 && t.engine.claim(signed.ID):
		alias := committed(w, now)
		alias.id, alias.actor = signed.ID, &signed.Actor
		t.join(alias)
	case w.Spec.Digest != t.Shape.Digest:
		t.noteObserved(committed(w, now), v1.ReasonDefaultsChanged, "the API server changed its defaults for the spec")
	}
}

// commitDelay is how long after its stamp a write may be dated by the API server.
const commitDelay = time.Second

// catchUp replays missed generations from the stamp's trail, and records a gap for any that the trail does not cover.
func (t *Tracker) catchUp(w *workload.Workload, signed *stamp.Stamp, now time.Time) {
	var trail []stamp.Write
	if signed != nil {
		trail = signed.Writes()
	}
	for i, told := range trail {
		// Of two writes that expected one generation, the first changed nothing.
		idle := told.Generation > w.Generation || (i+1 < len(trail) && trail[i+1].Generation == told.Generation)
		predates := !t.sinceInstall(w.Created) && !t.sinceInstall(told.Time)
		if told.Generation <= t.Generation || (t.ID == "" && (idle || predates)) || !t.engine.claim(told.ID) {
			continue
		}
		missed := fromTrail(told, w, now)
		if idle {
			missed.generation = t.Generation
			t.join(missed)
			continue
		}
		if told.Generation == w.Generation {
			missed.images, missed.template, missed.specDigest = w.Spec.Images, w.Spec.Template, w.Spec.Digest
			missed.withoutProbe = w.Spec.WithoutProbe
		}
		t.applyAfterGap(w, missed)
		t.TemplateWritten = told.Time.Add(commitDelay)
	}

	if t.Generation < w.Generation {
		last := committed(w, now)
		last.passive = true
		if t.ID == "" {
			t.adopt(w, now)
			t.noteUnseenStart(w, w.Generation, now)
			return
		}
		// One of the missed writes may have removed a field, which leaves no trace in managedFields. The controller would have
		// made a new revision for that, so the template differs only by new defaults if there is no new revision.
		if newDefault := t.scaledSince(w) && w.Observed() && t.newestRevision <= t.Revision; newDefault {
			t.Shape.Template = w.Spec.Template
		}
		if w.Spec.Template != t.Shape.Template {
			last.changes = workload.Changes{workload.ChangeTemplate}
		} else if w.Spec.Replicas != t.Shape.Replicas {
			last.changes = workload.Changes{workload.ChangeReplicas}
		}
		t.applyAfterGap(w, last)
	}
}

// applyAfterGap applies a write that may not directly follow the last one known.
func (t *Tracker) applyAfterGap(w *workload.Workload, missed write) {
	first := t.ID == ""
	skipped := !first && missed.generation > t.Generation+1
	if skipped {
		t.noteGap(t.Generation+1, missed.generation-1, missed.time)
		// The state that this write found may belong to a rollout inside the gap.
		missed.found, t.Rollout.OwnStatus = nil, false
	}
	// The template may also have been replaced and restored during the gap.
	// A higher revision number shows that, if the controller saw the other template.
	// After an unstamped write by a field manager of the template, it cannot be ruled out.
	// No write can change a Job's template.
	returned := t.newestRevision > t.Revision || (missed.passive && w.TemplateWritten.After(t.TemplateWritten) && !t.isJob())
	if !missed.changes.NewTemplate() && (first || (skipped && (missed.template != t.Shape.Template || returned))) {
		// Only a stamp shows that the template was there before the write. Without one, that write may have brought it.
		generation := missed.generation - 1
		if missed.passive {
			generation = missed.generation
		}
		unseen := write{
			id: stamp.DerivedID(w, generation), generation: generation, time: missed.time,
			images: missed.images, template: missed.template, zero: missed.zero,
			provenance: workload.Provenance{Labels: w.Provenance.Labels, Owners: w.Provenance.Owners},
		}
		t.start(unseen, v1.CauseAdopted)
		t.Revision = max(t.Revision, t.newestRevision)
	}
	t.apply(missed)
	if first {
		t.noteUnseenStart(w, missed.generation, missed.time)
	}
}

// noteUnseenStart records a gap for the generations before the first known one, unless the workload predates the install.
func (t *Tracker) noteUnseenStart(w *workload.Workload, known int64, at time.Time) {
	if known > 1 && t.sinceInstall(w.Created) {
		t.noteGap(1, known-1, at)
	}
}

func (t *Tracker) noteGap(from, to int64, at time.Time) {
	message := fmt.Sprintf("generations %d to %d passed unobserved", from, to)
	if from == to {
		message = fmt.Sprintf("generation %d passed unobserved", from)
	}
	t.record(t.ID, at, v1.Event{Type: v1.EventGap, Message: message, Gap: &v1.GenerationRange{From: from, To: to}})
}
