package store

import (
	"bytes"
	"context"
	"encoding/binary"
	"iter"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// The first release did not keep the index by commit. So the history notes from which position it is whole,
// and lookups read the records before that one by one, until [History.IndexCommits] has caught up.

const (
	// applications stands in the index where a commit would, for the records with the cause Application.
	applications = "*"
	// indexedPerCommit keeps the recorder from waiting for long.
	indexedPerCommit = 1000
)

// commitRows returns a record's rows in the index by commit. A key has only the start of a SHA, since a claim may have no more.
func (r *record) commitRows() (rows []row) {
	names := commits.Of(&v1.RolloutRecord{Status: r.Status})
	if r.Spec.Cause == v1.CauseApplication {
		names = []string{applications}
	}
	for _, name := range names {
		rows = append(rows, row{bucketByCommit, key(r.start(), commits.Short(name), r.Namespace), key(moment(r.Spec.StartedAt.Time))})
	}
	return rows
}

// indexedFrom returns the position from which every record is in the index.
// The note also has the head as of its writing, which shows whether the first release has written since.
func indexedFrom(tx kv.Tx) uint64 {
	note, head := tx.Bucket(bucketMeta).Get(keyIndexed), tx.Bucket(bucketJournal).Sequence()
	if len(note) == 16 && positionOf(note) == head {
		return positionOf(note[:8])
	}
	return head + 1
}

func (w *writer) putIndexed(head Head) error {
	meta, note := w.tx.Bucket(bucketMeta), binary.BigEndian.AppendUint64(key(w.indexedFrom), head.Position)
	if bytes.Equal(meta.Get(keyIndexed), note) {
		return nil
	}
	return meta.Put(keyIndexed, note)
}

// commitPrefix returns the keys of the index that a filter needs, if it can use the index.
func commitPrefix(filter Filter) (keys []byte, indexed bool) {
	name := commits.Short(filter.Commit)
	if cause, _ := filter.Exactly(v1.FieldCause); cause == string(v1.CauseApplication) {
		name = applications
	}
	if filter.Namespace != "" && (name == applications || len(name) == commits.ShortLength) {
		return prefix(name, filter.Namespace), true
	}
	return []byte(name), name != ""
}

// byCommit yields the records that the index has under a prefix, and then those that are not indexed yet.
func byCommit(tx kv.Tx, filter Filter, keys []byte, from uint64) iter.Seq[candidate] {
	return func(yield func(candidate) bool) {
		indexed := indexedFrom(tx)
		var starts []uint64
		if indexed <= tx.Bucket(bucketJournal).Sequence() {
			for k := range tx.Bucket(bucketByCommit).Scan(kv.Range{Prefix: keys}) {
				if start := positionOf(k); indexed <= start && start <= from {
					starts = append(starts, start)
				}
			}
		}
		slices.Sort(starts)
		prefetchRecords(tx, slices.Values(starts))
		for _, start := range slices.Backward(slices.Compact(starts)) {
			// The first release prunes a record without its rows here.
			if tx.Bucket(bucketRecords).Get(key(start)) != nil && !yield(candidate{start: start}) {
				return
			}
		}
		if indexed > firstPosition+1 {
			byName(tx, filter, min(from, indexed-1))(yield)
		}
	}
}

// IndexCommits adds the records that the first release wrote to the index by commit, in many short commits.
// Lookups give the same records meanwhile, only more slowly.
func (s *History) IndexCommits(ctx context.Context) error {
	for ctx.Err() == nil {
		var rows []row
		var from uint64
		if err := s.view(func(tx kv.Tx) (err error) {
			rows, from, err = nextCommitRows(tx)
			return err
		}); err != nil || from == 0 {
			return err
		}
		if err := s.commit(func(w *writer) error {
			w.indexedFrom = from
			return w.putRows(rows)
		}); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// nextCommitRows returns the rows of the newest records that are not indexed, and the position from which the index is whole with them.
// That is zero if it is whole already.
func nextCommitRows(tx kv.Tx) (rows []row, from uint64, err error) {
	if from = indexedFrom(tx); from <= firstPosition+1 {
		return nil, 0, nil
	}
	for some := range batches(byName(tx, Filter{}, from-1), indexedPerCommit) {
		prefetchCandidates(tx, some)
		for _, c := range some {
			r, err := c.read(tx)
			if err != nil {
				return nil, 0, err
			}
			rows, from = append(rows, r.commitRows()...), c.start
		}
		return rows, from, nil // one batch is all that a commit takes
	}
	return nil, firstPosition, nil
}
