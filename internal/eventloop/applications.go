package eventloop

import (
	"context"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
)

// actorInterval is how often a sync that has ended looks whether its writes have their actors.
const actorInterval = 250 * time.Millisecond

// watchApplications follows Argo CD and Flux, wherever their CRDs exist. Flux's sources come first, since they name the repositories.
func (r *Recorder) watchApplications(ctx context.Context) {
	var sources sync.WaitGroup
	for kind, resource := range gitops.SourceResources {
		follow(ctx, r, &sources, r.dynamic.Resource(resource), &unstructured.Unstructured{}, source[*unstructured.Unstructured, *gitops.FluxSource]{
			name: resource.Resource, custom: resource, unread: func() {},
			reduce: func(object *unstructured.Unstructured) (*gitops.FluxSource, error) {
				return gitops.ReadFluxSource(kind, object)
			},
			put:     func(_ context.Context, s *gitops.FluxSource) { r.applications.PutSource(s) },
			remove:  func(_ context.Context, s *gitops.FluxSource) { r.applications.RemoveSource(s) },
			replace: func(_ context.Context, listed []*gitops.FluxSource) { r.applications.ReplaceSources(kind, listed) },
		})
	}
	sources.Wait()
	// A HelmRelease needs to know its Kustomization, which is earlier in the list.
	for _, kind := range gitops.Kinds {
		var listed sync.WaitGroup
		follow(ctx, r, &listed, r.dynamic.Resource(kind.Resource), &unstructured.Unstructured{}, r.applicationSource(kind))
		listed.Wait()
	}
}

func (r *Recorder) applicationSource(kind *gitops.Kind) source[*unstructured.Unstructured, *gitops.Application] {
	return source[*unstructured.Unstructured, *gitops.Application]{
		name: kind.Resource.Resource, custom: kind.Resource, unread: func() {},
		reduce: func(object *unstructured.Unstructured) (*gitops.Application, error) {
			app, err := kind.Read(object)
			if err != nil {
				// An error would break the watch, and so let one tenant's object hold up all others.
				r.log.Error(err, "Skipping a version of an application", "kind", kind.Name, "namespace", object.GetNamespace(), "name", object.GetName())
				app.Unreadable = true
			}
			return app, nil
		},
		put:     func(_ context.Context, app *gitops.Application) { r.applications.Put(app, true) },
		remove:  func(_ context.Context, app *gitops.Application) { r.applications.Remove(app.UID) },
		replace: func(_ context.Context, listed []*gitops.Application) { r.applications.Replace(kind, listed) },
		reached: func(version string) { r.applicationVersions[kind] = version },
	}
}

// indexCommits completes the index by commit for a history that an earlier release began.
func (r *Recorder) indexCommits(ctx context.Context) {
	for tick(ctx, time.After(retryInterval)) {
		if !r.CaughtUp() {
			continue
		}
		if err := r.journal.store.IndexCommits(ctx); err != nil && ctx.Err() == nil {
			r.log.Error(err, "Cannot index the earlier history by commit; lookups by commit are slower until the next start")
		}
		return
	}
}

// finishSyncs ends the records of the syncs that have ended, each once the watches have caught up with it.
func (r *Recorder) finishSyncs(ctx context.Context) {
	for _, ended := range r.applications.Ended() {
		go func() {
			r.awaitWritesOf(ctx, ended)
			r.awaitApplication(ctx, ended.Application)
			var finish func(context.Context)
			finish = func(ctx context.Context) {
				if !r.applications.Finish(ended) {
					time.AfterFunc(actorInterval, func() { r.post(ctx, finish) })
				}
			}
			r.post(ctx, finish)
		}()
	}
}

// awaitWritesOf returns once the loop has had every write to an application's workloads and HelmReleases.
func (r *Recorder) awaitWritesOf(ctx context.Context, ended gitops.Ended) {
	app, unreadable := ended.Application, r.failedReads.ofCustomResources()
	for _, namespace := range ended.Namespaces {
		has := func(resource schema.GroupVersionResource, kind string) bool {
			return slices.ContainsFunc(app.Resources, func(listed gitops.Resource) bool {
				return listed.Namespace == namespace && listed.Group == resource.Group && listed.Kind == kind
			})
		}
		for _, kind := range r.judged.Kinds {
			// A HelmRelease does not list its hooks.
			mayHave := (app.Kind == gitops.HelmRelease || len(app.Resources) == 0) && unreadable[kind.Resource()] == ""
			if has(kind.Resource(), kind.String()) || mayHave {
				r.awaitListed(ctx, kind.Resource(), namespace, metav1.ListOptions{}, func() string { return r.versions[kind] })
			}
		}
		if releases := gitops.HelmRelease; has(releases.Resource, releases.Name) {
			r.awaitListed(ctx, releases.Resource, namespace, metav1.ListOptions{}, func() string { return r.applicationVersions[releases] })
		}
	}
}

// awaitApplication returns once the loop has had every version of an application up to now.
func (r *Recorder) awaitApplication(ctx context.Context, app *gitops.Application) {
	named := metav1.ListOptions{FieldSelector: "metadata.name=" + app.Name}
	r.awaitListed(ctx, app.Kind.Resource, app.Namespace, named, func() string { return r.applicationVersions[app.Kind] })
}

// awaitListed lists some objects, and waits until their watch has delivered the newest. reached says how far that has come, and runs on the loop.
func (r *Recorder) awaitListed(ctx context.Context, resource schema.GroupVersionResource, namespace string, options metav1.ListOptions, reached func() string) {
	for ; ctx.Err() == nil; tick(ctx, time.After(retryInterval)) {
		if r.listing.Acquire(ctx, 1) != nil {
			return
		}
		limited, cancel := context.WithTimeout(ctx, liveReadTimeout)
		list, err := r.metadata.Resource(resource).Namespace(namespace).List(limited, options)
		cancel()
		if r.listing.Release(1); apierrors.IsNotFound(err) {
			return
		} else if err != nil {
			r.log.V(1).Info("A sync waits for a list", "error", &live.Error{Verb: "list", Resource: resource.Resource, Err: err})
			continue
		}
		var latest string
		for i := range list.Items {
			if version := list.Items[i].ResourceVersion; !atLeast(latest, version) {
				latest = version
			}
		}
		if r.await(ctx, func() bool { return latest == "" || atLeast(reached(), latest) }) == nil {
			return
		}
	}
}
