package store

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	bolt "go.etcd.io/bbolt"
)

// ErrDamaged means that the file is not as it was written.
var ErrDamaged = errors.New("the history is damaged")

// The buckets. docs/storage.md gives their layout.
var (
	bucketMeta         = []byte("meta")
	bucketJournal      = []byte("journal")
	bucketTallies      = []byte("tallies")
	bucketAliases      = []byte("aliases")
	bucketChains       = []byte("chains")
	bucketChainNumbers = []byte("chain-numbers")
	bucketRecords      = []byte("records")
	bucketIDs          = []byte("ids")
	bucketByNamespace  = []byte("by-namespace")
	bucketByWorkload   = []byte("by-workload")
	bucketRunning      = []byte("running")
	bucketWorkloads    = []byte("workloads")
	bucketGaps         = []byte("gaps")

	buckets = [][]byte{
		bucketMeta, bucketJournal, bucketTallies, bucketAliases, bucketChains, bucketChainNumbers,
		bucketRecords, bucketIDs, bucketByNamespace, bucketByWorkload, bucketRunning, bucketWorkloads, bucketGaps,
	}

	keyFormat       = []byte("format")
	keyCreated      = []byte("created")
	keyEpoch        = []byte("epoch")
	keyPrunedBefore = []byte("pruned-before")
)

// Bolt is a [Store] in one bbolt file.
type Bolt struct {
	db      *bolt.DB
	created time.Time
	hub     hub
	signer  signer
	// recent are records as last written, since the next entry is likely theirs too. They belong to whoever holds the lock on commits.
	recent map[string]*record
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
			err = fmt.Errorf("%w: %v", ErrDamaged, r)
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

// moment is a time as a number that sorts.
func moment(t time.Time) uint64 { return uint64(max(t.UnixMicro(), 0)) }

func timeIn(value []byte) time.Time { return time.UnixMicro(int64(binary.BigEndian.Uint64(value))) }
