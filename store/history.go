package store

import (
	"crypto/rand"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

var (
	// ErrDamaged means that the history is not as it was written.
	ErrDamaged = errors.New("the history is damaged")

	errNewer = errors.New("run the newer Rollstamp that wrote it")
)

// History has the methods that a [File] and a [Postgres] share. It is safe for concurrent use.
type History struct {
	db      kv.DB
	created time.Time
	hub     hub
	// makeRoom frees space for pruning on a full volume, and reports whether it freed any. Only a file has it.
	makeRoom func() bool
	// written is the head after this process's latest commit.
	written atomic.Pointer[Head]

	// signer and recent are guarded by hub.commits.
	signer signer
	// recent caches the records that were written last, since the next entry is likely to belong to one of them.
	recent map[string]*record
}

// Created returns when this history began.
func (s *History) Created() time.Time { return s.created }

// view, priorityView and update turn a panic or a memory fault, which a damaged page or value can cause, into ErrDamaged.
func (s *History) view(read func(kv.Tx) error) error {
	return contain(func() error { return s.db.View(read) })
}

func (s *History) priorityView(read func(kv.Tx) error) error {
	return contain(func() error { return s.db.PriorityView(read) })
}

func (s *History) update(write func(kv.Tx) error) error {
	return contain(func() error { return s.db.Update(write) })
}

func contain(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", ErrDamaged, r)
		}
	}()
	return use()
}

// writeMeta writes the metadata of a new history.
func writeMeta(tx kv.Tx) error {
	meta := tx.Bucket(bucketMeta)
	return errors.Join(
		// Positions serve as resource versions, and Kubernetes gives version 0 a meaning of its own.
		tx.Bucket(bucketJournal).SetSequence(firstPosition),
		putFormat(tx, firstFormat),
		meta.Put(keyEpoch, []byte(rand.Text())),
		meta.Put(keyCreated, []byte(time.Now().UTC().Format(time.RFC3339Nano))))
}

// readMeta loads the metadata, and fails if this version cannot read the format.
func (s *History) readMeta(tx kv.Tx) (err error) {
	if format := formatIn(tx); format > formatVersion {
		return fmt.Errorf("it has format %d and this version reads format %d; %w", format, formatVersion, errNewer)
	} else if format < firstFormat {
		return errors.New("it has no format")
	}
	s.created, err = createdIn(tx)
	return err
}

func createdIn(tx kv.Tx) (created time.Time, err error) {
	err = created.UnmarshalText(tx.Bucket(bucketMeta).Get(keyCreated))
	return created, err
}
