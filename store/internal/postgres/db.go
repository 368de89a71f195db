package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// DB is one cluster's history. It is a [kv.DB] that only reads until [DB.Lead] is called.
type DB struct {
	server  *Server
	cluster string
	// sql replaces the placeholders in a statement, such as {schema}.
	sql func(string) string
	// wantsPrimary is true for a process that may become the writer. Other processes can use a read replica.
	wantsPrimary bool
	// seen is the highest revision that this process has read or written.
	seen atomic.Int64

	// writing is held for a whole update.
	writing sync.Mutex
	term    atomic.Pointer[term]
}

// state is the row that every commit changes.
type state struct {
	term, revision, usedBytes int64
	clusterUID                string
	heartbeatAge              HeartbeatAge
}

// querier is a pool, a connection or a transaction.
type querier interface {
	Query(ctx context.Context, sql string, args ...any) (pgx.Rows, error)
	SendBatch(ctx context.Context, batch *pgx.Batch) pgx.BatchResults
}

func (db *DB) explain(err error) error { return db.server.explain(err, db.cluster) }

// String names the history, with no password.
func (db *DB) String() string { return fmt.Sprintf("cluster %q in %s", db.cluster, db.server) }

// readState reads the state row. It first runs the statements in before, in the same round trip.
func (db *DB) readState(on querier, before ...string) (now state, err error) {
	ctx, cancel := bounded(context.Background())
	defer cancel()
	var batch pgx.Batch
	for _, statement := range before {
		batch.Queue(statement)
	}
	var version int
	var readOnly bool
	batch.Queue(db.sql(`SELECT version, term, revision, used_bytes, coalesce(cluster_uid, ''), now() - present_at, now() - current_at,
		pg_is_in_recovery() OR current_setting('default_transaction_read_only')::bool FROM {schema}.state`)).QueryRow(func(row pgx.Row) error {
		return row.Scan(&version, &now.term, &now.revision, &now.usedBytes, &now.clusterUID, &now.heartbeatAge.Alive, &now.heartbeatAge.Current, &readOnly)
	})
	// Load these before the query, since a commit or a takeover just after the query would make its result look stale.
	seen, own := db.seen.Load(), db.term.Load()
	if err := on.SendBatch(ctx, &batch).Close(); err != nil {
		return now, db.explain(err)
	}
	if readOnly && db.wantsPrimary {
		db.server.reconnect()
		if now.revision < seen {
			return now, fmt.Errorf("%s is read-only, and behind what has been read from its primary", db.server)
		}
	}
	switch {
	case version != len(migrations):
		err = db.wrongVersion(version)
	case now.revision < seen:
		err = ErrRewound
	}
	if db.see(now.revision); own != nil && (err != nil || now.term != own.number) {
		own.end(cmp.Or(err, ErrNotWriter))
	}
	return now, err
}

func (db *DB) see(revision int64) {
	for seen := db.seen.Load(); seen < revision && !db.seen.CompareAndSwap(seen, revision); {
		seen = db.seen.Load()
	}
}

// View implements [kv.DB].
func (db *DB) View(read func(kv.Tx) error) error { return db.view(db.server.readers, read) }

// PriorityView implements [kv.DB].
func (db *DB) PriorityView(read func(kv.Tx) error) error { return db.view(db.server.recorder, read) }

func (db *DB) view(pool *pgxpool.Pool, read func(kv.Tx) error) error {
	ctx, cancel := bounded(context.Background())
	conn, err := pool.Acquire(ctx)
	if cancel(); err != nil {
		return db.explain(err)
	}
	defer func() {
		ctx, cancel := bounded(context.Background())
		defer cancel()
		_, _ = conn.Exec(ctx, `ROLLBACK`) // the pool closes a connection that is still in a transaction
		conn.Release()
	}()
	// Each read is a walk along the primary key, and stale statistics must not make it anything else.
	now, err := db.readState(conn, `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY`,
		`SELECT set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true), set_config('jit', 'off', true)`)
	if err != nil {
		return err
	}
	return db.newTx(conn, now, &cache{}).run(read)
}

// Update implements [kv.DB]. It reads outside any transaction, and commits only if the revision is still the one that it read.
// So a commit that was given up for lost cannot land after a later one.
func (db *DB) Update(write func(kv.Tx) error) (err error) {
	db.writing.Lock()
	defer db.writing.Unlock()
	own := db.term.Load()
	if own == nil {
		return ErrNotWriter
	}
	known, last := own.known, own.last
	own.known = nil
	if known == nil {
		if last, err = db.readState(db.server.recorder); err != nil {
			return err
		}
		known = &cache{}
	}
	if own.Err() != nil {
		return ErrNotWriter
	}
	t := db.newTx(db.server.recorder, last, known)
	if err = t.run(write); err == nil {
		err = db.explain(t.commit())
	}
	if errors.Is(err, errOvertaken) {
		_, cause := db.readState(db.server.recorder)
		if cause == nil && own.Err() != nil {
			cause = ErrNotWriter
		}
		return cmp.Or(cause, err)
	} else if err == nil {
		own.known, own.last = known, t.state
		db.see(t.state.revision)
	}
	return err
}

// DiskBytes is what the history's tables take, with their indexes and free room.
func (db *DB) DiskBytes(ctx context.Context) (size int64, err error) {
	ctx, cancel := bounded(ctx)
	defer cancel()
	err = db.server.readers.QueryRow(ctx, db.sql(`SELECT pg_total_relation_size('{schema}.history') + pg_total_relation_size('{schema}.summaries')`)).Scan(&size)
	return size, db.explain(err)
}
