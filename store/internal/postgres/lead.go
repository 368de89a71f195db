package postgres

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
)

// term is one process's time as the writer.
type term struct {
	context.Context
	end    context.CancelCauseFunc
	number int64

	// known caches what this term has read and written, and is valid as of the state in last. It is nil after an error.
	// Both fields are guarded by DB.writing.
	known *cache
	last  state
}

// Lead makes this process the writer. From then on the database refuses commits from any earlier writer.
// The returned context ends with ctx, or when this process notices that another has taken over.
// The first non-empty clusterUID claims the history for that cluster. An empty UID works only on an unclaimed history.
func (db *DB) Lead(ctx context.Context, clusterUID string) (context.Context, error) {
	if err := db.Admits(clusterUID); err != nil {
		return nil, err
	}
	db.writing.Lock()
	defer db.writing.Unlock()
	own := &term{}
	var batch pgx.Batch
	// A writer that was cut off in the middle of a commit holds its lock until the server notices, which can take hours.
	batch.Queue(db.sql(`
		SELECT pg_terminate_backend(pid) FROM pg_locks JOIN pg_stat_activity USING (pid)
		WHERE relation = '{schema}.state'::regclass AND datname = current_database() AND mode = 'RowExclusiveLock'
			AND usename = current_user AND pid <> pg_backend_pid() AND xact_start < now() - interval '1 second'`))
	// The new revision is at least the current time, so that no revision is used twice after the database was restored.
	batch.Queue(db.sql(`
		UPDATE {schema}.state SET cluster_uid = nullif($1, ''), (term, revision) = (
			SELECT next, next FROM greatest(revision + 1, $2::bigint + 1, (extract(epoch FROM now()) * 1e6)::bigint) next)
		WHERE coalesce(cluster_uid, $1) = $1 AND version = {version} RETURNING term`), clusterUID, db.seen.Load()).
		QueryRow(func(row pgx.Row) error { return row.Scan(&own.number) })
	attempt, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	if err := db.server.recorder.SendBatch(attempt, &batch).Close(); errors.Is(err, pgx.ErrNoRows) {
		return nil, cmp.Or(db.Admits(clusterUID), errOvertaken)
	} else if err != nil {
		return nil, db.explain(err)
	}
	own.Context, own.end = context.WithCancelCause(ctx)
	db.see(own.number)
	if former := db.term.Swap(own); former != nil {
		former.end(ErrNotWriter)
	}
	return own, nil
}

// Admits returns the error with which [DB.Lead] would refuse a cluster, if any.
func (db *DB) Admits(clusterUID string) error {
	switch now, err := db.readState(db.server.recorder); {
	case err != nil && !errors.Is(err, ErrRewound):
		return err
	case now.clusterUID == "" || now.clusterUID == clusterUID:
		return nil
	case clusterUID == "":
		return refuse("a recorder already writes the history of %s; give another name", db)
	}
	return refuse("another cluster has the name of %s; give this one its own or, if it replaces the other, run: %s",
		db, db.sql(`UPDATE {schema}.state SET cluster_uid = NULL`))
}

// Heartbeat records that the writer is alive, and whether it is up to date, for clients that read the database directly.
func (db *DB) Heartbeat(ctx context.Context, current bool) error {
	own := db.term.Load()
	if own == nil {
		return ErrNotWriter
	}
	ctx, cancel := bounded(ctx)
	defer cancel()
	_, err := db.server.recorder.Exec(ctx, db.sql(`UPDATE {schema}.state SET present_at = now(), current_at = CASE WHEN $2 THEN now() ELSE current_at END WHERE term = $1`), own.number, current)
	return db.explain(err)
}

// HeartbeatAge is the time since the last [DB.Heartbeat] (Alive), and since the last one with current set (Current).
type HeartbeatAge struct{ Alive, Current time.Duration }

// HeartbeatAge returns the age of the heartbeats, by the database server's clock.
func (db *DB) HeartbeatAge() (HeartbeatAge, error) {
	now, err := db.readState(db.server.recorder)
	return now.heartbeatAge, err
}
