package store

import (
	"encoding/binary"
	"math"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// row is a key of an index. With no value, it is to be deleted.
type row struct {
	bucket, key, value []byte
}

// stillRunning ends a span that has not ended.
const stillRunning = math.MaxUint64

// rows is what an entry of the journal does to the indexes. It is called before the record takes the entry in.
func (r *record) rows(position uint64, event *v1.Event) []row {
	switch event.Type {
	case v1.EventStarted:
		// With the start in them, a list by time can pass over rows without reading their records.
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

// span is a time in which a rollout's pods ran the same images. Spans sort by their end, so those over a moment all follow one key.
func (r *record) span(from mark, to uint64) row {
	return row{
		bucket: bucketRunning,
		key:    binary.BigEndian.AppendUint64(key(to, r.Namespace), from.Position),
		value:  binary.BigEndian.AppendUint64(key(from.Time), r.start()),
	}
}

// aliasRows are those of a write that joined and was only counted, and so is in no entry.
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
