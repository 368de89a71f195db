package store

import (
	"bytes"
	"errors"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const followedPerPage = 500

// cursorPrefix starts a cursor's key in the meta bucket. A backup has no cursors, so no notification is sent again after a restore.
const cursorPrefix = "cursor/"

// Placed is an entry with its position in the journal.
type Placed struct {
	Position uint64
	Entry
}

// Follow returns the next few entries of rollouts after a position, and the position to pass to the next call.
func (s *History) Follow(after uint64) (entries []Placed, reached uint64, err error) {
	err = s.view(func(tx kv.Tx) error {
		passed := 0
		reached = after
		for k := range tx.Bucket(bucketJournal).Scan(kv.Range{From: key(after + 1)}) {
			if passed++; passed > followedPerPage {
				break
			}
			reached = positionOf(k)
			entry, err := readEntry(tx, reached)
			if err != nil && !errors.Is(err, errPruned) {
				return err
			} else if err == nil && entry.Record != "" {
				entries = append(entries, Placed{reached, *entry})
			}
		}
		return nil
	})
	return entries, reached, err
}

// KeepCursors returns the saved position of each named follower, for use with [History.Follow].
// A new follower starts at the end of the journal, and the cursors of followers that are not named are deleted.
// If only saving those changes fails, it returns the positions along with the error.
// It writes only if something changes, so that a recorder can start on a full disk.
func (s *History) KeepCursors(names []string) (map[string]uint64, error) {
	kept := map[string]uint64{}
	var changes []row
	err := s.priorityView(func(tx kv.Tx) error {
		meta, wanted := tx.Bucket(bucketMeta), map[string]bool{}
		for _, name := range names {
			k := []byte(cursorPrefix + name)
			if wanted[string(k)], kept[name] = true, tx.Bucket(bucketJournal).Sequence(); meta.Get(k) == nil {
				changes = append(changes, row{bucketMeta, k, key(kept[name])})
			} else {
				kept[name] = positionOf(meta.Get(k))
			}
		}
		for k := range meta.Scan(kv.Range{Prefix: []byte(cursorPrefix)}) {
			if !wanted[string(k)] {
				changes = append(changes, row{bucket: bucketMeta, key: bytes.Clone(k)})
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	} else if len(changes) > 0 {
		err = s.update(func(tx kv.Tx) error { return (&writer{tx: tx}).putRows(changes) })
	}
	return kept, err
}

// MoveCursor saves a follower's position.
func (s *History) MoveCursor(name string, position uint64) error {
	return s.update(func(tx kv.Tx) error { return tx.Bucket(bucketMeta).Put([]byte(cursorPrefix+name), key(position)) })
}
