package store

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const (
	lockTimeout = 2 * time.Second
	// maxCheckedBytes is the largest file that is checked in full when it is opened, so that starting stays quick.
	maxCheckedBytes = 16 << 20
	always          = math.MaxInt64
)

var errInUse = errors.New("it is in use by another process")

// Open opens the history file at a path for writing, and creates it if it does not exist. It does not modify a file that it refuses.
func Open(path string) (*File, error) {
	s, err := open(path)
	switch {
	case errors.Is(err, errInUse):
		return nil, fmt.Errorf("%s is in use by another process; only one recorder can run", path)
	case errors.Is(err, ErrDamaged):
		return nil, fmt.Errorf("%s was left untouched, since %w. Put a backup or a snapshot in its place, or move it aside to begin a new history", path, err)
	case err != nil:
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	return s, nil
}

// OpenReadOnly opens a history file, such as a backup, for reading. It does not verify the journal: use [Verifier.ReadFile] for that.
func OpenReadOnly(path string) (*File, error) {
	s := &File{path: path}
	if err := s.inspect(path, maxCheckedBytes, nil); err != nil {
		return nil, err
	}
	return s, s.attach(path, bolt.Options{ReadOnly: true})
}

func open(path string) (*File, error) {
	if _, err := os.Stat(path); errors.Is(err, fs.ErrNotExist) {
		if err := begin(path); err != nil {
			return nil, err
		}
	}
	s := &File{path: path}
	if err := s.inspect(path, maxCheckedBytes, checkAll); errors.As(err, new(journal.Fault)) {
		return nil, fmt.Errorf("%w: %w", ErrDamaged, err)
	} else if err != nil {
		return nil, err
	}
	return s, s.attach(path, bolt.Options{FreelistType: bolt.FreelistMapType})
}

func (s *File) attach(path string, options bolt.Options) error {
	before, err := os.Stat(path)
	if err != nil {
		return err
	}
	options.Timeout = lockTimeout
	err = contain(func() error {
		file, err := bolt.Open(path, 0o600, &options)
		s.use(file)
		return err
	})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return errInUse
	} else if err != nil {
		return err
	}
	// The process that held the lock may have replaced the file meanwhile, as Reclaim does.
	if after, err := os.Stat(path); err != nil || !os.SameFile(before, after) {
		return errors.Join(errInUse, s.Close())
	}
	return nil
}

// begin makes the file under another name first, so that a crash leaves no half-made history that would have to be refused.
func begin(path string) error {
	draft := path + draftSuffix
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
		return writeMeta(boltTx{tx})
	})
	if err := errors.Join(err, db.Close()); err != nil {
		return err
	}
	return files.Replace(path, draft)
}

// inspect validates a file without writing to it. Each step relies on the steps before it.
// If the file is at most wholeUpTo bytes, it also walks every page and then runs check, unless that is nil.
func (s *File) inspect(path string, wholeUpTo int64, check func(kv.Tx) error) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	} else if info.Size() == 0 {
		return fmt.Errorf("%w: the file is empty", ErrDamaged)
	}
	whole := false
	err = readOnly(path, false, func(tx *bolt.Tx) error {
		if info.Size() < tx.Size() {
			return fmt.Errorf("the file has %d of its %d bytes", info.Size(), tx.Size())
		}
		whole = tx.Size() <= wholeUpTo
		if err := checkPages(tx, file, whole); err != nil {
			return err
		}
		if tx.Bucket(bucketMeta) == nil {
			return errors.New("the file may be another program's")
		} else if err := s.readMeta(boltTx{tx}); err != nil {
			return err
		}
		return checkBuckets(tx)
	})
	if err != nil || !whole || check == nil {
		return err
	}
	// The check's error bypasses readOnly, which would classify it as damage.
	var found error
	err = readOnly(path, true, func(tx *bolt.Tx) error {
		found = check(viewOf(tx))
		return nil
	})
	return cmp.Or(err, found)
}

// checkBuckets reads the few pages that any write would.
func checkBuckets(tx *bolt.Tx) error {
	for _, name := range buckets {
		bucket := tx.Bucket(name)
		if bucket == nil {
			return fmt.Errorf("the bucket %s is missing", name)
		}
		bucket.Cursor().First()
		bucket.Cursor().Last()
	}
	return tx.ForEach(func(name []byte, bucket *bolt.Bucket) error {
		if bucket == nil {
			return fmt.Errorf("%q is not a bucket", name)
		}
		return nil
	})
}

// readOnly runs read on the file. It reports any problem with the file's content as ErrDamaged, except a newer format.
func readOnly(path string, loadFreelist bool, read func(*bolt.Tx) error) error {
	s := &File{}
	err := s.attach(path, bolt.Options{ReadOnly: true, PreLoadFreelist: loadFreelist})
	if err == nil {
		defer s.Close()
		err = contain(func() error { return s.file.View(read) })
	}
	if err == nil || errors.As(err, new(syscall.Errno)) || errors.Is(err, errInUse) || errors.Is(err, errNewer) || errors.Is(err, ErrDamaged) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrDamaged, err)
}
