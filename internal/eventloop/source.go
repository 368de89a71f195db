package eventloop

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"

	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// reconnect is a much shorter back-off than an informer's: while a watch is down, verdicts wait and evidence is lost.
var reconnect = wait.Backoff{Duration: 200 * time.Millisecond, Cap: 3 * time.Second, Steps: 5, Factor: 2, Jitter: 0.5}

// pageSize bounds how many whole objects are in memory at once.
const pageSize = 200

type object interface {
	runtime.Object
	metav1.Object
}

// source describes how one resource is delivered to the loop. Unlike an informer it caches no objects.
// It also keeps lists apart from watch events, since events may have been missed before a list.
type source[O object, T any] struct {
	name   string
	fields string
	reduce func(O) (T, error)
	// custom is set for a custom resource, which may come and go, and whose faults must hold up nothing else.
	// unread is called on the loop if its first list fails or is slow.
	custom schema.GroupVersionResource
	unread func()

	// complete, if set, fills in the parts of a value that need another API request.
	// It runs before the value goes to the loop, except for a deletion.
	complete func(context.Context, T)
	// await, if set, holds a watch event back until the loop is ready for it.
	await func(ctx context.Context, value T, deleted bool)

	// These run on the loop, unless offLoop is set.
	offLoop     bool
	put, remove func(context.Context, T)
	replace     func(context.Context, []T)
	// reached, if set, is called with the resource version after each put, remove, replace or bookmark.
	reached func(version string)
}

// follow runs a source in the background. It marks listed done once the source's first list has been posted to the loop.
func follow[O object, T any, L runtime.Object](ctx context.Context, r *Recorder, listed *sync.WaitGroup, from listwatch.Source[L], example O, f source[O, T]) {
	listed.Add(1)
	s := &reflectorStore[O, T]{source: f, recorder: r, listed: sync.OnceFunc(listed.Done), watched: r.healthState.newWatch(f.custom.Empty())}
	lw := listwatch.Selected(from, f.fields)
	list := lw.ListWithContextFunc
	if !f.custom.Empty() {
		list = s.listOnceServed(ctx, list)
	}
	lw.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		// A list from a lagging cache could be older than what is already recorded.
		options.ResourceVersion, options.ResourceVersionMatch = "", ""
		page, err := list(ctx, options)
		if err != nil {
			r.readFailed(ctx, s, &live.Error{Verb: "list", Resource: f.name, Err: err})
			return nil, err
		}
		return s.reducePage(page)
	}
	open := lw.WatchFuncWithContext
	lw.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		w, err := open(ctx, options)
		if err != nil {
			// Not every API server can send a list as a watch, and the reflector then asks for a plain one.
			if s.watched.set(false); (options.SendInitialEvents == nil || protocol.Transient(err)) && !s.isAbsent(err) {
				r.readFailed(ctx, s, &live.Error{Verb: "watch", Resource: f.name, Err: err})
			}
			return nil, err
		}
		r.readSucceeded(s)
		s.watched.set(options.SendInitialEvents == nil)
		return newOpenWatch(w, s.watched), nil
	}
	s.finish = func(value T) {
		if f.complete != nil {
			f.complete(ctx, value)
		}
	}
	s.holdBack = func(value T, deleted bool) {
		if f.await != nil {
			f.await(ctx, value, deleted)
		}
	}
	s.post = func(version string, work func(context.Context)) {
		if f.offLoop {
			work(ctx)
			return
		}
		r.post(ctx, func(ctx context.Context) {
			work(ctx)
			if f.reached != nil {
				f.reached(version)
			}
		})
	}
	backoff := reconnect
	reflector := cache.NewReflectorWithOptions(lw, example, s, cache.ReflectorOptions{Name: f.name, TypeDescription: f.name, Backoff: &backoff})
	reflector.WatchListPageSize = pageSize
	go func() {
		defer s.listed()
		reflector.RunWithContext(ctx)
	}()
}

// reflectorStore adapts a source to [cache.ReflectorStore].
type reflectorStore[O object, T any] struct {
	source[O, T]
	recorder *Recorder
	post     func(version string, work func(context.Context))
	finish   func(T)
	holdBack func(value T, deleted bool)
	listed   func()
	watched  *watched
}

var (
	_ cache.TransformingStore      = &reflectorStore[object, any]{}
	_ cache.ReflectorBookmarkStore = &reflectorStore[object, any]{}
)

func (s *reflectorStore[O, T]) Add(item any) error    { return s.send(item.(O), false) }
func (s *reflectorStore[O, T]) Update(item any) error { return s.send(item.(O), false) }
func (s *reflectorStore[O, T]) Delete(item any) error { return s.send(item.(O), true) }
func (s *reflectorStore[O, T]) Resync() error         { return nil }

// Bookmark keeps the version of an idle watch recent enough for another watch to start from.
func (s *reflectorStore[O, T]) Bookmark(version string) error {
	s.post(version, func(context.Context) {})
	return nil
}

func (s *reflectorStore[O, T]) send(item O, deleted bool) error {
	value, err := s.reduce(item)
	if err != nil {
		return err
	}
	handle := s.remove
	if !deleted {
		handle = s.put
		s.finish(value)
	}
	s.holdBack(value, deleted)
	s.post(item.GetResourceVersion(), func(ctx context.Context) { handle(ctx, value) })
	return nil
}

// item is all that is kept of a listed object until the list is whole. The objects themselves would take ten times the memory.
type item[T any] struct {
	namespace, name string
	value           T
	err             error
}

// The reflector takes only objects, of which it needs only the name.

func (i *item[T]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: i.namespace, Name: i.name}
}
func (i *item[T]) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }
func (i *item[T]) DeepCopyObject() runtime.Object   { return new(*i) }

func (s *reflectorStore[O, T]) itemOf(object O) *item[T] {
	i := &item[T]{namespace: object.GetNamespace(), name: object.GetName()}
	i.value, i.err = s.reduce(object)
	return i
}

// Transformer reduces the objects of a streaming list, which the API server sends as a watch.
func (s *reflectorStore[O, T]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) { return s.itemOf(object.(O)), nil }
}

func (s *reflectorStore[O, T]) reducePage(page runtime.Object) (runtime.Object, error) {
	at := page.(metav1.ListInterface)
	reduced := &internalversion.List{ListMeta: metav1.ListMeta{ResourceVersion: at.GetResourceVersion(), Continue: at.GetContinue()}}
	return reduced, meta.EachListItem(page, func(object runtime.Object) error {
		reduced.Items = append(reduced.Items, s.itemOf(object.(O)))
		return nil
	})
}

func (s *reflectorStore[O, T]) Replace(items []any, version string) error {
	values := make([]T, 0, len(items))
	for _, listed := range items {
		// One unreadable object must not stop the record of all others.
		if i := listed.(*item[T]); i.err != nil {
			s.recorder.log.Error(i.err, "Skipping an object", "resource", s.name, "namespace", i.namespace, "name", i.name)
		} else {
			s.finish(i.value)
			values = append(values, i.value)
		}
	}
	s.post(version, func(ctx context.Context) { s.replace(ctx, values) })
	s.listed()
	s.watched.set(true)
	return nil
}
