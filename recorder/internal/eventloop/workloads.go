package eventloop

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// putWorkload takes in one version. inOrder is true if no version before it was missed.
func (r *Recorder) putWorkload(ctx context.Context, w *workload.Workload, inOrder bool) {
	t := r.trackers[w.UID]
	if w.Deleting {
		r.removeWorkload(ctx, w.UID, inOrder)
		return
	}
	if ctx.Err() != nil {
		return // its namespace may not have been read
	}
	if w.Unreadable != nil {
		r.log.Error(w.Unreadable, "Skipping a version of a workload", "kind", w.Kind, "namespace", w.Namespace, "name", w.Name)
		if t != nil {
			t.last = nil // nothing is judged until a version can be read, and that one follows a gap
		}
		return
	}
	if t == nil {
		t = r.track(w)
		t.appeared = inOrder
	}
	previous := t.last
	inOrder = inOrder && (previous != nil || t.ID == "")
	// An earlier version may have filed it under another namespace of that name.
	t.Workload.NamespaceUID = cmp.Or(w.NamespaceUID, t.Workload.NamespaceUID)
	namespace, _ := r.namespaces.find(w.Namespace, t.Workload.NamespaceUID)
	t.optedOut = w.OptedOut || namespace.stamping == v1.StampingDisabled
	t.observeOnly = w.ObserveOnly || namespace.stamping == v1.StampingObserve
	t.newestRevision = newestRevision(r.cluster.revisions.of(w.UID)).Number
	// A version that only tells of more or fewer pods can end nothing.
	routine := inOrder && previous != nil && previous.Generation == w.Generation && t.pace.pods > podsPerEvent &&
		!verdict.AtRest(w) && w.Spec.Partition == 0 && t.live == nil
	if routine {
		t.observe(w, &verdict.Observation{Workload: previous}, r.nowFor(t))
		r.judgeSoon(ctx, t)
		return
	}
	t.observe(w, r.viewBefore(t, inOrder), r.nowFor(t))
	if inOrder {
		r.attributeWrite(ctx, t, previous)
	} else {
		// Revisions hold the templates that came and went unseen.
		for _, revision := range r.cluster.revisions.of(w.UID) {
			if revision.Template != w.Spec.Template && !slices.Contains(t.Templates, revision.Template) {
				t.rememberTemplate(revision.Template)
			}
		}
	}
	r.judge(ctx, t)
}

func (r *Recorder) track(w *workload.Workload) *tracker {
	t := &tracker{journal: r.journal}
	t.Namespace = w.Namespace
	t.Workload = v1.WorkloadReference{Kind: string(w.Kind), Name: w.Name, UID: w.UID}
	r.trackers[w.UID] = t
	return t
}

func (r *Recorder) removeWorkload(ctx context.Context, uid types.UID, inOrder bool) {
	r.namespaceUIDs.Delete(uid)
	t := r.trackers[uid]
	if t == nil {
		return
	}
	told := t.delete(r.viewBefore(t, inOrder), r.nowFor(t))
	if inOrder {
		r.attributeDeletion(ctx, t, told)
	}
	t.wakeAt(time.Time{}, time.Time{}, nil)
	delete(r.trackers, t.Workload.UID)
}

// replaceWorkloads takes in a list, which says nothing of what happened since the last event.
func (r *Recorder) replaceWorkloads(ctx context.Context, kind workload.Kind, listed []*workload.Workload) {
	present := map[types.UID]bool{}
	for _, w := range listed {
		present[w.UID] = true
	}
	for uid, t := range r.trackers {
		if t.Workload.Kind == string(kind) && !present[uid] {
			r.removeWorkload(ctx, uid, false)
		}
	}
	for _, w := range listed {
		r.putWorkload(ctx, w, false)
	}
	r.stateGap()
}

func (r *Recorder) viewBefore(t *tracker, inOrder bool) *verdict.Observation {
	if !inOrder || t.last == nil {
		return nil
	}
	view := r.cluster.view(t.last)
	return &view
}
