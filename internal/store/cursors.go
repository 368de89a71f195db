package store

import (
	"bytes"
	"errors"

	bolt "go.etcd.io/bbolt"
)

const followedPerPage = 500

// cursorPrefix starts a cursor's key in the meta bucket. A backup has none, so a restore replays nothing.
const cursorPrefix = "cursor/"

// Placed is an entry with its position.
type Placed struct {
	Position uint64
	Entry
}

// Follow implements [Store].
func (s *Bolt) Follow(after uint64) (entries []Placed, reached uint64, err error) {
	err = s.view(func(tx *bolt.Tx) error {
		cursor, passed := tx.Bucket(bucketJournal).Cursor(), 0
		reached = after
		for k, _ := cursor.Seek(key(after + 1)); k != nil && passed < followedPerPage; k, _ = cursor.Next() {
			reached, passed = positionOf(k), passed+1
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

// KeepCursors implements [Store]. It writes only if something changes, so that a recorder can start on a full disk.
func (s *Bolt) KeepCursors(names []string) (map[string]uint64, error) {
	kept := map[string]uint64{}
	var changes []row
	err := s.view(func(tx *bolt.Tx) error {
		meta, wanted := tx.Bucket(bucketMeta), map[string]bool{}
		for _, name := range names {
			k := []byte(cursorPrefix + name)
			if wanted[string(k)], kept[name] = true, tx.Bucket(bucketJournal).Sequence(); meta.Get(k) == nil {
				changes = append(changes, row{bucketMeta, k, key(kept[name])})
			} else {
				kept[name] = positionOf(meta.Get(k))
			}
		}
		return meta.ForEach(func(k, _ []byte) error {
			if bytes.HasPrefix(k, []byte(cursorPrefix)) && !wanted[string(k)] {
				changes = append(changes, row{bucket: bucketMeta, key: bytes.Clone(k)})
			}
			return nil
		})
	})
	if err == nil && len(changes) > 0 {
		err = s.update(func(tx *bolt.Tx) error { return (&writer{tx: tx}).putRows(changes) })
	}
	return kept, err
}

// MoveCursor implements [Store].
func (s *Bolt) MoveCursor(name string, position uint64) error {
	return s.update(func(tx *bolt.Tx) error { return tx.Bucket(bucketMeta).Put([]byte(cursorPrefix+name), key(position)) })
}
