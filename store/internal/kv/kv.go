// Package kv is all that a history needs of a database: named buckets of sorted keys, and transactions.
// Chains, records and indexes are written once on top of it, so they are the same bytes in every database.
package kv

import (
	"bytes"
	"iter"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// DB has one writer, and any number of readers.
//
// A read within a transaction returns no error. One that fails finds nothing, and then the whole
// transaction fails with its cause. So nothing that was read counts until the transaction has ended well.
type DB interface {
	// View reads the database as it was at one moment.
	View(read func(Tx) error) error
	// PriorityView is a short View that a commit waits for, and that therefore does not queue behind others.
	PriorityView(read func(Tx) error) error
	// Update commits all or nothing. After an error it may not be known which.
	Update(write func(Tx) error) error
}

// Tx is one transaction. What it returns must not be changed, or kept beyond it.
type Tx interface {
	Bucket(name []byte) Bucket
	// UsedBytes is the size of the history, without room that will be used again.
	UsedBytes() int64
}

// Summarizer is a [Tx] of a database that also shows records to other programs.
type Summarizer interface {
	// Summarize replaces the record that starts at a position. Nil removes it.
	Summarize(start uint64, record *v1.RolloutRecord)
}

// Bucket is a sorted map, and a counter.
type Bucket interface {
	// Get returns nil for a key that is not there.
	Get(key []byte) []byte
	Put(key, value []byte) error
	Delete(key []byte) error
	// Scan yields keys and their values. The bucket must not be written to meanwhile.
	Scan(Range) iter.Seq2[[]byte, []byte]
	// Prefetch says which keys are about to be read, which saves a remote database a round trip for each.
	Prefetch(keys iter.Seq[[]byte])
	Count() int

	Sequence() uint64
	SetSequence(uint64) error
	NextSequence() (uint64, error)
}

// Range selects keys. Its zero value is all of them, upwards.
type Range struct {
	Prefix []byte
	// From, if set, is the first key to consider. A range that goes down within a prefix needs one.
	From []byte
	Down bool
	// Values, each if set, are at least ValueFrom and less than ValueBelow.
	ValueFrom, ValueBelow []byte
}

// Takes reports whether a value is within the range.
func (r Range) Takes(value []byte) bool {
	return bytes.Compare(value, r.ValueFrom) >= 0 && (r.ValueBelow == nil || bytes.Compare(value, r.ValueBelow) < 0)
}
