package eventloop

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// A workload refers to its namespace by name, and that name can pass to another tenant.
// The watches of workloads and of namespaces can each lag by any amount.
// So a workload is filed under a namespace's UID only if their lifetimes are known to overlap.

const (
	// clockMargin is more than the recorder's clock and a timestamp in whole seconds can differ by.
	clockMargin = 7 * time.Second
	// namespacePatience is how long to wait for the namespace watch to catch up, for a workload that has already been deleted.
	namespacePatience = 5 * time.Second
)

// precedes reports whether the namespace was there before a workload. Within one second, only resource versions tell.
func (n *namespace) precedes(w *workload.Workload) bool {
	return !n.created.After(w.Created) && atLeast(w.ResourceVersion, n.firstVersion)
}

// outlasts reports whether the namespace was still there when a workload was created.
func (n *namespace) outlasts(w *workload.Workload, now time.Time) bool {
	return now.Add(-time.Since(n.seenAt)).After(w.Created.Add(clockMargin)) || n.deleted.After(w.Created) ||
		// The API server admits a create for a moment after the namespace has begun to terminate.
		(!n.deleted.Before(w.Created.Add(-time.Second)) && atLeast(n.lastVersion, w.ResourceVersion))
}

// rememberNamespaces spares the workloads that are already tracked a lookup. It runs on the loop.
func (r *Recorder) rememberNamespaces() {
	for uid, t := range r.trackers {
		if _, exists := r.namespaces.find(t.Namespace, t.Workload.NamespaceUID); exists {
			r.namespaceUIDs.Store(uid, t.Workload.NamespaceUID)
		}
	}
}

// fillNamespaceUID may wait for the API server, so it must not run on the loop.
func (r *Recorder) fillNamespaceUID(ctx context.Context, w *workload.Workload) {
	if uid, known := r.namespaceUIDs.Load(w.UID); known {
		w.NamespaceUID = uid.(types.UID)
	} else if !w.Deleting {
		w.NamespaceUID = r.findNamespaceUID(ctx, w)
		r.namespaceUIDs.Store(w.UID, w.NamespaceUID)
	}
}

// findNamespaceUID returns the UID of a workload's namespace, or "" if it cannot be sure.
// Only cluster-wide readers see the records of a workload without one.
func (r *Recorder) findNamespaceUID(ctx context.Context, w *workload.Workload) types.UID {
	if uid := r.provenNamespace(w, ""); uid != "" {
		return uid
	}
	var present types.UID
	asked := time.Now()
	if object := r.getMetadata(ctx, corev1.SchemeGroupVersion.WithResource("namespaces"), "", w.Namespace); object != nil {
		n := reduceNamespace(object)
		present, n.seenAt = n.uid, asked
		r.namespaces.add(n)
	}
	if uid := r.provenNamespace(w, present); uid != "" {
		return uid
	}
	if object := r.getMetadata(ctx, w.Kind.Resource(), w.Namespace, w.Name); object != nil && object.UID == w.UID {
		return present // the workload existed before and after the namespace was read
	}
	// Wait once per namespace for the watch to catch up, and not once for each workload of a backlog.
	since, _ := r.namespacesAwaited.LoadOrStore(w.Namespace, time.Now())
	for r.namespaceWatchLags(w.Namespace, present) {
		if time.Since(since.(time.Time)) > namespacePatience || !tick(ctx, time.After(namespacePatience/100)) {
			return r.provenNamespace(w, present)
		}
	}
	r.namespacesAwaited.Delete(w.Namespace)
	return r.provenNamespace(w, present)
}

// provenNamespace returns the UID of the namespace that is known to have held the workload, or "". present is
// the UID, if any, that a live read returned after the workload's event arrived.
func (r *Recorder) provenNamespace(w *workload.Workload, present types.UID) types.UID {
	// The cluster's clock may have jumped ahead since the workload was created, which would make a former namespace seem to outlast it.
	now, offset := r.clock.Read()
	for _, n := range r.namespaces.named(w.Namespace) {
		if n.precedes(w) && (n.uid == present || n.outlasts(w, now.Add(-max(offset, 0)))) {
			return n.uid
		}
	}
	return ""
}

// namespaceWatchLags reports whether the watch has yet to show the present namespace of a name, or the end of a former one.
func (r *Recorder) namespaceWatchLags(name string, present types.UID) bool {
	known := r.namespaces.named(name)
	return len(known) == 0 || slices.ContainsFunc(known, func(n namespace) bool { return !n.watched || (n.uid != present && !n.gone) })
}

// getMetadata gets an object's metadata, and retries until the API server answers. It returns nil if there is no such object.
func (r *Recorder) getMetadata(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) *metav1.PartialObjectMetadata {
	read := new(string)
	defer r.readSucceeded(read)
	for ctx.Err() == nil {
		limited, cancel := context.WithTimeout(ctx, liveReadTimeout)
		object, err := r.metadata.Resource(resource).Namespace(namespace).Get(limited, name, metav1.GetOptions{})
		if cancel(); err == nil {
			return object
		} else if apierrors.IsNotFound(err) {
			break
		}
		r.readFailed(ctx, read, &live.Error{Verb: "get", Resource: resource.Resource, Err: err})
		tick(ctx, time.After(reconnect.Duration))
	}
	return nil
}
