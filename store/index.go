package store

import (
	"encoding/binary"
	"math"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// row is a key and a value to write to a bucket. A nil value deletes the key.
type row struct {
	bucket, key, value []byte
}

// stillRunning is the end time of a span that has not ended.
const stillRunning = math.MaxUint64

// rows returns the index changes for a journal entry. It must be called before the entry is applied to the record.
func (r *record) rows(position uint64, event *v1.Event) []row {
	switch event.Type {
	case v1.EventStarted:
		// The values hold the start time, so a list by time can skip rows without reading their records.
		started := key(moment(r.Spec.StartedAt.Time))
		return []row{
			{bucketIDs, []byte(r.ID), key(position)},
			{bucketByNamespace, key(position, r.Namespace), started},
			{bucketByWorkload, key(position, r.Namespace, r.Spec.Workload.Name), started},
		}
	case v1.EventJoined:
		return []row{{bucketIDs, []byte(event.ID), key(r.start())}}
	case v1.EventRunning:
		var rows []row
		now := mark{Position: position, Time: moment(event.Time.Time)}
		if since := r.RunningSince; since != (mark{}) {
			rows = append(rows, row{bucket: bucketRunning, key: r.span(since, stillRunning).key}, r.span(since, now.Time))
		}
		if len(event.Running) > 0 {
			rows = append(rows, r.span(now, stillRunning))
		}
		return rows
	}
	return nil
}

// span returns the index row for a period in which a rollout's pods ran the same images.
// Keys sort by end time, so one scan from a moment finds every span that covers it.
func (r *record) span(from mark, to uint64) row {
	return row{
		bucket: bucketRunning,
		key:    binary.BigEndian.AppendUint64(key(to, r.Namespace), from.Position),
		value:  binary.BigEndian.AppendUint64(key(from.Time), r.start()),
	}
}

// aliasRows returns the index rows for a write that joined a rollout and was only counted in an event series, so no entry has its ID.
func aliasRows(start uint64, alias string) []row {
	return []row{{bucketIDs, []byte(alias), key(start)}, {bucketAliases, append(key(start), alias...), []byte{}}}
}

func (w *writer) putRows(rows []row) error {
	for _, row := range rows {
		var err error
		if bucket := w.tx.Bucket(row.bucket); row.value == nil {
			err = bucket.Delete(row.key)
		} else {
			err = bucket.Put(row.key, row.value)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
