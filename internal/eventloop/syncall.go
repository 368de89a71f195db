package eventloop

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// bookmarkTimeout is the shortest time-out, in seconds, with which a watch gets a bookmark. The API server sends it 2 seconds before the end.
const bookmarkTimeout = 3

// SyncAll is [Recorder.Sync] for every workload. It asks the API server, since a lagging watch looks the same as an idle one.
// Concurrent callers share those requests.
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
	all, ctx := errgroup.WithContext(ctx)
	for _, kind := range r.judged.Kinds {
		if failing[kind.Resource()] != "" {
			continue
		}
		all.Go(func() error {
			if err := r.syncKind(ctx, kind); customResource(kind).Empty() || !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	}
	if err := all.Wait(); err != nil {
		return err
	}
	r.syncedAllAt = began
	return nil
}

// syncKind lists one kind. It then waits until the watch has delivered the newest listed
// version, and the deletion of every tracked workload that the list lacks.
// If the list has more than one page, it reads only the changes since the last commit instead, provided that the API server can tell them.
func (r *Recorder) syncKind(ctx context.Context, kind workload.Kind) error {
	var listedAt, latest string
	present := map[types.UID]bool{}
	for options, more := (metav1.ListOptions{Limit: pageSize}), true; more; more = options.Continue != "" {
		page, err := r.metadata.Resource(kind.Resource()).List(ctx, options)
		if err != nil {
			return err
		}
		if options.Continue == "" && page.Continue != "" {
			if changed, known := r.lastChange(ctx, kind, page.ResourceVersion); known {
				return r.await(ctx, func() bool { return atLeast(r.versions[kind], changed) })
			}
		}
		for _, listed := range page.Items {
			if present[listed.UID] = true; !atLeast(latest, listed.ResourceVersion) {
				latest = listed.ResourceVersion
			}
		}
		listedAt, options.Continue = page.ResourceVersion, page.Continue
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

// lastChange returns a resource version that the recorder's watch of a kind has to reach, to have delivered every change up to until.
// It opens a second watch from the last commit. Only an event or a bookmark from until or later proves that this one is not lagging too.
func (r *Recorder) lastChange(ctx context.Context, kind workload.Kind, until string) (version string, known bool) {
	if version = r.healthState.version(kind); version == "" || atLeast(version, until) {
		return version, version != ""
	}
	changes, err := r.metadata.Resource(kind.Resource()).Watch(ctx, metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(bookmarkTimeout))})
	if err != nil {
		return "", false
	}
	defer changes.Stop()
	for event := range changes.ResultChan() {
		object, isObject := event.Object.(*metav1.PartialObjectMetadata)
		if !isObject {
			break
		}
		if event.Type != watch.Bookmark {
			version = object.ResourceVersion
		}
		if known = atLeast(object.ResourceVersion, until); known || event.Type == watch.Bookmark {
			break
		}
	}
	return version, known
}
