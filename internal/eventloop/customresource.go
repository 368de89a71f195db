package eventloop

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/cache"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	// absentInterval is how often a resource is asked for whose CRD is not installed.
	absentInterval = 2 * time.Second
	// firstListPatience is how long the recorder's start waits for a custom resource, whose conversion webhook may hang.
	firstListPatience = 10 * time.Second
)

// customResource returns a kind's resource, unless it is one of Kubernetes' own.
func customResource(kind workload.Kind) schema.GroupVersionResource {
	if verdict.BuiltinKinds.Serving(kind.Resource().GroupResource()) != nil {
		return schema.GroupVersionResource{}
	}
	return kind.Resource()
}

// customReader is a source, as a key of [failedReads].
type customReader interface {
	customResource() schema.GroupVersionResource
}

func (s *reflectorStore[O, T]) customResource() schema.GroupVersionResource { return s.custom }

func (s *reflectorStore[O, T]) isAbsent(err error) bool {
	return !s.custom.Empty() && apierrors.IsNotFound(err)
}

// listOnceServed returns a list function that waits for the resource's CRD. Until that comes, the resource has no objects.
func (s *reflectorStore[O, T]) listOnceServed(ctx context.Context, list cache.ListWithContextFunc) cache.ListWithContextFunc {
	goOnWithout := sync.OnceFunc(func() {
		s.recorder.post(ctx, func(context.Context) { s.unread() })
		s.listed()
	})
	time.AfterFunc(firstListPatience, goOnWithout)
	return func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		for told := false; ; told = true {
			page, err := list(ctx, options)
			if !s.isAbsent(err) {
				if err != nil {
					goOnWithout()
				}
				return page, err
			}
			if s.recorder.readSucceeded(s); !told {
				s.recorder.log.Info("The cluster does not serve a resource; it is watched once its CRD is installed", "resource", s.custom.GroupResource().String(), "version", s.custom.Version)
				s.post("", func(ctx context.Context) { s.replace(ctx, nil) })
				s.listed()
			}
			if !tick(ctx, time.After(absentInterval)) {
				return nil, ctx.Err()
			}
		}
	}
}

// ofCustomResources returns the failure of each custom resource whose reads keep failing.
func (f *failedReads) ofCustomResources() map[schema.GroupVersionResource]string {
	f.mu.Lock()
	defer f.mu.Unlock()
	failures := map[schema.GroupVersionResource]string{}
	for reader, read := range f.byReader {
		if isCustomReader(reader) && read.persistent() {
			failures[reader.(customReader).customResource()] = read.err.Error()
		}
	}
	return failures
}

func isCustomReader(reader any) bool {
	source, isSource := reader.(customReader)
	return isSource && !source.customResource().Empty()
}

func (r *Recorder) kindErrorTexts() []string {
	return slices.Sorted(maps.Values(r.failedReads.ofCustomResources()))
}

// abandonUnjudged ends the tracking of the kinds that have been taken out of the configuration.
func (r *Recorder) abandonUnjudged() {
	for _, t := range r.trackers {
		if t.Kind() == nil {
			t.Abandon(r.clock.Now())
			r.forget(t)
		}
	}
}
