package store

import (
	"bytes"
	"crypto/rand"
	"errors"
	"os"

	bolt "go.etcd.io/bbolt"
)

// A commit writes the pages that it changes before it frees any. So on a full volume, even pruning needs room first.

const (
	// reserveSuffix names a filler file that reserves space on the volume.
	reserveSuffix = ".reserve"
	// enoughPages is the number of free pages at which repacking stops. Pruning a few rollouts needs fewer.
	enoughPages = 128
	// commitPages are what a commit writes besides leaves: branches, the root, the list of free pages, and a neighbour.
	commitPages = 5
)

// Reserve creates a filler file of size bytes beside the history. Pruning deletes it to get space once the volume is full.
// The store must not be in use yet.
func (s *File) Reserve(size int64) error {
	path := s.path + reserveSuffix
	s.makeRoom = func() bool { return os.Remove(path) == nil || s.repack() }
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	// Zeros would take no room on a volume that compresses.
	filler := make([]byte, size)
	_, _ = rand.Read(filler) // it never fails
	if err := os.WriteFile(path, filler, 0o600); err != nil {
		return errors.Join(err, os.RemoveAll(path))
	}
	return nil
}

// ReusableBytes is the size of the file's free pages, which are written before it grows again.
func (s *File) ReusableBytes() int64 {
	size, _ := s.size() // any other read will report the error
	return max(size-s.UsedBytes(), 0)
}

// repack fills some half-empty pages of the indexes, a few at a time, and reports whether that freed any. No key or value changes.
func (s *File) repack() bool {
	pageSize := s.file.Info().PageSize
	free := func() int { return int(s.ReusableBytes()) / pageSize }
	before := free()
	for _, name := range [][]byte{bucketIDs, bucketByWorkload, bucketByNamespace, bucketRunning, bucketRecords} {
		var from []byte
		for pages := max(free()-commitPages, 1); pages > 0 && free() < before+enoughPages; {
			next, err := s.repackFrom(name, from, pages*pageSize)
			if err != nil {
				pages = pages * 2 / 3
			} else if from, pages = next, max(free()-commitPages, 1); from == nil {
				break
			}
		}
	}
	return free() > before
}

func (s *File) repackFrom(bucket, from []byte, size int) (next []byte, err error) {
	err = contain(func() error {
		return s.file.Update(func(tx *bolt.Tx) (err error) {
			next, err = rewrite(tx.Bucket(bucket), from, size)
			return err
		})
	})
	return next, err
}

// rewrite repacks about size bytes of a bucket into full pages, and returns the key to continue from.
func rewrite(bucket *bolt.Bucket, from []byte, size int) (next []byte, err error) {
	const elementBytes = 16
	var rows []row
	cursor := bucket.Cursor()
	k, value := cursor.Seek(from)
	for ; k != nil && size > 0; k, value = cursor.Next() {
		rows, size = append(rows, row{key: bytes.Clone(k), value: bytes.Clone(value)}), size-elementBytes-len(k)-len(value)
	}
	next = bytes.Clone(k)
	// bbolt merges a page that has had a deletion and is less than half this full, and splits none before it is full.
	bucket.FillPercent = 2
	for _, row := range rows {
		err = errors.Join(err, bucket.Delete(row.key), bucket.Put(row.key, row.value))
	}
	return next, err
}
