package eventloop

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// firstLists are done once each of their watches has its first list.
type firstLists struct {
	// owned is for pods and revisions, which a live read can stand in for.
	owned, others sync.WaitGroup
}

// watchCluster starts on workloads last, so that none is judged before its pods are known.
// continues is true if the store is the history that was last written.
func (r *Recorder) watchCluster(ctx context.Context, continues bool) {
	takesOver := r.secondaryWatches != nil
	if !takesOver {
		r.startSecondaryWatches(ctx)
	}
	r.secondaryWatches.others.Wait()
	if r.mayJudgeEarly.Store(continues); continues && takesOver {
		go r.judgeOpenEarly(ctx)
	}
	r.secondaryWatches.owned.Wait()
	taken := make(chan time.Time)
	r.post(ctx, func(context.Context) {
		r.rememberNamespaces()
		close(taken)
	})
	tick(ctx, taken)
	var all sync.WaitGroup
	// Argo Rollouts come first, since a Deployment at zero replicas would pass if the Rollout that refers to it were not known.
	for _, kind := range slices.Backward(r.judged.Kinds) {
		var listed sync.WaitGroup
		if r.followWorkloads(ctx, &listed, kind); kind == verdict.ArgoRollout {
			listed.Wait()
		}
		all.Go(listed.Wait)
	}
	// A sync can be told from the writes that it made only once the workloads are known.
	all.Wait()
	r.watchApplications(ctx)
}

// followWorkloads leaves custom resources to the dynamic client, which spells a status as a live read does. A rule may compare the two.
func (r *Recorder) followWorkloads(ctx context.Context, listed *sync.WaitGroup, kind workload.Kind) {
	if customResource(kind).Empty() {
		follow(ctx, r, listed, r.wholeCluster.workloads(kind.Resource()), object(&listwatch.Object{}), r.workloadSource(kind))
	} else {
		follow(ctx, r, listed, r.dynamic.Resource(kind.Resource()), object(&unstructured.Unstructured{}), r.workloadSource(kind))
	}
}

// startSecondaryWatches watches pods, events, revisions, nodes and namespaces. None of these leads to an entry by itself.
func (r *Recorder) startSecondaryWatches(ctx context.Context) {
	r.secondaryWatches = &firstLists{}
	owned, listed, core, c := &r.secondaryWatches.owned, &r.secondaryWatches.others, r.typed, r.cluster

	follow(ctx, r, owned, r.wholeCluster.pods, &corev1.Pod{}, ownedSource(r, "pods", c.Pods, infallible(r.reducePod)))
	warnings := ownedSource(r, "events", c.Warnings, infallible(reduceEvent))
	warnings.fields = "type=" + corev1.EventTypeWarning
	follow(ctx, r, listed, core.Events(""), &corev1.Event{}, warnings)
	revisions := sets.New[schema.GroupVersionResource]()
	for _, kind := range r.judged.Kinds {
		if resource := kind.RevisionResource(); !resource.Empty() {
			revisions.Insert(resource)
		}
	}
	for resource := range revisions {
		follow(ctx, r, owned, r.wholeCluster.revisions(resource), object(&listwatch.Object{}), r.revisionSource(ctx, resource, ""))
	}
	if r.judged.Has(verdict.PresetFlagger) {
		follow(ctx, r, listed, r.dynamic.Resource(verdict.Canaries), &unstructured.Unstructured{}, r.canarySource())
	}
	follow(ctx, r, listed, core.Nodes(), &corev1.Node{}, r.nodeSource())
	follow(ctx, r, listed, core.Namespaces(), &corev1.Namespace{}, r.namespaces.source())
}

func (r *Recorder) revisionSource(ctx context.Context, resource schema.GroupVersionResource, namespace string) source[object, engine.Owned[*verdict.Revision]] {
	if resource == verdict.Job.Resource() {
		return r.jobSource(ctx, namespace)
	}
	return ownedSource(r, resource.Resource, r.cluster.Revisions, reduceRevision)
}

func infallible[O, T any](reduce func(O) T) func(O) (T, error) {
	return func(object O) (T, error) { return reduce(object), nil }
}

func (r *Recorder) workloadSource(kind workload.Kind) source[object, *workload.Workload] {
	var await func(context.Context, *workload.Workload, bool)
	if kind == verdict.CronJob {
		await = r.awaitJobs
	}
	return source[object, *workload.Workload]{
		name: kind.Resource().Resource, custom: customResource(kind), await: await,
		unread: func() {
			if _, listed := r.versions[kind]; !listed {
				r.versions[kind] = ""
			}
		},
		reduce:   func(object object) (*workload.Workload, error) { return reduceWorkload(kind, object), nil },
		complete: r.fillNamespaceUID,
		put:      func(ctx context.Context, w *workload.Workload) { r.putWorkload(ctx, w, true) },
		remove:   func(ctx context.Context, w *workload.Workload) { r.removeWorkload(ctx, w.UID, true) },
		replace:  func(ctx context.Context, listed []*workload.Workload) { r.replaceWorkloads(ctx, kind, listed) },
		reached:  func(version string) { r.versions[kind] = version },
	}
}

// ownedSource keeps an index current, and has the workloads that a change concerns judged again.
func ownedSource[O object, T any](r *Recorder, name string, x *engine.Index[T], reduce func(O) (engine.Owned[T], error)) source[O, engine.Owned[T]] {
	// The sources of ReplicaSets and ControllerRevisions share one index, so each tracks which items are its own.
	mine := map[types.UID]bool{}
	remove := func(ctx context.Context, uid types.UID) {
		r.touch(ctx, x.OwnerOf(uid))
		x.Remove(uid)
		delete(mine, uid)
	}
	put := func(ctx context.Context, item engine.Owned[T]) {
		if x.OwnerOf(item.UID) != item.Owner {
			remove(ctx, item.UID)
		}
		if item.Owner != "" {
			x.Put(item)
			mine[item.UID] = true
			r.touch(ctx, item.Owner)
		}
	}
	return source[O, engine.Owned[T]]{
		name:   name,
		reduce: reduce,
		put:    put,
		remove: func(ctx context.Context, item engine.Owned[T]) { remove(ctx, item.UID) },
		replace: func(ctx context.Context, items []engine.Owned[T]) {
			for uid := range mine {
				remove(ctx, uid)
			}
			for _, item := range items {
				put(ctx, item)
			}
		},
	}
}

// touch schedules a judgement of the workload that an object belongs to.
func (r *Recorder) touch(ctx context.Context, object types.UID) {
	workload := r.cluster.WorkloadOf(object)
	if t := cmp.Or(r.trackers[workload], r.named[workload]); t != nil {
		r.judgeSoon(ctx, t)
	}
}

func (r *Recorder) nodeSource() source[*corev1.Node, node] {
	down := r.cluster.DownNodes
	put := func(_ context.Context, n node) {
		if _, was := down[n.name]; !was && !n.down {
			return
		}
		delete(down, n.name)
		if n.down {
			down[n.name] = n.labels
		}
		for uid, t := range r.trackers {
			if t.CanComplete() {
				r.dirty[uid] = true
			}
		}
	}
	return source[*corev1.Node, node]{
		name:   "nodes",
		reduce: infallible(reduceNode),
		put:    put,
		remove: func(ctx context.Context, n node) { put(ctx, node{name: n.name}) },
		replace: func(ctx context.Context, nodes []node) {
			for name := range down {
				put(ctx, node{name: name})
			}
			for _, n := range nodes {
				put(ctx, n)
			}
		},
	}
}
