package store

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strconv"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// maxScan bounds the records that one page reads, and with it the length of a transaction.
const maxScan = 5 * MaxPage

// Get returns a record with its timeline, or [ErrNotFound]. The id can also be an alias: the ID of a write that joined the rollout.
func (s *History) Get(id string) (*v1.RolloutRecord, error) { return get(s.view, id) }

func get(view func(func(kv.Tx) error) error, id string) (object *v1.RolloutRecord, err error) {
	err = view(func(tx kv.Tx) error {
		r, err := findRecord(tx, id)
		if err == nil {
			object, err = withTimeline(tx, r)
		}
		return err
	})
	return object, err
}

// Has reports whether an ID is taken. Unlike Get, it never waits behind other readers.
func (s *History) Has(id string) (found bool, err error) {
	err = s.priorityView(func(tx kv.Tx) error {
		found = tx.Bucket(bucketIDs).Get([]byte(id)) != nil
		return nil
	})
	return found, err
}

// List returns one page of records, newest first. The token is empty for the first page, and then the previous page's Continue.
// A limit outside 1 to [MaxPage] means MaxPage. A short page is not always the last.
func (s *History) List(filter Filter, limit int, token string) (*v1.RolloutRecordList, error) {
	if limit <= 0 || limit > MaxPage {
		limit = MaxPage
	}
	list := &v1.RolloutRecordList{Items: []v1.RolloutRecord{}}
	err := s.view(func(tx kv.Tx) error {
		at, err := parseToken(token, tx.Bucket(bucketJournal).Sequence())
		if err != nil {
			return err
		}
		list.ResourceVersion = strconv.FormatUint(at.version, 10)
		if token == "" {
			if list.Coverage, err = coverageOf(tx, filter); err != nil {
				return err
			}
		}
		if filter.Changes {
			return listChanged(tx, filter, at, limit, list)
		}
		records, next, err := match(tx, filter, at.next, limit)
		if err != nil {
			return err
		} else if next != 0 {
			list.Continue = continueToken{next: next, version: at.version}.token()
		}
		if !filter.Brief {
			prefetchTimelines(tx, records...)
		}
		list.Items = slices.Grow(list.Items, len(records))
		for _, r := range records {
			object := r.object()
			if !filter.Brief {
				if object.Status.Timeline, err = readTimeline(tx, r); err != nil {
					return err
				}
			}
			list.Items = append(list.Items, *object)
		}
		return nil
	})
	return list, err
}

// match returns a page of records from a position downwards, and the position that the next starts at, or zero.
func match(tx kv.Tx, filter Filter, from uint64, limit int) (records []*record, next uint64, err error) {
	scanned := 0
	for some := range batches(candidates(tx, filter, from), limit+1) {
		prefetchCandidates(tx, some)
		for _, c := range some {
			r, err := c.read(tx)
			if err != nil {
				return nil, 0, err
			}
			matches := filter.matches(r.object())
			if scanned++; (matches && len(records) == limit) || scanned > maxScan {
				return records, c.start, nil
			} else if matches {
				records = append(records, r)
			}
		}
	}
	return records, 0, nil
}

// candidate is a record that may match.
type candidate struct {
	start uint64
	// running, unless zero, is the entry that says what its pods ran at the time that was asked about.
	running uint64
}

func (c candidate) read(tx kv.Tx) (*record, error) {
	r, err := readRecord(tx, c.start)
	if err != nil || c.running == 0 {
		return r, err
	}
	entry, err := readEntry(tx, c.running)
	if err == nil {
		r.run(c.running, &entry.Event)
	}
	return r, err
}

// candidates yields the records that may match, from a position downwards, using the most selective index.
func candidates(tx kv.Tx, filter Filter, from uint64) iter.Seq[candidate] {
	switch {
	case !filter.RunningAt.IsZero():
		return slices.Values(runningAt(tx, filter, from))
	case filter.Current || filter.IDPrefix != "":
		return slices.Values(byIDs(tx, filter, from))
	}
	if id, ok := filter.Exactly("metadata.name"); ok {
		return func(yield func(candidate) bool) {
			if start := tx.Bucket(bucketIDs).Get([]byte(id)); start != nil && positionOf(start) <= from {
				yield(candidate{start: positionOf(start)})
			}
		}
	}
	if prefix, indexed := commitPrefix(filter); indexed {
		return byCommit(tx, filter, prefix, from)
	}
	return byName(tx, filter, from)
}

