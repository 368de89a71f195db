package eventloop

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Listing a large cluster takes a while. Until then, a workload that someone asks about is judged early: from a live read
// alone, as if a list had brought just that workload. Nothing watches it in between, so each question takes another read.

const (
	// earlyTimeout is for the read, and for its wait behind others.
	earlyTimeout = 2 * time.Second
	// After a takeover, open rollouts are read every earlyInterval, for at most earlyPatience.
	earlyInterval, earlyPatience = 250 * time.Millisecond, 10 * time.Second
)

// SyncEarly is [Recorder.Sync] for the time before a workload's kind has been listed, and reports whether it has worked.
// It does only for a workload that is already in the history, and whose verdict depends on no other workload.
func (r *Recorder) SyncEarly(ctx context.Context, namespace string, w v1.WorkloadReference) bool {
	kind, _ := r.judged.Kinds.Of(w)
	if kind == nil || kind == verdict.CronJob || !customResource(kind).Empty() || !r.mayJudgeEarly.Load() {
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, earlyTimeout)
	defer cancel()
	// Taking turns keeps the reads in order, and leaves the API server to the lists.
	if r.healthState.version(kind) != "" || r.readingEarly.Acquire(ctx, 1) != nil {
		return false
	}
	defer r.readingEarly.Release(1)
	askedAt := time.Now()
	read := r.readEarly(ctx, kind, namespace, w.Name)
	if read == nil {
		return false
	}
	judged := false
	r.post(ctx, func(lifetime context.Context) { judged = ctx.Err() == nil && r.judgeEarly(lifetime, read, askedAt) })
	return r.await(ctx, func() bool { return true }) == nil && judged
}

// judgeOpenEarly keeps the rollouts that are in progress current until the workloads are listed.
// It is for a takeover, in which clients wait on a standby's watches and so ask nothing.
func (r *Recorder) judgeOpenEarly(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, earlyPatience)
	defer cancel()
	for ; !r.CaughtUp() && ctx.Err() == nil; tick(ctx, time.After(earlyInterval)) {
		found := make(chan []engine.State, 1)
		r.post(ctx, func(context.Context) {
			var open []engine.State
			for _, t := range r.trackers {
				if t.Rollout.State == v1.StateProgressing {
					open = append(open, engine.State{Namespace: t.Namespace, Workload: t.Workload})
				}
			}
			found <- open
		})
		select {
		case <-ctx.Done():
		case open := <-found:
			for _, t := range open {
				r.SyncEarly(ctx, t.Namespace, t.Workload)
			}
		}
	}
}

// readEarly returns nil if a read fails, or the workload has changed its spec meanwhile or may belong to an Argo Rollout.
func (r *Recorder) readEarly(ctx context.Context, kind workload.Kind, namespace, name string) *verdict.Observation {
	if kind == verdict.Deployment && r.judged.Has(verdict.PresetArgoRollouts) {
		rollouts, err := r.metadata.Resource(verdict.ArgoRollout.Resource()).Namespace(namespace).List(ctx, metav1.ListOptions{Limit: 1})
		if !apierrors.IsNotFound(err) && (err != nil || len(rollouts.Items) > 0) {
			return nil
		}
	}
	object, err := r.dynamic.Resource(kind.Resource()).Namespace(namespace).Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil
	}
	w, err := workload.ParseObject(kind, object)
	if err != nil {
		return nil
	}
	read, err := r.readLive(ctx, w)
	if err != nil || read.Workload.UID != w.UID || read.Workload.Generation != w.Generation || read.Workload.Deleting {
		return nil
	}
	return read
}

func (r *Recorder) judgeEarly(ctx context.Context, read *verdict.Observation, askedAt time.Time) bool {
	w := read.Workload
	t := r.trackers[w.UID]
	if _, listed := r.versions[w.Kind]; listed || t == nil || t.Rollout.Delegated() {
		return false
	}
	// The caches of pods and revisions may be empty yet, so the read stands in for them.
	cache := *r.cluster
	cache.Pods, cache.Revisions = engine.NewIndex[*verdict.Pod](), engine.NewIndex[*verdict.Revision]()
	for _, pod := range read.Pods {
		cache.Pods.Put(engine.Owned[*verdict.Pod]{UID: pod.UID, Owner: pod.Owner, Value: pod})
	}
	for _, revision := range read.Revisions {
		cache.Revisions.Put(engine.Owned[*verdict.Revision]{UID: revision.UID, Owner: revision.Owner, Value: revision})
	}
	// A namespace outlasts its workloads, so one that is known to have held this workload still does.
	_, sameNamespace := r.namespaces.find(w.Namespace, t.Workload.NamespaceUID)
	w.NamespaceUID = t.Workload.NamespaceUID
	view := cache.View(w)
	if !sameNamespace || view.Canary != nil || r.trackerFor(ctx, w, false) == nil {
		return false
	}
	if !r.judgedEarly.Swap(true) {
		r.stateGap()
	}
	t.Observe(w, read.Revisions, nil, r.nowFor(t))
	now := r.nowToJudge(t)
	read.Age = time.Since(askedAt)
	t.Judge(view, read, now)
	t.Last, t.earlyVersion = nil, w.ResourceVersion
	return true
}

// predatesEarlyRead reports whether a version is older than one that has been judged early. Its list may have begun before that read.
func (t *tracker) predatesEarlyRead(w *workload.Workload) bool {
	if atLeast(w.ResourceVersion, t.earlyVersion) {
		t.earlyVersion = ""
	}
	return t.earlyVersion != ""
}
