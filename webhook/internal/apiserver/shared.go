package apiserver

import (
	"bytes"
	"context"
	"io"
	"slices"
	"strconv"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// sharedWatches is a Source in which all clients that watch the same record share one
// watch of the recorder, and one encoding of each version.
type sharedWatches struct {
	protocol.Source
	mu           sync.Mutex
	broadcasters map[broadcasterKey]*broadcaster
}

type broadcasterKey struct{ namespace, selector string }

// broadcaster fans one watch of the recorder out to many clients.
// It keeps only the latest version of the record, which includes all that earlier versions said.
type broadcaster struct {
	open    func() error
	stop    context.CancelFunc
	readers int

	mu      sync.Mutex
	latest  *encoded
	deleted bool
	ended   bool
	changed chan struct{}
}

// ofOneRecord reports whether a watch can be shared: it selects one record by
// name, and no change can make that record stop matching.
func ofOneRecord(options metav1.ListOptions) bool {
	selector, err := fields.ParseSelector(options.FieldSelector)
	// k8s.io/apiserver sets SendInitialEvents on a watch with no resource version.
	// That is still a plain watch, unless the client asked for bookmarks.
	plain := options.SendInitialEvents == nil || (*options.SendInitialEvents && !options.AllowWatchBookmarks && options.ResourceVersion == "")
	if err != nil || options.LabelSelector != "" || !plain {
		return false
	}
	_, named := selector.RequiresExactMatch("metadata.name")
	return named && !slices.ContainsFunc(selector.Requirements(), func(term fields.Requirement) bool {
		return term.Field != "metadata.name" && term.Field != v1.FieldNamespaceUID
	})
}

func (s *sharedWatches) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	seen, err := strconv.ParseUint("0"+options.ResourceVersion, 10, 64)
	if err != nil || !ofOneRecord(options) {
		return s.Source.Watch(ctx, namespace, options)
	}
	key := broadcasterKey{namespace, options.FieldSelector}
	f := s.join(ctx, key)
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() { s.leave(key, f) })
	if err := f.open(); err != nil {
		cancel()
		return nil, err
	}
	events := make(chan watch.Event)
	w := watch.NewProxyWatcher(events)
	go func() {
		defer cancel()
		defer close(events)
		f.send(ctx, w.StopChan(), events, seen)
	}()
	return w, nil
}

func (s *sharedWatches) join(ctx context.Context, key broadcasterKey) *broadcaster {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.broadcasters[key]
	if f == nil || f.hasEnded() {
		ctx, stop := context.WithCancel(context.WithoutCancel(ctx))
		f = &broadcaster{stop: stop, changed: make(chan struct{})}
		f.open = sync.OnceValue(func() error {
			upstream, err := s.Source.Watch(ctx, key.namespace, metav1.ListOptions{FieldSelector: key.selector})
			if err != nil {
				f.update(func() { f.ended = true })
			} else {
				go f.receive(upstream)
			}
			return err
		})
		s.broadcasters[key] = f
	}
	f.readers++
	return f
}

func (s *sharedWatches) leave(key broadcasterKey, f *broadcaster) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if f.readers--; f.readers == 0 {
		if f.stop(); s.broadcasters[key] == f {
			delete(s.broadcasters, key)
		}
	}
}

func (f *broadcaster) hasEnded() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ended
}

func (f *broadcaster) update(change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	close(f.changed)
	f.changed = make(chan struct{})
}

func (f *broadcaster) receive(upstream watch.Interface) {
	defer f.update(func() { f.ended = true })
	defer upstream.Stop()
	for event := range upstream.ResultChan() {
		record, ok := event.Object.(*v1.RolloutRecord)
		if !ok {
			return
		}
		version, _ := strconv.ParseUint(record.ResourceVersion, 10, 64) // the recorder made it
		f.update(func() {
			f.latest, f.deleted = &encoded{RolloutRecord: record, version: version}, event.Type == watch.Deleted
		})
	}
}

func (f *broadcaster) send(ctx context.Context, stopped <-chan struct{}, events chan<- watch.Event, seen uint64) {
	for {
		f.mu.Lock()
		latest, deleted, ended, changed := f.latest, f.deleted, f.ended, f.changed
		f.mu.Unlock()
		to, event := events, watch.Event{Type: watch.Modified, Object: latest}
		switch news := latest != nil && latest.version > seen; {
		case !news && ended:
			return
		case !news:
			to = nil
		case deleted:
			event.Type = watch.Deleted
		case seen == 0:
			event.Type = watch.Added
		}
		select {
		case to <- event:
			seen = latest.version
		case <-changed:
		case <-stopped:
			return
		case <-ctx.Done():
			return
		}
	}
}

// encoded is a [runtime.CacheableObject].
type encoded struct {
	*v1.RolloutRecord
	version uint64
	forms   sync.Map
}

func (e *encoded) GetObject() runtime.Object { return e.DeepCopy() }

func (e *encoded) CacheEncode(form runtime.Identifier, encode func(runtime.Object, io.Writer) error, w io.Writer) error {
	once, _ := e.forms.LoadOrStore(form, sync.OnceValues(func() ([]byte, error) {
		var out bytes.Buffer
		err := encode(e.GetObject(), &out)
		return out.Bytes(), err
	}))
	text, err := once.(func() ([]byte, error))()
	if err == nil {
		_, err = w.Write(text)
	}
	return err
}
