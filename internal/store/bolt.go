package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"
)

const (
	formatVersion = 1
	lockTimeout   = 2 * time.Second
)

// The buckets. docs/architecture.md gives their layout.
var (
	bucketMeta        = []byte("meta")
	bucketJournal     = []byte("journal")
	bucketTallies     = []byte("tallies")
	bucketChains      = []byte("chains")
	bucketRecords     = []byte("records")
	bucketIDs         = []byte("ids")
	bucketByNamespace = []byte("by-namespace")
	bucketByWorkload  = []byte("by-workload")
	bucketWorkloads   = []byte("workloads")

	keyFormat  = []byte("format")
	keyCreated = []byte("created")
)

// Bolt is a [Store] in one bbolt file.
type Bolt struct {
	db      *bolt.DB
	created time.Time
	hub     hub
}

// Open opens the history at a path, or begins one.
func Open(path string) (*Bolt, error) {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout, FreelistType: bolt.FreelistMapType})
	if errors.Is(err, bolterrors.ErrTimeout) {
		return nil, fmt.Errorf("%s is in use by another process; only one recorder can run", path)
	} else if err != nil {
		return nil, fmt.Errorf("opening %s: %w", path, err)
	}
	s := &Bolt{db: db}
	if err := s.prepare(); err != nil {
		return nil, errors.Join(fmt.Errorf("opening %s: %w", path, err), db.Close())
	}
	return s, nil
}

// prepare writes only to a file that is empty.
func (s *Bolt) prepare() error {
	empty := false
	err := s.db.View(func(tx *bolt.Tx) error {
		if first, _ := tx.Cursor().First(); first == nil {
			empty = true
			return nil
		}
		meta := tx.Bucket(bucketMeta)
		if meta == nil || meta.Get(keyFormat) == nil {
			return errors.New("it is not a Rollstamp history")
		}
		if format := string(meta.Get(keyFormat)); format != strconv.Itoa(formatVersion) {
			return fmt.Errorf("it has format %s and this version reads format %d; run the newer Rollstamp that wrote it", format, formatVersion)
		}
		return s.created.UnmarshalText(meta.Get(keyCreated))
	})
	if err != nil || !empty {
		return err
	}
	s.created = time.Now().UTC()
	return s.db.Update(func(tx *bolt.Tx) error {
		for _, name := range [][]byte{
			bucketMeta, bucketJournal, bucketTallies, bucketChains, bucketRecords, bucketIDs, bucketByNamespace, bucketByWorkload, bucketWorkloads,
		} {
			if _, err := tx.CreateBucket(name); err != nil {
				return err
			}
		}
		meta := tx.Bucket(bucketMeta)
		return errors.Join(
			// Positions serve as resource versions, and Kubernetes gives version 0 a meaning of its own.
			tx.Bucket(bucketJournal).SetSequence(1),
			meta.Put(keyFormat, []byte(strconv.Itoa(formatVersion))),
			meta.Put(keyCreated, []byte(s.created.Format(time.RFC3339Nano))))
	})
}

// Close releases the file.
func (s *Bolt) Close() error { return s.db.Close() }

// Created implements [Store].
func (s *Bolt) Created() time.Time { return s.created }

// key joins names, which hold no zero byte, and a position into a key that sorts by both.
func key(position uint64, names ...string) []byte {
	return binary.BigEndian.AppendUint64(prefix(names...), position)
}

func prefix(names ...string) []byte {
	var joined []byte
	for _, name := range names {
		joined = append(append(joined, name...), 0)
	}
	return joined
}

func positionOf(key []byte) uint64 {
	return binary.BigEndian.Uint64(key[len(key)-8:])
}
