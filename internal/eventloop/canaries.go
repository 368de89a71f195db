package eventloop

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

func (r *Recorder) canarySource() source[*unstructured.Unstructured, engine.Owned[*verdict.Canary]] {
	s := ownedSource(r, verdict.Canaries.Resource, r.cluster.Canaries, reduceCanary)
	put, replace := s.put, s.replace
	// Each status is judged, since only their order ties a Canary's hashes to templates.
	s.put = func(ctx context.Context, canary engine.Owned[*verdict.Canary]) {
		put(ctx, canary)
		r.judge(ctx, r.named[canary.Owner])
	}
	s.replace = func(ctx context.Context, canaries []engine.Owned[*verdict.Canary]) {
		replace(ctx, canaries)
		r.canariesListed = true
		r.judgeDelegatedSoon()
	}
	s.custom, s.unread = verdict.Canaries, func() {}
	return s
}

func reduceCanary(object *unstructured.Unstructured) (engine.Owned[*verdict.Canary], error) {
	canary, err := verdict.ReduceCanary(object)
	owned, target := engine.Owned[*verdict.Canary]{UID: object.GetUID(), Value: canary}, canary.Spec.TargetRef
	if target.Kind == verdict.Deployment.String() || target.Kind == verdict.DaemonSet.String() {
		owned.Owner = engine.TargetKey(object.GetNamespace(), v1.WorkloadReference{Kind: target.Kind, Name: target.Name})
	}
	return owned, err
}

func (t *tracker) key() types.UID { return t.keyNamed(t.Workload.Name) }

// keyNamed is the key of another workload of the same kind and namespace.
func (t *tracker) keyNamed(name string) types.UID {
	return engine.TargetKey(t.Namespace, v1.WorkloadReference{Group: t.Workload.Group, Kind: t.Workload.Kind, Name: name})
}

// view is what the watches show of a tracker's workload, and of whatever runs its canaries.
func (r *Recorder) view(t *tracker) verdict.Observation {
	o := r.cluster.View(t.Last)
	o.NodesUnwatched = r.standalone
	o.ReadError = cmp.Or(t.readError, r.watchError, r.kindErrors[t.Kind().Resource()])
	if primary := r.named[t.keyNamed(t.Workload.Name+verdict.PrimarySuffix)]; o.Canary != nil && primary != nil && primary.Last != nil {
		o.Primary = new(r.cluster.View(primary.Last))
	}
	if referrers := slices.DeleteFunc(r.referrers.Of(t.key()), func(t *tracker) bool { return t.Last == nil }); len(referrers) > 0 {
		first := slices.MinFunc(referrers, func(a, b *tracker) int { return strings.Compare(a.Workload.Name, b.Workload.Name) })
		o.Referrer = new(r.cluster.View(first.Last))
	}
	switch t.Rollout.Delegate.Kind {
	case workload.OwnerFlagger:
		if o.ReadError = cmp.Or(o.ReadError, r.kindErrors[verdict.Canaries]); r.judged.Has(verdict.PresetFlagger) && !r.canariesListed {
			o.DelegateError = cmp.Or(o.ReadError, "has yet to list the Canaries")
		}
	case workload.OwnerArgoRollout:
		if o.ReadError = cmp.Or(o.ReadError, r.kindErrors[verdict.ArgoRollout.Resource()]); r.judged.Has(verdict.PresetArgoRollouts) && !r.rolloutsListed {
			o.DelegateError = cmp.Or(o.ReadError, "has yet to list the Argo Rollouts")
		}
	}
	return o
}

// noteWorkloadRef keeps referrers current. name is that of the Deployment which the tracker's workload refers to, or empty.
func (r *Recorder) noteWorkloadRef(ctx context.Context, t *tracker, name string) {
	var target types.UID
	if name != "" {
		target = engine.TargetKey(t.Namespace, v1.WorkloadReference{Kind: verdict.Deployment.String(), Name: name})
	}
	if former := r.referrers.OwnerOf(t.Workload.UID); former != target {
		r.referrers.Put(engine.Owned[*tracker]{UID: t.Workload.UID, Owner: target, Value: t})
		r.touch(ctx, former)
	}
}

// judgeDelegator judges the workload that is judged by this one: an Argo Rollout's workloadRef, or the target of a Flagger primary.
func (r *Recorder) judgeDelegator(ctx context.Context, t *tracker) {
	r.judge(ctx, r.named[r.referrers.OwnerOf(t.Workload.UID)])
	if name, isPrimary := strings.CutSuffix(t.Workload.Name, verdict.PrimarySuffix); isPrimary {
		if target := r.named[t.keyNamed(name)]; target != nil && target.Rollout.Delegated() {
			r.judge(ctx, target)
		}
	}
}

func (r *Recorder) judgeDelegatedSoon() {
	for uid, t := range r.trackers {
		if t.Rollout.Delegated() {
			r.dirty[uid] = true
		}
	}
}
