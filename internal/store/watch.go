package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	bolt "go.etcd.io/bbolt"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/journal"
)

const (
	// maxReplay is how many entries back a watch of more than one record can resume.
	maxReplay = 10_000
	// watchBuffer is how far a receiver may fall behind before it is cut off, to resume by itself.
	watchBuffer = 1024
)

type hub struct {
	// commits is held from a commit until it is published, so that a new watcher sees each change once.
	commits sync.RWMutex

	mu       sync.Mutex
	watchers map[*watcher]struct{}
	changed  chan struct{}
}

type watcher struct {
	filter Filter
	events chan watch.Event
}

// Changed implements [Store].
func (s *Bolt) Changed() <-chan struct{} {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if s.hub.changed == nil {
		s.hub.changed = make(chan struct{})
	}
	return s.hub.changed
}

// Watch implements [Store].
func (s *Bolt) Watch(ctx context.Context, filter Filter, since uint64) (<-chan watch.Event, error) {
	s.hub.commits.RLock()
	defer s.hub.commits.RUnlock()
	var missed []watch.Event
	err := s.view(func(tx *bolt.Tx) (err error) {
		missed, err = replay(tx, filter, since)
		return err
	})
	if err != nil {
		return nil, err
	}
	w := &watcher{filter: filter, events: make(chan watch.Event, len(missed)+watchBuffer)}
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

func (h *hub) drop(w *watcher) {
	if _, open := h.watchers[w]; open {
		delete(h.watchers, w)
		close(w.events)
	}
}

// replay sends each record that has changed since a version once, as it is now.
func replay(tx *bolt.Tx, filter Filter, since uint64) ([]watch.Event, error) {
	ids, err := changedSince(tx, filter, since)
	if err != nil {
		return nil, err
	}
	var records []*record
	for _, id := range ids {
		if r, err := findRecord(tx, id); err == nil && r.Version > since {
			records = append(records, r)
		} else if err != nil && !errors.Is(err, ErrNotFound) {
			return nil, err
		}
	}
	slices.SortFunc(records, func(a, b *record) int { return cmp.Compare(a.Version, b.Version) })

	var events []watch.Event
	for _, r := range records {
		if !filter.couldMatch(r.object()) {
			continue
		}
		object, err := withTimeline(tx, r)
		if err != nil {
			return nil, err
		}
		before, err := stateAt(tx, r, since)
		if err != nil {
			return nil, err
		}
		if kind := filter.eventFor(object, before); kind != "" {
			events = append(events, watch.Event{Type: kind, Object: object})
		}
	}
	return events, nil
}

func changedSince(tx *bolt.Tx, filter Filter, since uint64) ([]string, error) {
	latest := tx.Bucket(bucketJournal).Sequence()
	if since > latest {
		return nil, ErrExpired
	}
	if id, ok := filter.Exactly("metadata.name"); ok {
		return []string{id}, nil
	}
	if latest-since > maxReplay {
		return nil, ErrExpired
	}
	ids := map[string]bool{}
	for position := range positions(tx, since+1) {
		body, err := readBody(tx, position)
		if errors.Is(err, errPruned) {
			return nil, ErrExpired
		}
		var entry struct {
			Record string
			Pruned *journal.Pruning
		}
		if err := cmp.Or(err, json.Unmarshal(body, &entry)); err != nil {
			return nil, err
		} else if entry.Pruned != nil {
			return nil, ErrExpired // what it removed can no longer be named
		}
		ids[entry.Record] = true
	}
	return slices.Collect(maps.Keys(ids)), nil
}

// stateAt returns a record's state at a version, or none if it had not started.
func stateAt(tx *bolt.Tx, r *record, version uint64) (v1.State, error) {
	for _, position := range slices.Backward(r.timeline()) {
		if position > version {
			continue
		}
		entry, err := readEntry(tx, position)
		if err != nil {
			return "", err
		}
		if entry.Event.State != "" {
			return entry.Event.State, nil
		}
	}
	return "", nil
}

// couldMatch reports whether a record matches now, or did while it was open.
func (f Filter) couldMatch(r *v1.RolloutRecord) bool {
	return f.matches(r) || f.matchesIn(r, v1.StateProgressing) || f.matchesIn(r, v1.StateHeld)
}

// eventFor follows Kubernetes: a record that leaves a selection is Deleted from it.
func (f Filter) eventFor(r *v1.RolloutRecord, before v1.State) watch.EventType {
	switch did, does := before != "" && f.matchesIn(r, before), f.matches(r); {
	case did && does:
		return watch.Modified
	case does:
		return watch.Added
	case did:
		return watch.Deleted
	}
	return ""
}

func (s *Bolt) publish(changes map[string]*change) {
	s.hub.mu.Lock()
	defer s.hub.mu.Unlock()
	if s.hub.changed != nil {
		close(s.hub.changed)
		s.hub.changed = nil
	}
	if len(s.hub.watchers) == 0 {
		return
	}
	byVersion := func(a, b *change) int { return cmp.Compare(a.record.Version, b.record.Version) }
	for _, c := range slices.SortedFunc(maps.Values(changes), byVersion) {
		summary := c.record.object()
		whole := sync.OnceValues(func() (*v1.RolloutRecord, error) { return s.Get(summary.Name) })
		if c.pruned {
			whole = func() (*v1.RolloutRecord, error) { return summary, nil }
		}
		for w := range s.hub.watchers {
			kind := w.filter.eventFor(summary, c.before)
			if kind == "" {
				continue
			} else if c.pruned {
				kind = watch.Deleted
			}
			if object, err := whole(); err == nil && len(w.events) < cap(w.events) {
				w.events <- watch.Event{Type: kind, Object: object}
			} else {
				s.hub.drop(w)
			}
		}
	}
}
