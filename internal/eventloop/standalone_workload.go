package eventloop

import (
	"context"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// followedWorkload is the watch of one name. It goes on through a deletion, to the next workload of that name.
type followedWorkload struct {
	Subject
	standalone *Standalone
	// managedFields and images are those of the last version. Only the watch's goroutine uses them.
	managedFields []metav1.ManagedFieldsEntry
	images        []string

	// Only the loop's goroutine may use the fields below.

	// version is the resource version up to which the loop has handled the watch.
	version string
	// replay is nil once the watch has reached the present.
	replay *pastVersions
	// opened is true once the watch has been open, and judged once the first judgement is whole.
	opened, judged bool
	// refusal is why the API server does not let the caller read something that the verdict needs.
	refusal error
}

// workloadVersion is one version of a followed workload.
type workloadVersion struct {
	*workload.Workload
	write workload.LastWrite
}

func (f *followedWorkload) tracker() *tracker {
	return f.standalone.named[engine.TargetKey(f.Namespace, f.reference())]
}

// start makes the first reads itself, so that it can return their errors, and leaves the rest to a reflector.
func (f *followedWorkload) start(ctx context.Context, written string) error {
	s := f.standalone
	from := &listedOnce[*unstructured.UnstructuredList]{
		Source:   s.dynamic.Resource(f.Kind.Resource()).Namespace(f.Namespace),
		resource: f.Kind.Resource().Resource, fields: fields.OneTermEqualSelector("metadata.name", f.Name).String(),
	}
	var reads errgroup.Group
	reads.Go(func() error { return s.followDelegates(ctx, f.Subject) })
	reads.Go(func() error { return s.watchWarnings(ctx, f.Namespace) })
	reads.Go(func() error {
		if err := from.list(ctx); err != nil {
			return err
		}
		for _, object := range from.first.Items {
			if w, unreadable := workload.ParseObject(f.Kind, &object); unreadable == nil && !w.LeftOut {
				reads.Go(func() error { return s.watchOwned(ctx, w) })
			}
		}
		var err error
		f.replay, err = planReplay(ctx, from, written)
		return err
	})
	if err := reads.Wait(); err != nil {
		return err
	}
	// Only the first watch's refusal is final. A later one may come from an API server that is starting.
	from.onWatch = func(err error) {
		s.post(s.lifetime, func(context.Context) {
			if !f.opened {
				f.opened, f.refusal = err == nil, refusalIn(err)
			}
		})
	}
	follow(s.lifetime, s.Recorder, new(sync.WaitGroup), from, &unstructured.Unstructured{}, f.source())
	return nil
}

// refusalIn returns nil for an error that is worth retrying.
func refusalIn(err error) error {
	if protocol.Transient(err) {
		return nil
	}
	return err
}

// await returns once reached is true, or the API server has refused a read.
func (f *followedWorkload) await(ctx context.Context, reached func() bool) error {
	refused := make(chan error, 1)
	if err := f.standalone.await(ctx, func() bool {
		done := reached()
		if !done && f.refusal != nil {
			refused <- f.refusal
		}
		return done || f.refusal != nil
	}); err != nil {
		return &live.Error{Verb: "watch", Resource: f.Kind.Resource().Resource, Err: err}
	}
	close(refused)
	return <-refused
}

// isJudged reports whether the workload has been judged as it stood when the watch began, with any live read that this took.
func (f *followedWorkload) isJudged() bool {
	t := f.tracker()
	// A rollout that keeps asking for live reads has had its first one.
	confirmed := t == nil || !t.confirming || t.confirmed
	f.judged = f.judged || (f.opened && f.replay == nil && confirmed)
	return f.judged
}

func (f *followedWorkload) source() source[*unstructured.Unstructured, workloadVersion] {
	usual := f.standalone.workloadSource(f.Kind)
	return source[*unstructured.Unstructured, workloadVersion]{
		name: usual.name,
		reduce: func(object *unstructured.Unstructured) (workloadVersion, error) {
			w, err := usual.reduce(object)
			newImage := slices.ContainsFunc(w.Spec.Images, func(image string) bool { return !slices.Contains(f.images, image) })
			v := workloadVersion{w, workload.LastWriteOf(f.managedFields, object.GetManagedFields(), newImage)}
			f.managedFields, f.images = object.GetManagedFields(), w.Spec.Images
			// A client has no key to verify a stamp with.
			w.OptedOut, w.ID, w.Stamp, w.Writer = true, "", "", &v1.Actor{FieldManager: v.write.Manager}
			return v, err
		},
		complete: f.watchOwned,
		await: func(ctx context.Context, v workloadVersion, deleted bool) {
			if deleted {
				f.managedFields = nil
			}
			if usual.await != nil {
				usual.await(ctx, v.Workload, deleted)
			}
		},
		put:     f.put,
		remove:  f.remove,
		replace: f.replace,
		reached: func(version string) { f.version = version },
	}
}

// watchOwned holds a version back until its pods and revisions are known. Only a new workload has to wait for that.
func (f *followedWorkload) watchOwned(ctx context.Context, v workloadVersion) {
	for failed := false; v.Unreadable == nil && !v.LeftOut; failed = true {
		limited, cancel := context.WithTimeout(ctx, liveReadTimeout)
		err := f.standalone.watchOwned(limited, v.Workload)
		if cancel(); err != nil || failed {
			f.standalone.post(ctx, func(context.Context) { f.refusal = refusalIn(err) })
		}
		if err == nil || !tick(ctx, time.After(retryInterval)) {
			return
		}
	}
}

func (f *followedWorkload) put(ctx context.Context, v workloadVersion) {
	if f.replay == nil {
		f.standalone.putWorkload(ctx, v.Workload, true)
	} else if f.replay.put(ctx, f.standalone.Recorder, v); atLeast(v.ResourceVersion, f.replay.until) {
		f.replay = nil
	}
}

func (f *followedWorkload) remove(ctx context.Context, v workloadVersion) {
	t := f.standalone.trackers[v.UID]
	f.standalone.removeWorkload(ctx, v.UID, f.replay == nil || t == nil || !f.replay.mayHaveEnded(t, f.standalone.clock.Now()))
	if f.replay != nil && f.replay.until == "" && atLeast(v.ResourceVersion, f.replay.written) {
		f.replay = nil
	}
}

// replace takes in a list, which says nothing of what came before it.
func (f *followedWorkload) replace(ctx context.Context, listed []workloadVersion) {
	r, first := f.standalone.Recorder, f.version == ""
	late := first || f.replay != nil
	if !first {
		f.replay = nil // the watch could not start that far back, or has broken since
		r.stateGap()
	}
	if t := f.tracker(); t != nil {
		if t.predatesWrite = false; !slices.ContainsFunc(listed, func(v workloadVersion) bool { return v.UID == t.Workload.UID }) {
			r.removeWorkload(ctx, t.Workload.UID, false)
		}
	}
	for _, v := range listed {
		if t := r.trackers[v.UID]; t == nil || t.Generation+1 != v.Generation {
			v.Writer = nil
		}
		if f.replay != nil {
			f.replay.begin(ctx, r, v)
		} else if t := r.trackerFor(ctx, v.Workload, false); t != nil {
			revisions := r.cluster.Revisions.Of(v.UID)
			if t.Observe(v.Workload, revisions, nil, r.nowFor(t)); late {
				t.Rollout.JoinLate(v.Workload, revisions, v.write.NotBefore)
			}
			r.judge(ctx, t)
		}
	}
}
