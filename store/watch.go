package store

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// watchBuffer is how many events a receiver may fall behind before its channel is closed. The receiver can then start a new watch.
const watchBuffer = 1024

type hub struct {
	// commits is held from a commit until it is published, so that a new watcher sees each change once.
	commits sync.RWMutex

	mu       sync.Mutex
	watchers map[*watcher]struct{}
	changed  chan struct{}
	// version is the journal position at which the changed channel was last closed.
	version uint64
}

type watcher struct {
	filter Filter
	events chan watch.Event
	// seen is the journal position up to which this watcher has been sent events.
	seen uint64
}

// Changed returns a channel that is closed at the next commit.
func (s *History) Changed() <-chan struct{} {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if s.hub.changed == nil {
		s.hub.changed = make(chan struct{})
	}
	return s.hub.changed
}

// Watch sends each matching record that has changed after the resource version since, and then every further change.
// The channel closes when the context ends, or if the receiver falls behind. The error is [ErrExpired] if the watch cannot resume from since.
func (s *History) Watch(ctx context.Context, filter Filter, since uint64) (<-chan watch.Event, error) {
	var missed []watch.Event
	seen := since
	catchUp := func(tx kv.Tx) error {
		events, err := replay(tx, filter, seen)
		missed, seen = append(missed, events...), tx.Bucket(bucketJournal).Sequence()
		return err
	}
	// The long replay runs without the lock, so it blocks no commit. Only what was committed meanwhile is replayed under the lock.
	if err := s.view(catchUp); err != nil {
		return nil, err
	}
	s.hub.commits.RLock()
	defer s.hub.commits.RUnlock()
	if s.hub.isPast(seen) {
		if err := s.priorityView(catchUp); err != nil {
			return nil, err
		}
	}
	w := &watcher{filter: filter, events: make(chan watch.Event, len(missed)+watchBuffer), seen: seen}
	for _, event := range missed {
		w.events <- event
	}

	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if s.hub.watchers == nil {
		s.hub.watchers = map[*watcher]struct{}{}
	}
	s.hub.watchers[w] = struct{}{}
	context.AfterFunc(ctx, func() {
		s.hub.mu.Lock()
		defer s.hub.mu.Unlock()
		s.hub.drop(w)
	})
	return w.events, nil
}

// isPast reports whether a commit later than version has been published.
func (h *hub) isPast(version uint64) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.version > version
}

func (h *hub) drop(w *watcher) {
	if _, open := h.watchers[w]; open {
		delete(h.watchers, w)
		close(w.events)
	}
}

func (h *hub) dropAll() {
	h.mu.Lock()
	defer h.mu.Unlock()
	for w := range h.watchers {
		h.drop(w)
	}
}

// send delivers an event, or drops the watcher if its buffer is full.
func (h *hub) send(w *watcher, event watch.Event) {
	if _, open := h.watchers[w]; open && len(w.events) < cap(w.events) {
		w.events <- event
	} else {
		h.drop(w)
	}
}

func (h *hub) wake(version uint64) {
	if h.version = version; h.changed != nil {
		close(h.changed)
		h.changed = nil
	}
}

// publish sends this process's own commit to watchers. A watcher that has not yet received an earlier commit is left to catchUp.
func (s *History) publish(changes map[string]*change, from, to uint64) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	s.hub.wake(to)
	var current []*watcher
	for w := range s.hub.watchers {
		if w.seen == from {
			w.seen, current = to, append(current, w)
		}
	}
	if len(current) == 0 {
		return
	}
	byVersion := func(a, b *change) int { return cmp.Compare(a.record.Version, b.record.Version) }
	for _, c := range slices.SortedFunc(maps.Values(changes), byVersion) {
		summary := c.record.object()
		whole := sync.OnceValues(func() (*v1.RolloutRecord, error) { return get(s.priorityView, summary.Name) })
		if c.pruned {
			whole = func() (*v1.RolloutRecord, error) { return summary, nil }
		}
		for _, w := range current {
			kind := w.filter.eventFor(summary, c.before)
			if kind == "" {
				continue
			} else if c.pruned {
				kind = watch.Deleted
			}
			if object, err := whole(); err == nil {
				s.hub.send(w, watch.Event{Type: kind, Object: object})
			} else {
				s.hub.drop(w)
			}
		}
	}
}

// catchUp sends watchers the commits that were not published: another process's, or one whose reply was lost.
// It must not run concurrently with itself.
func (s *History) catchUp() error {
	s.hub.commits.RLock()
	defer s.hub.commits.RUnlock()
	s.hub.mu.Lock()
	watchers := slices.Collect(maps.Keys(s.hub.watchers))
	s.hub.mu.Unlock()

	var version uint64
	var missed map[*watcher][]watch.Event
	err := s.priorityView(func(tx kv.Tx) (err error) {
		version = tx.Bucket(bucketJournal).Sequence()
		watchers = slices.DeleteFunc(watchers, func(w *watcher) bool { return w.seen == version })
		missed, err = replayEach(tx, watchers)
		return err
	})
	expired := errors.Is(err, ErrExpired)
	if err != nil && !expired {
		return err
	}
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if version != s.hub.version {
		s.hub.wake(version)
	}
	for _, w := range watchers {
		if w.seen = version; expired {
			s.hub.drop(w) // the receiver has to watch or list again
		}
		for _, event := range missed[w] {
			s.hub.send(w, event)
		}
	}
	return nil
}
