package store

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	formatVersion = 1
	lockTimeout   = 2 * time.Second
	// maxCheckedBytes is the largest history that is read whole before it is opened, so that starting stays quick.
	maxCheckedBytes = 64 << 20
)

var errNewer = errors.New("run the newer Rollstamp that wrote it")

// Open opens the history at a path, or begins one if there is no file. It writes nothing to a file that it refuses.
func Open(path string) (*Bolt, error) {
	s, err := open(path)
	switch {
	case errors.Is(err, bolterrors.ErrTimeout):
		return nil, fmt.Errorf("%s is in use by another process; only one recorder can run", path)
	case errors.Is(err, errDamaged):
		return nil, fmt.Errorf("%s was left untouched, since %w. Put a copy or a snapshot of it in its place, or move it aside to begin a new history", path, err)
	case err != nil:
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return s, nil
}

func open(path string) (*Bolt, error) {
	file, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if err = begin(path); err == nil {
			file, err = os.Stat(path)
		}
	}
	if err != nil {
		return nil, err
	}
	if file.Size() == 0 {
		return nil, fmt.Errorf("%w: the file is empty", errDamaged)
	}
	s := &Bolt{}
	if err := s.inspect(path, file.Size()); err != nil {
		return nil, err
	}
	return s, contain(func() (err error) {
		s.db, err = bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout, FreelistType: bolt.FreelistMapType})
		return err
	})
}

// begin makes the file under another name first, so that a crash leaves no half-made history that would have to be refused.
func begin(path string) error {
	draft := path + ".new"
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	db, err := bolt.Open(draft, 0o600, &bolt.Options{Timeout: lockTimeout})
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bolt.Tx) error {
		for _, name := range buckets {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		meta := tx.Bucket(bucketMeta)
		return errors.Join(
			// Positions serve as resource versions, and Kubernetes gives version 0 a meaning of its own.
			tx.Bucket(bucketJournal).SetSequence(firstPosition),
			meta.Put(keyFormat, []byte(strconv.Itoa(formatVersion))),
			meta.Put(keyEpoch, []byte(rand.Text())),
			meta.Put(keyCreated, []byte(time.Now().UTC().Format(time.RFC3339Nano))))
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}

// inspect only reads. Each step relies on those before it.
func (s *Bolt) inspect(path string, size int64) error {
	whole := size <= maxCheckedBytes
	err := readOnly(path, false, func(tx *bolt.Tx) error {
		if size < tx.Size() {
			return fmt.Errorf("the file has %d of its %d bytes", size, tx.Size())
		}
		if whole {
			file, err := os.ReadFile(path)
			if err := cmp.Or(err, checkPages(tx, file)); err != nil {
				return err
			}
		}
		meta := tx.Bucket(bucketMeta)
		if meta == nil {
			return errors.New("the file may be another program's")
		}
		if format, _ := strconv.Atoi(string(meta.Get(keyFormat))); format > formatVersion {
			return fmt.Errorf("it has format %d and this version reads format %d; %w", format, formatVersion, errNewer)
		}
		return errors.Join(s.created.UnmarshalText(meta.Get(keyCreated)), checkBuckets(tx))
	})
	if err != nil || !whole {
		return err
	}
	return readOnly(path, true, check)
}

// readOnly takes whatever is wrong with the file's content for damage, but a newer format.
func readOnly(path string, loadFreelist bool, read func(*bolt.Tx) error) error {
	err := contain(func() error {
		db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout, ReadOnly: true, PreLoadFreelist: loadFreelist})
		if err != nil {
			return err
		}
		defer db.Close()
		return db.View(read)
	})
	var system syscall.Errno
	if err == nil || errors.As(err, &system) || errors.Is(err, bolterrors.ErrTimeout) || errors.Is(err, errNewer) || errors.Is(err, errDamaged) {
		return err
	}
	return fmt.Errorf("%w: %w", errDamaged, err)
}
