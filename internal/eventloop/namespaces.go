package eventloop

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// formerMemory is how long a deleted namespace is remembered, for workload events that lag behind.
const formerMemory = time.Hour

// namespace is what is known of one namespace, by UID. Other namespaces may have the same name before and after it.
type namespace struct {
	name     string
	uid      types.UID
	stamping string
	// deleted is zero until the namespace is terminating. From then on nothing can be created in it.
	created, deleted time.Time
	// firstVersion and lastVersion are the earliest and the latest resource version that have been seen.
	firstVersion, lastVersion string
	// seenAt is a time, by this machine's clock, at or after which the namespace still existed.
	seenAt time.Time
	// watched is true once the watch has delivered the namespace, and gone once the watch or a list has shown it to be deleted.
	watched, gone bool
}

func reduceNamespace(object metav1.Object) namespace {
	n := namespace{
		name: object.GetName(), uid: object.GetUID(), stamping: object.GetLabels()[v1.LabelStamping], created: object.GetCreationTimestamp().Time,
		firstVersion: object.GetResourceVersion(), lastVersion: object.GetResourceVersion(),
	}
	if deleted := object.GetDeletionTimestamp(); deleted != nil {
		n.deleted = deleted.Time
	}
	return n
}

// namespaces has the present and the recent namespaces of each name. It is safe for concurrent use.
type namespaces struct {
	mu     sync.Mutex
	byName map[string][]namespace
}

func (all *namespaces) named(name string) []namespace {
	all.mu.Lock()
	defer all.mu.Unlock()
	return slices.Clone(all.byName[name])
}

func (all *namespaces) find(name string, uid types.UID) (namespace, bool) {
	for _, n := range all.named(name) {
		if n.uid == uid {
			return n, true
		}
	}
	return namespace{}, false
}

// add merges what a watch event or a live read shows of a namespace. They may arrive in any order.
func (all *namespaces) add(n namespace) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byName == nil {
		all.byName = map[string][]namespace{}
	}
	i := slices.IndexFunc(all.byName[n.name], func(known namespace) bool { return known.uid == n.uid })
	if i < 0 {
		all.byName[n.name] = append(all.byName[n.name], n)
	} else {
		all.byName[n.name][i].merge(n)
	}
	if n.gone {
		time.AfterFunc(formerMemory, func() { all.forget(n) })
	}
}

func (n *namespace) merge(other namespace) {
	if atLeast(other.lastVersion, n.lastVersion) {
		n.lastVersion, n.stamping, n.deleted = other.lastVersion, other.stamping, other.deleted
	}
	if atLeast(n.firstVersion, other.firstVersion) {
		n.firstVersion = other.firstVersion
	}
	if other.seenAt.After(n.seenAt) {
		n.seenAt = other.seenAt
	}
	n.watched, n.gone = n.watched || other.watched, n.gone || other.gone
}

func (all *namespaces) forget(n namespace) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if all.byName[n.name] = slices.DeleteFunc(all.byName[n.name], func(known namespace) bool { return known.uid == n.uid }); len(all.byName[n.name]) == 0 {
		delete(all.byName, n.name)
	}
}

// replace applies a full list.
// A namespace that only a live read has shown is not marked gone, since it may be newer than the list.
func (all *namespaces) replace(listed []namespace) {
	present := map[types.UID]bool{}
	for _, n := range listed {
		present[n.uid] = true
		all.add(n)
	}
	all.mu.Lock()
	known := slices.Concat(slices.Collect(maps.Values(all.byName))...)
	all.mu.Unlock()
	for _, n := range known {
		if n.watched && !n.gone && !present[n.uid] {
			n.gone = true
			all.add(n)
		}
	}
}

func (all *namespaces) source() source[*corev1.Namespace, namespace] {
	// The first list is a consistent read, so every namespace that the watch shows existed at or after began.
	began := time.Now()
	return source[*corev1.Namespace, namespace]{
		name: "namespaces", offLoop: true,
		reduce: func(object *corev1.Namespace) (namespace, error) {
			n := reduceNamespace(object)
			n.seenAt, n.watched = began, true
			return n, nil
		},
		put: func(_ context.Context, n namespace) { all.add(n) },
		remove: func(_ context.Context, n namespace) {
			n.gone = true
			all.add(n)
		},
		replace: func(_ context.Context, listed []namespace) { all.replace(listed) },
	}
}
