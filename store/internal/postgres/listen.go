package postgres

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/util/wait"
)

const (
	// quietPing is how long a connection may say nothing before it has to show that it is alive.
	quietPing = 30 * time.Second
	// pooledInterval is how often a process that is behind a pooler asks whether anything was committed.
	pooledInterval = 100 * time.Millisecond
)

// Listen gives notice of other processes' commits, until the context ends. Any notice can be missed.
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
	// A pooler greets with a process ID of its own. LISTEN would stay on a session that it lends to others, who would get the notices.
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

// poll gives notice if the revision is no longer the last one, and returns it. The writer has no need to ask.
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

// awaitNotices returns after [quietPing]. Listening again changes nothing, and serves as the ping.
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
		heard, err := conn.WaitForNotification(ctx)
		if err != nil {
			return
		}
		own := db.term.Load()
		mine := own != nil && own.Err() == nil && heard.Payload == strconv.FormatInt(own.number, 10)
		if !mine && len(notices) == 0 {
			notices <- struct{}{}
		}
	}
}
