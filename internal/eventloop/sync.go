package eventloop

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// syncWaiter is a caller that waits for a commit after which reached is true.
type syncWaiter struct {
	reached func() bool
	release chan struct{}
}

// Sync returns once every write to a workload that was committed before the call is in the store.
func (r *Recorder) Sync(ctx context.Context, namespace string, w v1.WorkloadReference) error {
	kind, _ := r.judged.Kinds.Of(w)
	if kind == nil {
		return nil // no write to it is recorded
	}
	if r.SyncEarly(ctx, namespace, w) {
		return nil
	}
	// A version that the recorder has skipped leaves the records describing an earlier one. Until that has happened, it is enough to read metadata.
	if !r.skippedVersion.Load() {
		object, err := r.metadata.Resource(kind.Resource()).Namespace(namespace).Get(ctx, w.Name, metav1.GetOptions{})
		if err = r.awaitRead(ctx, kind, engine.TargetKey(namespace, w), object, err); err != nil || !r.skippedVersion.Load() {
			return err
		}
	}
	object, err := r.dynamic.Resource(kind.Resource()).Namespace(namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err == nil {
		_, err = workload.ParseObject(kind, object)
	}
	return r.awaitRead(ctx, kind, engine.TargetKey(namespace, w), object, err)
}

// awaitRead takes the outcome of reading a workload, and returns once the store has that version, or its deletion.
func (r *Recorder) awaitRead(ctx context.Context, kind workload.Kind, key types.UID, object metav1.Object, err error) error {
	switch {
	case apierrors.IsNotFound(err):
		return r.await(ctx, func() bool { return r.named[key] == nil })
	// This check does not need the loop, so it works even while a full disk stalls the loop.
	case err != nil || atLeast(r.healthState.version(kind), object.GetResourceVersion()):
		return err
	}
	return r.await(ctx, func() bool { return atLeast(r.versions[kind], object.GetResourceVersion()) })
}

// await returns after the first commit at which reached is true. reached runs on the loop.
func (r *Recorder) await(ctx context.Context, reached func() bool) error {
	if stalled := r.Health().WriteError; stalled != nil {
		return stalled
	}
	b := syncWaiter{release: make(chan struct{}), reached: func() bool { return ctx.Err() != nil || reached() }}
	r.post(ctx, func(context.Context) { r.syncWaiters = append(r.syncWaiters, b) })
	select {
	case <-b.release:
	case <-ctx.Done():
	}
	return ctx.Err()
}

func (r *Recorder) releaseSyncWaiters() {
	r.syncWaiters = slices.DeleteFunc(r.syncWaiters, func(b syncWaiter) bool {
		reached := b.reached()
		if reached {
			close(b.release)
		}
		return reached
	})
}
