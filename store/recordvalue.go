package store

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// A Job has so few entries that its record would mostly repeat them. So format 2 stores a listed record:
// only the positions of the entries, which are added up on each read.
const (
	// markListed begins a listed record. The distance from each position to the next follows, as varints.
	markListed = 1
	// maxListed bounds the entries that reading one record replays.
	maxListed = 12
)

func isListed(packed []byte) bool { return len(packed) > 0 && packed[0] == markListed }

// recordValue returns what the bucket of records holds for one.
func (w *writer) recordValue(r *record) ([]byte, error) {
	value := key(moment(r.Spec.StartedAt.Time))
	if !w.tight || !isJob(&r.Spec) || r.Stored > maxListed || r.Stored != r.Events {
		text, err := journal.Marshal(r)
		return w.pack(value, text), err
	}
	value = append(value, markListed)
	positions := r.positions()
	for i := 1; i < len(positions); i++ {
		value = binary.AppendUvarint(value, positions[i]-positions[i-1])
	}
	return value, nil
}

// replayListed adds up a listed record, whose first entry is given.
func (r *record) replayListed(tx kv.Tx, start uint64, first *Entry, packed []byte) error {
	r.add(start, first)
	for position, distances := start, packed[1:]; len(distances) > 0; {
		distance, n := binary.Uvarint(distances)
		if n <= 0 || position+distance <= position {
			return errors.New("its positions are garbled")
		}
		position, distances = position+distance, distances[n:]
		entry, err := readEntry(tx, position)
		if err != nil {
			return err
		} else if entry.Record != r.ID || r.accepts(&entry.Event) != nil {
			return fmt.Errorf("it lists position %d, which cannot be part of it", position)
		}
		r.add(position, entry)
	}
	return nil
}
