package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"iter"
	"math"
	"strconv"

	bolt "go.etcd.io/bbolt"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// maxScan bounds the records that one page looks at, and with it the length of a transaction.
const maxScan = 20 * MaxPage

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
		scanned := 0
		for start := range candidates(tx, filter, at.next) {
			r, err := readRecord(tx, start)
			if err != nil {
				return err
			}
			matches := filter.matches(r.object())
			if scanned++; (matches && len(list.Items) == limit) || scanned > maxScan {
				list.Continue = bookmark{next: start, version: at.version}.token()
				return nil
			}
			if matches {
				object, err := withTimeline(tx, r)
				if err != nil {
					return err
				}
				list.Items = append(list.Items, *object)
			}
		}
		return nil
	})
	return list, err
}

// candidates yields the starts of records that may match, from a position downwards, by the narrowest index.
func candidates(tx *bolt.Tx, filter Filter, from uint64) func(yield func(uint64) bool) {
	if id, ok := filter.Exactly("metadata.name"); ok {
		return func(yield func(uint64) bool) {
			if start := tx.Bucket(bucketIDs).Get([]byte(id)); start != nil && positionOf(start) <= from {
				yield(positionOf(start))
			}
		}
	}
	bucket, names := bucketRecords, []string(nil)
	if name, ok := filter.Exactly(v1.FieldWorkloadName); ok && filter.Namespace != "" {
		bucket, names = bucketByWorkload, []string{filter.Namespace, name}
	} else if filter.Namespace != "" {
		bucket, names = bucketByNamespace, []string{filter.Namespace}
	}
	return func(yield func(uint64) bool) {
		cursor, first, within := tx.Bucket(bucket).Cursor(), key(from, names...), prefix(names...)
		k, _ := cursor.Seek(first)
		if k == nil {
			k, _ = cursor.Last()
		} else if !bytes.Equal(k, first) {
			k, _ = cursor.Prev()
		}
		for k != nil && bytes.HasPrefix(k, within) && yield(positionOf(k)) {
			k, _ = cursor.Prev()
		}
	}
}

func findRecord(tx *bolt.Tx, id string) (*record, error) {
	start := tx.Bucket(bucketIDs).Get([]byte(id))
	if start == nil {
		return nil, ErrNotFound
	}
	return readRecord(tx, positionOf(start))
}

func readRecord(tx *bolt.Tx, start uint64) (*record, error) {
	var r record
	if err := json.Unmarshal(tx.Bucket(bucketRecords).Get(key(start)), &r); err != nil {
		return nil, fmt.Errorf("record %d is damaged: %w", start, err)
	}
	return &r, nil
}

// readEntry reads from the journal or the tallies, which share their positions.
func readEntry(tx *bolt.Tx, position uint64) (*Entry, error) {
	body := tx.Bucket(bucketJournal).Get(key(position))
	if body = body[min(len(body), sha256.Size):]; len(body) == 0 {
		body = tx.Bucket(bucketTallies).Get(key(position))
	}
	var entry Entry
	if err := json.Unmarshal(body, &entry); err != nil {
		return nil, fmt.Errorf("journal entry %d is damaged: %w", position, err)
	}
	return &entry, nil
}

// positions yields those of the journal and of the tallies, in order, from one upwards.
func positions(tx *bolt.Tx, from uint64) iter.Seq[uint64] {
	return func(yield func(uint64) bool) {
		cursors := [2]*bolt.Cursor{tx.Bucket(bucketJournal).Cursor(), tx.Bucket(bucketTallies).Cursor()}
		var keys [2][]byte
		for i, cursor := range cursors {
			keys[i], _ = cursor.Seek(key(from))
		}
		for keys[0] != nil || keys[1] != nil {
			i := 0
			if keys[0] == nil || (keys[1] != nil && bytes.Compare(keys[1], keys[0]) < 0) {
				i = 1
			}
			if !yield(positionOf(keys[i])) {
				return
			}
			keys[i], _ = cursors[i].Next()
		}
	}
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
