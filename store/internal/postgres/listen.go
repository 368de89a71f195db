package postgres

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// quietPing is how often the listening connection is checked for being alive.
	quietPing = 30 * time.Second
	// pooledInterval is how often a process that is behind a pooler asks whether anything was committed.
	pooledInterval = 100 * time.Millisecond
)

// Listen signals on the returned channel when another process commits, until the context ends.
// Signals can be lost, so the caller must also poll.
func (db *DB) Listen(ctx context.Context) <-chan struct{} {
	notices := make(chan struct{}, 1)
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		_ = db.listen(ctx, notices) // whatever is wrong, the next read reports it
	}, time.Second)
	return notices
}

func (db *DB) listen(ctx context.Context, notices chan<- struct{}) error {
	config, err := db.server.config()
	if err != nil {
		return err
	}
	opened := db.server.reconnectedAt.Load()
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	// A pooler is detected by its process ID at connection, which differs from the backend's.
	// Behind a pooler this polls, since LISTEN would stay on a session that other clients borrow.
	var pid uint32
	if err := ask(ctx, conn, `SELECT pg_backend_pid()`, &pid); err != nil {
		return err
	}
	for last := int64(0); ctx.Err() == nil && db.server.reconnectedAt.Load() == opened; {
		if pid != conn.PgConn().PID() {
			last, err = db.poll(ctx, conn, last, notices)
		} else {
			err = db.awaitNotices(ctx, conn, notices)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func ask(ctx context.Context, conn *pgx.Conn, statement string, into any) error {
	ctx, cancel := bounded(ctx)
	defer cancel()
	return conn.QueryRow(ctx, statement).Scan(into)
}

// poll returns the current revision, and signals if it differs from last. The writer skips the query, since no other process can commit.
func (db *DB) poll(ctx context.Context, conn *pgx.Conn, last int64, notices chan<- struct{}) (revision int64, err error) {
	time.Sleep(pooledInterval)
	if own := db.term.Load(); own != nil && own.Err() == nil {
		return last, nil
	}
	if err = ask(ctx, conn, db.sql(`SELECT revision FROM {schema}.state`), &revision); err == nil && revision != last && len(notices) == 0 {
		notices <- struct{}{}
	}
	return revision, err
}

// awaitNotices forwards notifications for [quietPing], and then returns. Repeating LISTEN is harmless, and serves as the ping.
func (db *DB) awaitNotices(ctx context.Context, conn *pgx.Conn, notices chan<- struct{}) error {
	attempt, cancel := bounded(ctx)
	defer cancel()
	_, err := conn.Exec(attempt, db.sql(`LISTEN {schema}`))
	if err == nil {
		db.passOn(ctx, conn, notices)
	}
	return err
}

func (db *DB) passOn(ctx context.Context, conn *pgx.Conn, notices chan<- struct{}) {
	ctx, cancel := context.WithTimeout(ctx, quietPing)
	defer cancel()
	for {
		notification, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		own := db.term.Load()
		mine := own != nil && own.Err() == nil && notification.Payload == strconv.FormatInt(own.number, 10)
		if !mine && len(notices) == 0 {
			notices <- struct{}{}
		}
	}
}
