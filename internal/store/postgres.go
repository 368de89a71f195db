package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollstamp/rollstamp/internal/store/kv"
	"github.com/rollstamp/rollstamp/internal/store/postgres"
)

const (
	// pollInterval is the most that a missed notice delays a watcher by.
	pollInterval = time.Second
	// blindPatience is how long watchers are kept without the database. Another process may be able to serve them.
	blindPatience = 10 * time.Second
)

// Postgres is one cluster's history in PostgreSQL. Any number of processes can read it, and the one that last called [Postgres.Lead] can write.
type Postgres struct {
	History
	*postgres.DB
}

func newPostgres(server *postgres.Server, cluster string) (*Postgres, error) {
	db, err := server.Cluster(cluster)
	return &Postgres{History: History{db: db}, DB: db}, err
}

// OpenPostgres opens a cluster's history, or begins one if there is none. A [postgres.Refusal] is final, and any other error may pass.
func OpenPostgres(ctx context.Context, server *postgres.Server, cluster string) (*Postgres, error) {
	s, err := newPostgres(server, cluster)
	if err == nil {
		err = s.Prepare(ctx, writeMeta)
	}
	if err != nil {
		return nil, err
	}
	return s, s.view(s.readOwnMeta)
}

// ReadPostgres opens a history that is there, with no more than the right to read. It does not verify it.
func ReadPostgres(server *postgres.Server, cluster string) (*Postgres, error) {
	s, err := newPostgres(server, cluster)
	if err != nil {
		return nil, err
	}
	return s, s.view(s.requireWhole)
}

func (s *Postgres) readOwnMeta(tx kv.Tx) error {
	if err := s.readMeta(tx); err != nil {
		return postgres.Refusal(fmt.Sprintf("the history of %s cannot be read: %v", s.DB, err))
	}
	return nil
}

func (s *Postgres) requireWhole(tx kv.Tx) error {
	return cmp.Or(s.requireFinished(tx), s.readOwnMeta(tx))
}

func (s *Postgres) requireFinished(tx kv.Tx) error {
	if tx.Bucket(bucketMeta).Get(keyMigrating) != nil {
		return postgres.Refusal(fmt.Sprintf("the history of %s is still being migrated; let that finish, or run it again", s.DB))
	}
	return nil
}

// Lead is [postgres.DB.Lead] for a recorder.
func (s *Postgres) Lead(ctx context.Context, clusterUID string) (context.Context, error) {
	// A claim would shut out a migration that is under way.
	if err := s.priorityView(s.requireWhole); err != nil && !errors.Is(err, postgres.ErrRewound) {
		return nil, err
	}
	term, err := s.takeOver(ctx, clusterUID)
	if err != nil {
		return nil, err
	}
	return term, s.priorityView(s.requireWhole)
}

func (s *Postgres) takeOver(ctx context.Context, clusterUID string) (context.Context, error) {
	s.hub.commits.Lock()
	defer s.hub.commits.Unlock()
	s.recent = nil // others may have written since
	return s.DB.Lead(ctx, clusterUID)
}

// Head implements [Store]. Once the database has gone back, it is how far this process had brought it, so that the loss shows.
func (s *Postgres) Head() (head Head, err error) {
	err = s.priorityView(func(tx kv.Tx) error {
		head = headIn(tx)
		return s.requireFinished(tx)
	})
	if written := s.written.Load(); errors.Is(err, postgres.ErrRewound) && written != nil {
		return *written, nil
	}
	return head, err
}

// Tail tells watchers of other processes' commits, until the context ends.
func (s *Postgres) Tail(ctx context.Context) {
	s.tail(ctx, s.Listen(ctx))
}

// Poll is [Postgres.Tail] with no connection of its own, and up to a second late.
func (s *Postgres) Poll(ctx context.Context) { s.tail(ctx, nil) }

func (s *Postgres) tail(ctx context.Context, noticed <-chan struct{}) {
	for reached, poll := time.Now(), time.Tick(pollInterval); ; {
		if s.catchUp() == nil {
			reached = time.Now()
		} else if time.Since(reached) > blindPatience {
			s.hub.dropAll()
		}
		select {
		case <-noticed:
		case <-poll:
		case <-ctx.Done():
			return
		}
	}
}
