package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rollstamp/rollstamp/store/internal/kv"
	"github.com/rollstamp/rollstamp/store/internal/postgres"
)

const (
	// pollInterval bounds how long a missed notification delays a watcher.
	pollInterval = time.Second
	// unreachablePatience is how long watches stay open while the database is unreachable.
	// Then they are closed, since another process may be able to serve them.
	unreachablePatience = 10 * time.Second
)

// Postgres is one cluster's history in PostgreSQL. Any number of processes can read it, and the one that last called [Postgres.Lead] can write.
type Postgres struct {
	History
	schema *postgres.DB
}

func newPostgres(database *Database, cluster string) (*Postgres, error) {
	schema, err := database.server.Cluster(cluster)
	return &Postgres{History: History{db: schema}, schema: schema}, err
}

// OpenPostgres opens a cluster's history, or begins one if there is none. A [Refusal] is final, and any other error is worth another try.
func OpenPostgres(ctx context.Context, database *Database, cluster string) (*Postgres, error) {
	s, err := newPostgres(database, cluster)
	if err == nil {
		err = s.schema.Prepare(ctx, writeMeta)
	}
	if err != nil {
		return nil, err
	}
	return s, s.view(s.readOwnMeta)
}

// ReadPostgres opens a cluster's existing history, and needs only the right to read. It does not verify the history.
func ReadPostgres(database *Database, cluster string) (*Postgres, error) {
	s, err := newPostgres(database, cluster)
	if err != nil {
		return nil, err
	}
	return s, s.view(s.requireWhole)
}

func (s *Postgres) readOwnMeta(tx kv.Tx) error {
	if err := s.readMeta(tx); err != nil {
		return postgres.Refusal(fmt.Sprintf("the history of %s cannot be read: %v", s.schema, err))
	}
	return nil
}

func (s *Postgres) requireWhole(tx kv.Tx) error {
	return cmp.Or(s.requireFinished(tx), s.readOwnMeta(tx))
}

func (s *History) requireFinished(tx kv.Tx) error {
	if tx.Bucket(bucketMeta).Get(keyMigrating) != nil {
		return postgres.Refusal(fmt.Sprintf("the history of %s is still being migrated; let that finish, or run it again", s.db))
	}
	return nil
}

// Lead makes this process the only writer, until ctx ends or another process calls Lead. The context that it returns ends then too.
// The first call ties the history to a cluster's UID, and any other UID is refused from then on.
func (s *Postgres) Lead(ctx context.Context, clusterUID string) (context.Context, error) {
	// Taking over would lock out a running migration, so check for one first.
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
	return s.schema.Lead(ctx, clusterUID)
}

// Admits returns the error with which [Postgres.Lead] would refuse a cluster, if any.
func (s *Postgres) Admits(clusterUID string) error { return s.schema.Admits(clusterUID) }

// Heartbeat notes that the writer is alive, and whether it has recorded all that has happened so far.
func (s *Postgres) Heartbeat(ctx context.Context, current bool) error {
	return s.schema.Heartbeat(ctx, current)
}

// SinceHeartbeat returns the age of the last heartbeat, and of the last one that was current, by the database's clock.
func (s *Postgres) SinceHeartbeat() (alive, current time.Duration, err error) {
	age, err := s.schema.HeartbeatAge()
	return age.Alive, age.Current, err
}

// DiskBytes returns the size of the history's tables, with their indexes and free space.
func (s *Postgres) DiskBytes(ctx context.Context) (int64, error) { return s.schema.DiskBytes(ctx) }

// String names the cluster and the database, with no password.
func (s *Postgres) String() string { return s.schema.String() }

// Tail delivers other processes' commits to this process's watches. It blocks until the context ends.
func (s *Postgres) Tail(ctx context.Context) {
	s.tail(ctx, s.schema.Listen(ctx))
}

// Poll is like [Postgres.Tail], but polls instead of holding a connection for LISTEN, so changes arrive up to a second late.
func (s *Postgres) Poll(ctx context.Context) { s.tail(ctx, nil) }

func (s *Postgres) tail(ctx context.Context, noticed <-chan struct{}) {
	for reached, poll := time.Now(), time.Tick(pollInterval); ; {
		if s.catchUp() == nil {
			reached = time.Now()
		} else if time.Since(reached) > unreachablePatience {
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
