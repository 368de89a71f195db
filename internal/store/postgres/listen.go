package postgres

import (
	"context"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/util/wait"
)

// quietPing is how long a connection may say nothing before it has to show that it is alive.
const quietPing = 30 * time.Second

// Listen gives notice of other processes' commits, until the context ends. Any notice can be missed, and behind a transaction pooler all are.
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
	conn, err := pgx.ConnectConfig(ctx, config.ConnConfig)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	for ctx.Err() == nil {
		// Listening again changes nothing, and serves as the ping.
		attempt, cancel := bounded(ctx)
		_, err := conn.Exec(attempt, db.sql(`LISTEN {schema}`))
		if cancel(); err != nil {
			return err
		}
		db.passOn(ctx, conn, notices)
	}
	return nil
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
