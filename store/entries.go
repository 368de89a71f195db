package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"

	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

var errPruned = errors.New("it has no body")

// journalValue is a value of the journal's bucket.
type journalValue struct {
	chain uint64
	// hash is the entry's link or, once its body has been pruned, its digest.
	hash   journal.Hash
	packed []byte
}

func parseJournalValue(value []byte) (s journalValue, err error) {
	chain, n := binary.Uvarint(value)
	if n <= 0 || len(value) < n+len(s.hash) {
		return s, errors.New("it is missing or too short")
	}
	return journalValue{chain: chain, hash: journal.Hash(value[n:]), packed: value[n+len(s.hash):]}, nil
}

func (s journalValue) body() ([]byte, error) {
	if len(s.packed) == 0 {
		return nil, errPruned
	}
	return unpack(s.packed)
}

// digest is the same before and after pruning.
func (s journalValue) digest() (journal.Hash, error) {
	if len(s.packed) == 0 {
		return s.hash, nil
	}
	body, err := s.body()
	return journal.Digest(body), err
}

func (w *writer) putJournalValue(position, chain uint64, hash journal.Hash, body []byte) error {
	value := append(binary.AppendUvarint(nil, chain), hash[:]...)
	if body != nil {
		value = w.pack(value, body)
	}
	return w.tx.Bucket(bucketJournal).Put(key(position), value)
}

// readBody returns the entry at a position, from the journal or from an event series. The two share one sequence of positions.
func readBody(tx kv.Tx, position uint64) (body []byte, err error) {
	if value := tx.Bucket(bucketJournal).Get(key(position)); value == nil {
		body, err = unpack(tx.Bucket(bucketSeries).Get(key(position)))
	} else if s, bad := parseJournalValue(value); bad != nil {
		err = bad
	} else {
		body, err = s.body()
	}
	return body, entryError(position, err)
}

// readEntry decodes the entry at a position. For a note, it returns an Entry whose Record is empty.
func readEntry(tx kv.Tx, position uint64) (*Entry, error) {
	body, err := readBody(tx, position)
	if err != nil {
		return nil, err
	}
	var entry Entry
	return &entry, entryError(position, fastjson.Unmarshal(body, &entry))
}

func entryError(position uint64, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: the entry at position %d cannot be read: %w", ErrDamaged, position, err)
}

// positions yields the positions in use, in ascending order and starting at from.
// A journal entry comes with its value, and an event series with nil.
func positions(tx kv.Tx, from uint64) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		within := kv.Range{From: key(from)}
		allSeries := tx.Bucket(bucketSeries)
		eventSeries, _ := first(allSeries, within)
		seriesBelow := func(end []byte) bool {
			for ; eventSeries != nil && (end == nil || bytes.Compare(eventSeries, end) < 0); eventSeries, _ = first(allSeries, kv.Range{From: key(positionOf(eventSeries) + 1)}) {
				if !yield(positionOf(eventSeries), nil) {
					return false
				}
			}
			return true
		}
		for k, value := range tx.Bucket(bucketJournal).Scan(within) {
			if !seriesBelow(k) || !yield(positionOf(k), value) {
				return
			}
		}
		seriesBelow(nil)
	}
}
