package store

import (
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// maxReplay is how many entries back a watch of more than one record can resume.
const maxReplay = 10_000

// replay sends each record that has changed since a version once, as it is now.
func replay(tx kv.Tx, filter Filter, since uint64) ([]watch.Event, error) {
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

func changedSince(tx kv.Tx, filter Filter, since uint64) ([]string, error) {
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
			return nil, ErrExpired // the IDs of the pruned records are gone, so no Deleted events can be sent
		}
		ids[entry.Record] = true
	}
	return slices.Collect(maps.Keys(ids)), nil
}

// stateAt returns a record's state at a version, or none if it had not started.
func stateAt(tx kv.Tx, r *record, version uint64) (v1.State, error) {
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

// replayEach returns the events that each watcher has missed. It skips watchers of one record that has not changed, which is the common case.
func replayEach(tx kv.Tx, watchers []*watcher) (map[*watcher][]watch.Event, error) {
	if len(watchers) == 0 {
		return nil, nil
	}
	changed, err := changedSince(tx, Filter{}, slices.MinFunc(watchers, func(a, b *watcher) int { return cmp.Compare(a.seen, b.seen) }).seen)
	if err != nil {
		return nil, err
	}
	missed := map[*watcher][]watch.Event{}
	for _, w := range watchers {
		if id, one := w.filter.Exactly("metadata.name"); one && !slices.Contains(changed, id) {
			continue
		}
		if missed[w], err = replay(tx, w.filter, w.seen); err != nil {
			return nil, err
		}
	}
	return missed, nil
}
