package eventloop

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// putWorkload takes in one version. inOrder is true if no version before it was missed.
func (r *Recorder) putWorkload(ctx context.Context, w *workload.Workload, inOrder bool) {
	t := r.trackerFor(ctx, w, inOrder)
	if t == nil {
		return
	}
	previous, revisions := t.Last, r.cluster.Revisions.Of(w.UID)
	inOrder = inOrder && (previous != nil || t.ID == "")
	// A status update that only changes pod counts cannot end a rollout, so a large workload's judgement can be debounced.
	routine := inOrder && previous != nil && previous.Generation == w.Generation && t.debounce.pods > podsPerEvent &&
		w.Status.Report == nil && !verdict.AtRest(w) && w.Spec.Partition == 0 && t.live == nil
	if routine {
		t.Observe(w, revisions, &verdict.Observation{Workload: previous}, r.nowFor(t))
		r.judgeSoon(ctx, t)
		return
	}
	earlier, searched := len(r.journal.Entries()), t.attributed
	t.Observe(w, revisions, r.viewBefore(t, inOrder), r.nowFor(t))
	if inOrder {
		r.attributeWrite(ctx, t, previous)
		r.tellApplications(ctx, t, r.journal.Entries()[earlier:], t.attributed != searched)
	}
	r.judge(ctx, t)
}

// trackerFor returns the tracker that is to observe a version, or nil if there is nothing to observe.
func (r *Recorder) trackerFor(ctx context.Context, w *workload.Workload, inOrder bool) *tracker {
	t := r.trackers[w.UID]
	if (t == nil && w.LeftOut) || (t != nil && t.predatesEarlyRead(w)) {
		return nil
	}
	if w.Deleting {
		r.removeWorkload(ctx, w.UID, inOrder)
		return nil
	}
	if ctx.Err() != nil {
		return nil // its namespace may not have been read
	}
	if w.Unreadable != nil {
		r.skippedVersion.Store(true)
		r.log.Error(w.Unreadable, "Skipping a version of a workload", "kind", w.Kind, "namespace", w.Namespace, "name", w.Name)
		if t != nil {
			t.Last = nil // nothing is judged until a version can be read, and that one follows a gap
		}
		return nil
	}
	if t == nil {
		t = &tracker{Tracker: r.journal.Track(w, inOrder)}
		r.trackers[w.UID] = t
	}
	r.named[t.key()], t.Stamping = t, r.stampingOf(w)
	r.noteWorkloadRef(ctx, t, w.Spec.WorkloadRef)
	return t
}

// stampingOf says why the workload's writes may have no stamp, if there is a reason.
func (r *Recorder) stampingOf(w *workload.Workload) string {
	switch namespace, _ := r.namespaces.find(w.Namespace, w.NamespaceUID); {
	case w.OptedOut || namespace.stamping == v1.StampingDisabled:
		return v1.StampingDisabled
	case w.ObserveOnly || namespace.stamping == v1.StampingObserve:
		return v1.StampingObserve
	}
	return ""
}

func (r *Recorder) removeWorkload(ctx context.Context, uid types.UID, inOrder bool) {
	r.namespaceUIDs.Delete(uid)
	t := r.trackers[uid]
	if t == nil {
		return
	}
	told := t.Delete(r.viewBefore(t, inOrder), r.nowFor(t))
	if inOrder && len(told) > 0 {
		r.attributeDeletion(ctx, t, told)
	}
	r.noteWorkloadRef(ctx, t, "")
	r.forget(t)
}

func (r *Recorder) forget(t *tracker) {
	t.wakeAt(time.Time{}, time.Time{}, nil)
	delete(r.trackers, t.Workload.UID)
	if r.named[t.key()] == t {
		delete(r.named, t.key())
	}
}

// replaceWorkloads takes in a list, which says nothing of what happened since the last event.
func (r *Recorder) replaceWorkloads(ctx context.Context, kind workload.Kind, listed []*workload.Workload) {
	present := map[types.UID]bool{}
	for _, w := range listed {
		present[w.UID] = true
	}
	for uid, t := range r.trackers {
		if t.Kind() == kind && !present[uid] {
			r.removeWorkload(ctx, uid, false)
		}
	}
	for _, w := range listed {
		r.putWorkload(ctx, w, false)
	}
	if len(listed) > 0 {
		r.applications.MissedWrites()
	}
	if kind == verdict.ArgoRollout {
		r.rolloutsListed = true
		r.judgeDelegatedSoon()
	}
	// A CRD that comes or goes is no outage.
	if customResource(kind).Empty() {
		r.stateGap()
	}
}

func (r *Recorder) viewBefore(t *tracker, inOrder bool) *verdict.Observation {
	if !inOrder || t.Last == nil {
		return nil
	}
	return new(r.view(t))
}
