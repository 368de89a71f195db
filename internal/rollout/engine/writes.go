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

// write is a committed write, as seen on the workload or told by a stamp's trail.
type write struct {
	id         string
	generation int64
	time       time.Time
	actor      *v1.Actor
	images     []string
	template   string
	specDigest string
	changes    workload.Changes
	// zero is true if the spec asks for no pods, and ownsZero if that is the writer's own wish.
	zero, ownsZero bool
	withoutProbe   []string
	replicas       *int32
	override       workload.Override
	provenance     workload.Provenance
	paths          []string
	// passive is true for a write to /scale or to metadata, which gets no ID.
	passive bool

	// How the workload stood before: as observed, else as the stamp found it. Both may be nil.
	before *verdict.Observation
	found  *stamp.Found
}

func (t *Tracker) sinceInstall(moment time.Time) bool {
	return moment.After(t.engine.history.Created())
}

// committed is the write that made w, as far as w itself tells.
func committed(w *workload.Workload, now time.Time) write {
	return write{
		id: stamp.DerivedID(w, w.Generation), generation: w.Generation, time: now,
		images: w.Spec.Images, template: w.Spec.Template, specDigest: w.Spec.Digest, zero: w.ScaledToZero(), override: w.Override,
		provenance: w.Provenance, ownsZero: w.ZeroOwnedBy(""), withoutProbe: w.Spec.WithoutProbe, replicas: new(w.Spec.Replicas),
	}
}

// fromTrail takes the labels and owners from a later version, since a stamp has no room for them and they seldom change.
func fromTrail(told stamp.Write, w *workload.Workload, now time.Time) write {
	provenance := w.Provenance
	if told.Generation != w.Generation {
		provenance.ChangeCause = ""
	}
	return write{
		provenance: provenance,
		id:         told.ID, generation: told.Generation, time: clock.Earlier(told.Time, now), actor: &told.Actor,
		images: told.Images, template: told.Template, changes: told.Changes, zero: told.Zero, found: told.Found, override: told.Override,
		ownsZero: w.ZeroOwnedBy(told.Actor.FieldManager),
	}
}

// next is the one write between the tracker's generation and w. The stamp only says who made it.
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
	if signed != nil && signed.Generation == w.Generation && !t.engine.mayBeReplayed(signed) && t.engine.claim(signed.ID) {
		next.id, next.actor, next.found = signed.ID, &signed.Actor, signed.Found
		next.ownsZero = w.ZeroOwnedBy(signed.Actor.FieldManager)
		if before == nil {
			next.time = clock.Earlier(signed.Time, now) // the webhook's clock may be ahead
		}
		// The stamp compared like with like, whereas the API server may have changed its defaults since the last event.
		// But a later webhook may have changed the template after all.
		if before == nil || (signed.Spec == w.Spec.Digest && !signed.Changes.NewTemplate()) {
			next.changes = signed.Changes
		}
		return next
	}
	onlyScaled := slices.Equal(next.changes, workload.Changes{workload.ChangeReplicas}) && !w.ReplicasSetInSpec
	next.passive = t.ID != "" && (w.Spec.Digest == t.Shape.Digest || onlyScaled)
	return next
}

// scaledSince reports whether /scale has changed the replicas, and no owner of the template has written, since the tracker's version.
// If the template differs all the same, an upgraded API server has added a default to it.
func (t *Tracker) scaledSince(w *workload.Workload) bool {
	return w.ReplicasSetByScale && w.Spec.Replicas != t.Shape.Replicas && w.ID == t.StampID && !w.TemplateWritten.After(t.TemplateWritten)
}

// observeSameGeneration handles what changes though the API server saw no change of the spec.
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

// catchUp bridges several generations with the stamp's trail, and states as a gap what that does not cover.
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
		// Of several writes, one may have removed a field, which leaves no trace in managedFields. Its controller makes a revision for that.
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
		// What the write found may be another rollout altogether.
		missed.found = nil
	}
	// A template can also have gone and come back. The controller's count of revisions shows that, if it saw the other one.
	// A write with no stamp by one of the template's owners leaves it open.
	returned := t.newestRevision > t.Revision || (missed.passive && w.TemplateWritten.After(t.TemplateWritten))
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

// noteUnseenStart states as a gap the generations before the first known, unless they predate the install.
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
