package eventloop

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// cluster is what the watches have shown of everything but workloads and namespaces.
type cluster struct {
	pods      *index[*verdict.Pod]
	revisions *index[*verdict.Revision]
	warnings  *index[*verdict.Warning]
	downNodes map[string]map[string]string
}

func newCluster() *cluster {
	return &cluster{
		pods:      newIndex[*verdict.Pod](),
		revisions: newIndex[*verdict.Revision](),
		warnings:  newIndex[*verdict.Warning](),
		downNodes: map[string]map[string]string{},
	}
}

// view gathers what belongs to a workload. It goes by owners, since selectors can overlap.
func (c *cluster) view(w *workload.Workload) verdict.Observation {
	o := verdict.Observation{
		Workload:  w,
		Revisions: c.revisions.of(w.UID),
		Pods:      c.pods.of(w.UID),
		Warnings:  c.warnings.of(w.UID),
		DownNodes: c.downNodes,
	}
	for _, revision := range o.Revisions {
		o.Pods = append(o.Pods, c.pods.of(revision.UID)...)
		o.Warnings = append(o.Warnings, c.warnings.of(revision.UID)...)
	}
	for _, pod := range o.Pods {
		o.Warnings = append(o.Warnings, c.warnings.of(pod.UID)...)
	}
	return o
}

// workloadOf climbs from a pod or a ReplicaSet to the top.
func (c *cluster) workloadOf(uid types.UID) types.UID {
	if pod, found := c.pods.byUID[uid]; found {
		uid = pod.owner
	}
	if revision, found := c.revisions.byUID[uid]; found {
		uid = revision.owner
	}
	return uid
}

func (c *cluster) running(uid types.UID) bool {
	pod, found := c.pods.byUID[uid]
	return found && !pod.value.Finished()
}

// owned is a value that belongs to another object. With no owner it is of no interest.
type owned[T any] struct {
	uid, owner types.UID
	value      T
}

// index finds values by their owner.
type index[T any] struct {
	byUID   map[types.UID]owned[T]
	byOwner map[types.UID]map[types.UID]T
}

func newIndex[T any]() *index[T] {
	return &index[T]{byUID: map[types.UID]owned[T]{}, byOwner: map[types.UID]map[types.UID]T{}}
}

func (x *index[T]) put(item owned[T]) {
	x.remove(item.uid)
	if item.owner == "" {
		return
	}
	if x.byOwner[item.owner] == nil {
		x.byOwner[item.owner] = map[types.UID]T{}
	}
	x.byUID[item.uid], x.byOwner[item.owner][item.uid] = item, item.value
}

func (x *index[T]) remove(uid types.UID) {
	owner := x.byUID[uid].owner
	delete(x.byUID, uid)
	delete(x.byOwner[owner], uid)
	if len(x.byOwner[owner]) == 0 {
		delete(x.byOwner, owner)
	}
}

func (x *index[T]) of(owner types.UID) []T {
	return slices.Collect(maps.Values(x.byOwner[owner]))
}
