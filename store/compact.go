package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"

	bolt "go.etcd.io/bbolt"

	"github.com/rollstamp/rollstamp/internal/files"
)

const (
	// draftSuffix marks a temporary file, which is ignored until it has been renamed.
	draftSuffix = ".new"
	// minReclaimed is the fewest free bytes for which compaction is worth a slower start.
	minReclaimed     = 1 << 20
	compactionCommit = 8 << 20
)

// truncate removes the space that bbolt preallocates at the end of a file.
func truncate(path string, size int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Truncate(size), file.Sync(), file.Close())
}

// IsFile reports whether start, the first pages of a file, looks like a history file.
// It searches for bbolt's magic number, so one of the two meta pages may be damaged.
func IsFile(start []byte) bool {
	const magic = 0xED0CDAED
	return bytes.Contains(start, binary.NativeEndian.AppendUint32(nil, magic))
}

// size returns the size of the database, including free pages.
func (s *File) size() (size int64, err error) {
	err = s.file.View(func(tx *bolt.Tx) error {
		size = tx.Size()
		return nil
	})
	return size, err
}

// Reclaim compacts the file if at least a third of it is free pages, and returns the bytes freed. The store must not be in use yet.
// It writes a new file and renames it, so an error or a crash leaves the history as it was.
func (s *File) Reclaim() (freed int64, err error) {
	draft := s.path + draftSuffix
	size, err := s.size()
	if err := errors.Join(err, os.RemoveAll(draft)); err != nil {
		return 0, err
	}
	if free := size - s.UsedBytes(); free < max(minReclaimed, size/3) {
		return 0, nil
	}
	compact, err := bolt.Open(draft, 0o600, &bolt.Options{Timeout: lockTimeout, FreelistType: bolt.FreelistMapType})
	if err != nil {
		return 0, errors.Join(err, os.RemoveAll(draft))
	}
	if err = contain(func() error { return bolt.Compact(compact, s.file, compactionCommit) }); err == nil {
		err = os.Rename(draft, s.path)
	}
	if err != nil {
		return 0, errors.Join(err, compact.Close(), os.RemoveAll(draft))
	}
	old := s.file
	s.use(compact)
	return size - s.UsedBytes(), errors.Join(files.SyncFolder(s.path), old.Close())
}
