package store

import (
	"iter"
	"slices"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// Prefetching changes no result. It lets PostgreSQL return many keys in one round trip, and costs almost nothing for a file.

const maxBatch = 512

// prefetch readies the keys of some positions.
func prefetch(bucket kv.Bucket, positions iter.Seq[uint64]) {
	bucket.Prefetch(func(yield func([]byte) bool) {
		for position := range positions {
			if !yield(key(position)) {
				return
			}
		}
	})
}

func prefetchRecords(tx kv.Tx, starts iter.Seq[uint64]) {
	prefetch(tx.Bucket(bucketRecords), starts)
	prefetch(tx.Bucket(bucketJournal), starts)
}

func prefetchTimelines(tx kv.Tx, records ...*record) {
	prefetch(tx.Bucket(bucketJournal), func(yield func(uint64) bool) {
		for _, r := range records {
			for _, position := range r.timeline() {
				if !yield(position) {
					return
				}
			}
		}
	})
}

func prefetchCandidates(tx kv.Tx, candidates []candidate) {
	var starts, running []uint64
	for _, c := range candidates {
		if starts = append(starts, c.start); c.running != 0 {
			running = append(running, c.running)
		}
	}
	prefetchRecords(tx, slices.Values(starts))
	prefetch(tx.Bucket(bucketJournal), slices.Values(running))
}

// withRecords passes rows on, with the record of each prefetched.
func withRecords(tx kv.Tx, rows iter.Seq2[[]byte, []byte], of func(row) []byte) iter.Seq2[[]byte, []byte] {
	all := func(yield func(row) bool) {
		rows(func(k, value []byte) bool { return yield(row{key: k, value: value}) })
	}
	return func(yield func(k, value []byte) bool) {
		for some := range batches(all, maxBatch) {
			prefetchRecords(tx, func(yield func(uint64) bool) {
				for _, r := range some {
					if !yield(positionOf(of(r))) {
						return
					}
				}
			})
			for _, r := range some {
				if !yield(r.key, r.value) {
					return
				}
			}
		}
	}
}

// batches groups items into batches that double in size, since a search that needs a second batch is likely to need many.
func batches[T any](all iter.Seq[T], size int) iter.Seq[[]T] {
	return func(yield func([]T) bool) {
		var batch []T
		for item := range all {
			if batch = append(batch, item); len(batch) < min(size, maxBatch) {
				continue
			} else if !yield(batch) {
				return
			}
			batch, size = batch[:0], 2*len(batch)
		}
		if len(batch) > 0 {
			yield(batch)
		}
	}
}
