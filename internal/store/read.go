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

	bolt "go.etcd.io/bbolt"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// maxScan bounds the records that one page reads, and with it the length of a transaction.
const maxScan = 5 * MaxPage

// Get implements [Store].
func (s *Bolt) Get(id string) (object *v1.RolloutRecord, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		r, err := findRecord(tx, id)
		if err == nil {
			object, err = withTimeline(tx, r)
		}
		return err
	})
	return object, err
}

// List implements [Store].
func (s *Bolt) List(filter Filter, limit int, token string) (*v1.RolloutRecordList, error) {
	if limit <= 0 || limit > MaxPage {
		limit = MaxPage
	}
	list := &v1.RolloutRecordList{Items: []v1.RolloutRecord{}}
	err := s.view(func(tx *bolt.Tx) error {
		at, err := parseToken(token, tx.Bucket(bucketJournal).Sequence())
		if err != nil {
			return err
		}
		list.ResourceVersion = strconv.FormatUint(at.version, 10)
		if token == "" {
			if list.Coverage, err = s.coverage(tx, filter); err != nil {
				return err
			}
		}
		scanned := 0
		for c := range candidates(tx, filter, at.next) {
			r, err := c.read(tx)
			if err != nil {
				return err
			}
			object := r.object()
			matches := filter.matches(object)
			if scanned++; (matches && len(list.Items) == limit) || scanned > maxScan {
				list.Continue = bookmark{next: c.start, version: at.version}.token()
				return nil
			}
			if matches && !filter.Brief {
				if object, err = withTimeline(tx, r); err != nil {
					return err
				}
			}
			if matches {
				list.Items = append(list.Items, *object)
			}
		}
		return nil
	})
	return list, err
}

// candidate is a record that may match.
type candidate struct {
	start uint64
	// running, unless zero, is the entry that says what its pods ran at the time that was asked about.
	running uint64
}

func (c candidate) read(tx *bolt.Tx) (*record, error) {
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

// candidates go from a position downwards, by the narrowest index.
func candidates(tx *bolt.Tx, filter Filter, from uint64) iter.Seq[candidate] {
	if !filter.RunningAt.IsZero() {
		return slices.Values(runningAt(tx, filter, from))
	}
	if id, ok := filter.Exactly("metadata.name"); ok {
		return func(yield func(candidate) bool) {
			if start := tx.Bucket(bucketIDs).Get([]byte(id)); start != nil && positionOf(start) <= from {
				yield(candidate{start: positionOf(start)})
			}
		}
	}
	bucket, names := bucketRecords, []string(nil)
	if name, ok := filter.Exactly(v1.FieldWorkloadName); ok && filter.Namespace != "" {
		bucket, names = bucketByWorkload, []string{filter.Namespace, name}
	} else if filter.Namespace != "" {
		bucket, names = bucketByNamespace, []string{filter.Namespace}
	}
	return func(yield func(candidate) bool) {
		cursor, first, within := tx.Bucket(bucket).Cursor(), key(from, names...), prefix(names...)
		k, value := cursor.Seek(first)
		if k == nil {
			k, value = cursor.Last()
		} else if !bytes.Equal(k, first) {
			k, value = cursor.Prev()
		}
		// Rollouts from an outage are recorded late, so no start ends the search.
		for ; k != nil && bytes.HasPrefix(k, within); k, value = cursor.Prev() {
			if filter.spans(timeIn(value)) && !yield(candidate{start: positionOf(k)}) {
				return
			}
		}
	}
}

// runningAt goes through the spans that end after the moment, namespace by namespace.
func runningAt(tx *bolt.Tx, filter Filter, from uint64) []candidate {
	var found []candidate
	at, cursor := moment(filter.RunningAt), tx.Bucket(bucketRunning).Cursor()
	for k, _ := cursor.Seek([]byte(filter.Namespace)); k != nil; {
		name, _, _ := bytes.Cut(k, []byte{0})
		namespace := cmp.Or(filter.Namespace, string(name))
		within := prefix(namespace)
		var value []byte
		for k, value = cursor.Seek(key(at+1, namespace)); bytes.HasPrefix(k, within); k, value = cursor.Next() {
			if binary.BigEndian.Uint64(value) <= at && positionOf(value) <= from {
				found = append(found, candidate{start: positionOf(value), running: positionOf(k)})
			}
		}
		if filter.Namespace != "" {
			break
		}
	}
	slices.SortFunc(found, func(a, b candidate) int {
		return cmp.Or(cmp.Compare(b.start, a.start), cmp.Compare(b.running, a.running))
	})
	// A clock that was set back can make two spans of one rollout overlap.
	return slices.CompactFunc(found, func(a, b candidate) bool { return a.start == b.start })
}

func findRecord(tx *bolt.Tx, id string) (*record, error) {
	start := tx.Bucket(bucketIDs).Get([]byte(id))
	if start == nil {
		return nil, ErrNotFound
	}
	return readRecord(tx, positionOf(start))
}

func readRecord(tx *bolt.Tx, start uint64) (*record, error) {
	first, err := readEntry(tx, start)
	if err != nil {
		return nil, err
	}
	value := tx.Bucket(bucketRecords).Get(key(start))
	if first.Spec == nil || len(value) < 8 {
		return nil, fmt.Errorf("%w: no record starts at position %d", ErrDamaged, start)
	}
	r := &record{ID: first.Record, Namespace: first.Namespace, Spec: *first.Spec}
	if err = unpackJSON(value[8:], r); err == nil && (len(r.Major) == 0 || r.start() != start) {
		err = errors.New("it is out of place")
	}
	if err != nil {
		return nil, fmt.Errorf("%w: the record of rollout %s cannot be read: %w", ErrDamaged, r.ID, err)
	}
	return r, nil
}

func withTimeline(tx *bolt.Tx, r *record) (*v1.RolloutRecord, error) {
	object := r.object()
	for _, position := range r.timeline() {
		entry, err := readEntry(tx, position)
		if err != nil {
			return nil, err
		}
		object.Status.Timeline = append(object.Status.Timeline, entry.Event)
	}
	return object, nil
}

// bookmark is where a list goes on. Every page carries the first one's version, so a watch from it misses nothing.
type bookmark struct{ next, version uint64 }

func (b bookmark) token() string {
	return base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(key(b.next), b.version))
}

func parseToken(token string, version uint64) (bookmark, error) {
	if token == "" {
		return bookmark{next: math.MaxUint64, version: version}, nil
	}
	raw, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || len(raw) != 16 {
		return bookmark{}, ErrBadToken
	}
	return bookmark{next: positionOf(raw[:8]), version: positionOf(raw)}, nil
}
