package eventloop

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/pager"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// SyncAll is [Recorder.Sync] for every workload. It lists the workloads, since a lagging watch looks the same as an idle one.
// Concurrent callers share one list.
func (r *Recorder) SyncAll(ctx context.Context) error {
	asked := time.Now()
	if err := r.syncingAll.Acquire(ctx, 1); err != nil {
		return err
	}
	defer r.syncingAll.Release(1)
	if r.syncedAllAt.After(asked) {
		return nil
	}
	began := time.Now()
	failing := r.failedReads.ofCustomResources()
	for _, kind := range r.judged.Kinds {
		if failing[kind.Resource()] != "" {
			continue
		}
		if err := r.syncKind(ctx, kind); err != nil && (customResource(kind).Empty() || !apierrors.IsNotFound(err)) {
			return err
		}
	}
	r.syncedAllAt = began
	return nil
}

// syncKind lists one kind. It then waits until the watch has delivered the newest listed
// version, and the deletion of every tracked workload that the list lacks.
func (r *Recorder) syncKind(ctx context.Context, kind workload.Kind) error {
	var listedAt, latest string
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		page, err := r.metadata.Resource(kind.Resource()).List(ctx, options)
		if err == nil {
			listedAt = page.ResourceVersion
		}
		return page, err
	})
	pages.PageSize, pages.PageBufferSize = pageSize, 0
	present := map[types.UID]bool{}
	if err := pages.EachListItem(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
		listed := item.(metav1.Object)
		present[listed.GetUID()] = true
		if !atLeast(latest, listed.GetResourceVersion()) {
			latest = listed.GetResourceVersion()
		}
		return nil
	}); err != nil {
		return err
	}
	return r.await(ctx, func() bool {
		if latest != "" && !atLeast(r.versions[kind], latest) {
			return false
		}
		for uid, t := range r.trackers {
			if t.Last != nil && t.Last.Kind == kind && !present[uid] && atLeast(listedAt, t.Last.ResourceVersion) {
				return false
			}
		}
		return true
	})
}