// byName yields the records of the filter's workload, or else of its namespace, or else all.
func byName(tx kv.Tx, filter Filter, from uint64) iter.Seq[candidate] {
	bucket, names := bucketRecords, []string(nil)
	if name, ok := filter.Exactly(v1.FieldWorkloadName); ok && filter.Namespace != "" {
		bucket, names = bucketByWorkload, []string{filter.Namespace, name}
	} else if filter.Namespace != "" {
		bucket, names = bucketByNamespace, []string{filter.Namespace}
	}
	// Rollouts from an outage are recorded late, so start times are not sorted and the scan cannot stop at the first old one.
	within := kv.Range{Prefix: prefix(names...), From: key(from, names...), Down: true, ValueFrom: key(moment(filter.Since))}
	if !filter.Until.IsZero() {
		within.ValueBelow = key(moment(filter.Until) + 1)
	}
	return func(yield func(candidate) bool) {
		for k := range tx.Bucket(bucket).Scan(within) {
			if !yield(candidate{start: positionOf(k)}) {
				return
			}
		}
	}
}

// runningAt goes through the spans that end after the moment, namespace by namespace.
func runningAt(tx kv.Tx, filter Filter, from uint64) []candidate {
	var found []candidate
	after, spans := moment(filter.RunningAt)+1, tx.Bucket(bucketRunning)
	namespaces := []string{filter.Namespace}
	if filter.Namespace == "" {
		namespaces = namespacesIn(spans)
	}
	for _, namespace := range namespaces {
		for k, value := range spans.Scan(kv.Range{Prefix: prefix(namespace), From: key(after, namespace), ValueBelow: key(after)}) {
			if positionOf(value) <= from {
				found = append(found, candidate{start: positionOf(value), running: positionOf(k)})
			}
		}
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.start, a.start), cmp.Compare(b.running, a.running))
	})
	// A clock that was set back can make two spans of one rollout overlap.
	return slices.CompactFunc(found, func(a, b candidate) bool { return a.start == b.start })
}

// namespacesIn lists the namespaces in an index, and reads only the first key of each.
func namespacesIn(bucket kv.Bucket) (namespaces []string) {
	for k, _ := first(bucket, kv.Range{}); k != nil; {
		name, _, _ := bytes.Cut(k, []byte{0})
		namespaces = append(namespaces, string(name))
		k, _ = first(bucket, kv.Range{From: slices.Concat(name, []byte{1})})
	}
	return namespaces
}

func findRecord(tx kv.Tx, id string) (*record, error) {
	start := tx.Bucket(bucketIDs).Get([]byte(id))
	if start == nil {
		return nil, ErrNotFound
	}
	return readRecord(tx, positionOf(start))
}

func readRecord(tx kv.Tx, start uint64) (*record, error) {
	r, _, err := readWithFirst(tx, start)
	return r, err
}

// readWithFirst also returns the record's first entry. That is its largest, and worth not decoding twice.
func readWithFirst(tx kv.Tx, start uint64) (*record, *Entry, error) {
	first, err := readEntry(tx, start)
	if err != nil {
		return nil, nil, err
	}
	value := tx.Bucket(bucketRecords).Get(key(start))
	if first.Spec == nil || len(value) < 8 {
		return nil, nil, fmt.Errorf("%w: no record starts at position %d", ErrDamaged, start)
	}
	r := &record{ID: first.Record, Namespace: first.Namespace, Spec: *first.Spec}
	if isListed(value[8:]) {
		err = r.replayListed(tx, start, first, value[8:])
	} else {
		err = unpackJSON(value[8:], r)
	}
	if err == nil && (len(r.Major) == 0 || r.start() != start) {
		err = errors.New("it is out of place")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%w: the record of rollout %s cannot be read: %w", ErrDamaged, r.ID, err)
	}
	return r, first, nil
}

func withTimeline(tx kv.Tx, r *record) (object *v1.RolloutRecord, err error) {
	prefetchTimelines(tx, r)
	object = r.object()
	object.Status.Timeline, err = readTimeline(tx, r)
	return object, err
}

func readTimeline(tx kv.Tx, r *record) ([]v1.Event, error) {
	positions := r.timeline()
	events := make([]v1.Event, len(positions))
	for i, position := range positions {
		entry, err := readEntry(tx, position)
		if err != nil {
			return nil, err
		}
		events[i] = entry.Event
	}
	return events, nil
}

// continueToken says where a list continues. Every page carries the first page's resource version, so a watch from it misses nothing.
type continueToken struct{ next, version uint64 }

func (b continueToken) token() string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(key(b.next), b.version))
}

func parseToken(token string, version uint64) (continueToken, error) {
	if token == "" {
		return continueToken{next: math.MaxUint64, version: version}, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) != 16 {
		return continueToken{}, ErrBadToken
	}
	return continueToken{next: positionOf(raw[:8]), version: positionOf(raw)}, nil
}
