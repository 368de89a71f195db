// Package kv is the key-value interface that the store is written on: named buckets of sorted keys, and transactions.
// Chains, records and indexes are implemented once on top of it, so they are the same in every database.
package kv

import (
	"bytes"
	"iter"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// DB has one writer, and any number of readers.
//
// Reads within a transaction return no error. A failed read finds nothing, and the whole transaction then fails with its cause.
// So do not act on what was read until the transaction has succeeded.
type DB interface {
	// View reads the database as it was at one moment.
	View(read func(Tx) error) error
	// PriorityView is a short View that a commit waits for, and that therefore does not queue behind others.
	PriorityView(read func(Tx) error) error
	// Update commits all changes or none. After an error, the commit may still have been applied.
	Update(write func(Tx) error) error
}

// Tx is one transaction. What it returns must not be changed, or kept beyond it.
type Tx interface {
	Bucket(name []byte) Bucket
	// UsedBytes returns the size of the history, excluding free space that will be reused.
	UsedBytes() int64
}

// Summarizer is a [Tx] that also keeps a summary of each record for other programs to query, as in the SQL view.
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
	// To, if set, is the last key to consider in a range that goes down.
	To []byte
	// ValueFrom and ValueBelow, if set, select the keys whose value is at least ValueFrom and less than ValueBelow.
	ValueFrom, ValueBelow []byte
}

// Reaches reports whether a scan that has got to a key goes on.
func (r Range) Reaches(key []byte) bool {
	return bytes.HasPrefix(key, r.Prefix) && bytes.Compare(key, r.To) >= 0
}

// Takes reports whether a value is within the range.
func (r Range) Takes(value []byte) bool {
	return bytes.Compare(value, r.ValueFrom) >= 0 && (r.ValueBelow == nil || bytes.Compare(value, r.ValueBelow) < 0)
}
