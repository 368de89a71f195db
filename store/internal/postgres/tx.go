package postgres

import (
	"context"
	_ "embed"

	"github.com/jackc/pgx/v5"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

//go:embed commit.sql
var commitStatement string

// maxCacheBytes is above what a page of records takes.
const maxCacheBytes = 8 << 20

type address struct{ bucket, key string }

// cache has values that were read, and nil for keys that are known not to be there.
type cache struct {
	values map[address][]byte
	bytes  int
}

// makeRoom empties a full cache. It is called before a read and not during one, so that all of the read's results are kept.
func (c *cache) makeRoom() {
	if c.values == nil || c.bytes > maxCacheBytes {
		*c = cache{values: map[address][]byte{}}
	}
}

func (c *cache) put(at address, value []byte) {
	const overhead = 100
	c.values[at] = value
	c.bytes += overhead + len(value)
}

// tx reads through a cache, and holds its writes back until the commit.
type tx struct {
	db    *DB
	on    querier
	state state
	known *cache
	// written has each bucket's changes, with nil for a deletion.
	written   map[string]map[string][]byte
	summaries map[uint64]*summary
	// failure is the error of the first read that failed. Later reads are skipped.
	failure error
}

func (db *DB) newTx(on querier, now state, known *cache) *tx {
	return &tx{db: db, on: on, state: now, known: known, written: map[string]map[string][]byte{}, summaries: map[uint64]*summary{}}
}

// run calls use. If a read failed, it returns that read's error instead of any error or panic that the missing data caused.
func (t *tx) run(use func(kv.Tx) error) (err error) {
	defer func() {
		if t.failure != nil {
			_ = recover()
			err = t.failure
		}
	}()
	return use(t)
}

// Bucket implements [kv.Tx].
func (t *tx) Bucket(name []byte) kv.Bucket { return bucket{tx: t, name: string(name)} }

// UsedBytes implements [kv.Tx].
func (t *tx) UsedBytes() int64 { return t.state.usedBytes }

func query[T any](t *tx, scan pgx.RowToFunc[T], statement string, args ...any) []T {
	if t.failure != nil {
		return nil
	}
	ctx, cancel := bounded(context.Background())
	defer cancel()
	rows, _ := t.on.Query(ctx, t.db.sql(statement), args...) // the rows carry any error
	found, err := pgx.CollectRows(rows, scan)
	t.failure = t.db.explain(err)
	return found
}

func (t *tx) commit() error {
	var buckets []string
	var keys, values [][]byte
	t.known.makeRoom()
	for name, changes := range t.written {
		for key, value := range changes {
			buckets, keys, values = append(buckets, name), append(keys, []byte(key)), append(values, value)
			t.known.put(address{name, key}, value)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	summaries, pruned, err := encodeSummaries(t.summaries)
	if err != nil {
		return err
	}
	ctx, cancel := bounded(context.Background())
	defer cancel()
	rows, _ := t.on.Query(ctx, t.db.sql(commitStatement), t.state.term, t.state.revision, buckets, keys, values, summaries, pruned) // the rows carry any error
	// The server commits after it has sent the row, and closing waits for that.
	if rows.Close(); rows.Err() == nil && rows.CommandTag().RowsAffected() == 0 {
		return errOvertaken
	}
	t.state.revision++
	return rows.Err()
}
