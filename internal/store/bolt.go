package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
)

var errDamaged = errors.New("the history is damaged")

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
	bucketGaps        = []byte("gaps")

	buckets = [][]byte{bucketMeta, bucketJournal, bucketTallies, bucketChains, bucketRecords, bucketIDs, bucketByNamespace, bucketByWorkload, bucketWorkloads, bucketGaps}

	keyFormat  = []byte("format")
	keyCreated = []byte("created")
	keyEpoch   = []byte("epoch")
)

// Bolt is a [Store] in one bbolt file.
type Bolt struct {
	db      *bolt.DB
	created time.Time
	hub     hub
}

// view and update turn what bbolt does on a damaged page, which is to panic or to fault, into an error.
func (s *Bolt) view(read func(*bolt.Tx) error) error {
	return contain(func() error { return s.db.View(read) })
}

func (s *Bolt) update(write func(*bolt.Tx) error) error {
	return contain(func() error { return s.db.Update(write) })
}

func contain(use func() error) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("%w: %v", errDamaged, r)
		}
	}()
	return use()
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
