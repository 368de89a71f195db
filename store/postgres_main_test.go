//go:build integration

package store

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
)

var (
	sharedServer *pgtest.Server
	// startSharedServer waits for the first test that needs it, so that a run of the bbolt tests starts none.
	startSharedServer = sync.OnceValue(func() (err error) {
		sharedServer, err = pgtest.Start(context.Background(), "fsync=off")
		return err
	})
	clusters atomic.Int64
	// admin is a pool that most tests share.
	admin = sync.OnceValues(func() (*Database, error) { return connect(sharedServer.URL(pgtest.Admin)) })
)

func TestMain(m *testing.M) {
	databases["PostgreSQL"] = inPostgres
	m.Run()
	if sharedServer != nil {
		sharedServer.Stop()
	}
}

func database(t require.TestingT) *pgtest.Server {
	require.NoError(t, startSharedServer())
	return sharedServer
}

func inPostgres(t testingT) func() *History {
	database(t)
	server, err := admin()
	require.NoError(t, err)
	name := newCluster()
	var s *Postgres
	t.Cleanup(func() { require.NoError(t, s.Check()) })
	return func() *History {
		s = leading(t, server, name)
		return &s.History
	}
}

func connect(url string) (*Database, error) {
	return Connect(func() (string, error) { return url, nil })
}

func newCluster() string { return fmt.Sprint("c", clusters.Add(1)) }

func leading(t require.TestingT, server *Database, cluster string) *Postgres {
	s, err := OpenPostgres(context.Background(), server, cluster)
	require.NoError(t, err)
	_, err = s.Lead(context.Background(), "uid")
	require.NoError(t, err)
	signWith(&s.History, 1)
	return s
}
