package store

import (
	"encoding/binary"
	"time"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// The buckets. docs/storage.md gives their layout.
var (
	bucketMeta         = []byte("meta")
	bucketJournal      = []byte("journal")
	bucketSeries       = []byte("tallies")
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
	// bucketByCommit is not among buckets, since a file from the first release lacks it.
	bucketByCommit = []byte("by-commit")

	buckets = [][]byte{
		bucketMeta, bucketJournal, bucketSeries, bucketAliases, bucketChains, bucketChainNumbers,
		bucketRecords, bucketIDs, bucketByNamespace, bucketByWorkload, bucketRunning, bucketWorkloads, bucketGaps,
	}

	keyFormat       = []byte("format")
	keyCreated      = []byte("created")
	keyEpoch        = []byte("epoch")
	keyPrunedBefore = []byte("pruned-before")
	keyBatch        = []byte("batch")
	keyIndexed      = []byte("by-commit")
	keyMigrating    = []byte("migrating")
)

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

// moment encodes a time as Unix microseconds, for use in sorted keys and values.
func moment(t time.Time) uint64 { return uint64(max(t.UnixMicro(), 0)) }

func timeIn(value []byte) time.Time { return time.UnixMicro(int64(binary.BigEndian.Uint64(value))) }

// first returns the first key of a range, or nil.
func first(bucket kv.Bucket, within kv.Range) (k, value []byte) {
	for k, value := range bucket.Scan(within) {
		return k, value
	}
	return nil, nil
}
