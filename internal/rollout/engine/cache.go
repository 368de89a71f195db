package engine

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Cache is what watches have shown of the objects that belong to workloads.
type Cache struct {
	Pods      *Index[*verdict.Pod]
	Revisions *Index[*verdict.Revision]
	Warnings  *Index[*verdict.Warning]
	// Canaries are Flagger's, by [TargetKey].
	Canaries *Index[*verdict.Canary]
	// DownNodes holds the labels of each node that is not ready, by its name.
	DownNodes map[string]map[string]string
}

// NewCache returns an empty cache.
func NewCache() *Cache {
	return &Cache{
		Pods:      NewIndex[*verdict.Pod](),
		Revisions: NewIndex[*verdict.Revision](),
		Warnings:  NewIndex[*verdict.Warning](),
		Canaries:  NewIndex[*verdict.Canary](),
		DownNodes: map[string]map[string]string{},
	}
}

// View gathers a workload's revisions, pods and warnings. It follows owner references, since selectors can overlap.
func (c *Cache) View(w *workload.Workload) verdict.Observation {
	o := verdict.Observation{
		Workload:  w,
		Revisions: c.Revisions.Of(w.UID),
		Pods:      c.Pods.Of(w.UID),
		Warnings:  c.Warnings.Of(w.UID),
		DownNodes: c.DownNodes,
	}
	if canaries := c.Canaries.Of(TargetKey(w.Namespace, w.Reference())); len(canaries) > 0 {
		o.Canary = slices.MinFunc(canaries, func(a, b *verdict.Canary) int { return strings.Compare(a.Metadata.Name, b.Metadata.Name) })
		o.Warnings = append(o.Warnings, c.Warnings.Of(o.Canary.Metadata.UID)...)
	}
	for _, revision := range o.Revisions {
		o.Pods = append(o.Pods, c.Pods.Of(revision.UID)...)
		o.Warnings = append(o.Warnings, c.Warnings.Of(revision.UID)...)
	}
	for _, pod := range o.Pods {
		o.Warnings = append(o.Warnings, c.Warnings.Of(pod.UID)...)
	}
	return o
}

// TargetKey stands in for the UID of a workload that another object refers to by name, as a Canary does.
func TargetKey(namespace string, w v1.WorkloadReference) types.UID {
	return types.UID(strings.Join([]string{namespace, w.Group, w.Kind, w.Name}, "/"))
}

// WorkloadOf follows owner references from a pod or a revision to its workload. For a Canary it returns a [TargetKey], and any other UID unchanged.
func (c *Cache) WorkloadOf(uid types.UID) types.UID {
	if canary, found := c.Canaries.byUID[uid]; found {
		return canary.Owner
	}
	if pod, found := c.Pods.byUID[uid]; found {
		uid = pod.Owner
	}
	if revision, found := c.Revisions.byUID[uid]; found {
		uid = revision.Owner
	}
	return uid
}

// Running reports whether a pod exists and has not finished.
func (c *Cache) Running(uid types.UID) bool {
	pod, found := c.Pods.byUID[uid]
	return found && !pod.Value.Finished()
}

// Owned is a value with the UID of its object and of that object's owner. An [Index] ignores a value with no owner.
type Owned[T any] struct {
	UID, Owner types.UID
	Value      T
}

// Index finds values by their owner.
type Index[T any] struct {
	byUID   map[types.UID]Owned[T]
	byOwner map[types.UID]map[types.UID]T
}

// NewIndex returns an empty index.
func NewIndex[T any]() *Index[T] {
	return &Index[T]{byUID: map[types.UID]Owned[T]{}, byOwner: map[types.UID]map[types.UID]T{}}
}

// Put replaces any value with the same UID.
func (x *Index[T]) Put(item Owned[T]) {
	x.Remove(item.UID)
	if item.Owner == "" {
		return
	}
	if x.byOwner[item.Owner] == nil {
		x.byOwner[item.Owner] = map[types.UID]T{}
	}
	x.byUID[item.UID], x.byOwner[item.Owner][item.UID] = item, item.Value
}

// OwnerOf returns the owner of a UID, or "" if the UID is not in the index.
func (x *Index[T]) OwnerOf(uid types.UID) types.UID { return x.byUID[uid].Owner }

// Remove deletes the value with a UID, if there is one.
func (x *Index[T]) Remove(uid types.UID) {
	owner := x.byUID[uid].Owner
	delete(x.byUID, uid)
	delete(x.byOwner[owner], uid)
	if len(x.byOwner[owner]) == 0 {
		delete(x.byOwner, owner)
	}
}

// Of returns what an object owns, in no order.
func (x *Index[T]) Of(owner types.UID) []T {
	return slices.Collect(maps.Values(x.byOwner[owner]))
}
