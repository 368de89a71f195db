package store

import (
	"bytes"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/internal/pgtest"
	"github.com/rollstamp/rollstamp/internal/store/kv"
	"github.com/rollstamp/rollstamp/internal/store/postgres"
)

var (
	database *pgtest.Server
	clusters atomic.Int64
	// admin is a pool that most tests share.
	admin = sync.OnceValues(func() (*postgres.Server, error) { return connect(database.URL(pgtest.Admin)) })
)

func TestMain(m *testing.M) {
	var err error
	// A fuzzer's workers are killed, which would leave their folders behind, and have no use for one.
	if flag.Parse(); flag.Lookup("test.fuzzworker").Value.String() == "false" {
		if database, err = pgtest.Start(context.Background(), "fsync=off"); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		defer database.Stop()
	}
	m.Run()
}

// testingT is a test, or one case of a property.
type testingT interface {
	require.TestingT
	Cleanup(func())
}

// maker begins a history, which is checked when the test ends. Each call of open ends the process before, and starts another on it.
type maker func(t testingT) (open func() *History)

func onBoth(t *testing.T, test func(*testing.T, maker)) {
	t.Run("bbolt", func(t *testing.T) { test(t, inFile) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, inPostgres) })
}

func inFile(t testingT) func() *History {
	dir, err := os.MkdirTemp("", "rollstamp-store-")
	require.NoError(t, err)
	var s *Bolt
	t.Cleanup(func() { require.NoError(t, errors.Join(s.Check(), s.Close(), os.RemoveAll(dir))) })
	return func() *History {
		if s != nil {
			require.NoError(t, s.Close())
		}
		s, err = openSigned(filepath.Join(dir, "history.db"))
		require.NoError(t, err)
		s.file.NoSync = true
		return &s.History
	}
}

func inPostgres(t testingT) func() *History {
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

func connect(url string) (*postgres.Server, error) {
	return postgres.New(func() (string, error) { return url, nil })
}

func newCluster() string { return fmt.Sprint("c", clusters.Add(1)) }

func leading(t require.TestingT, server *postgres.Server, cluster string) *Postgres {
	s, err := OpenPostgres(context.Background(), server, cluster)
	require.NoError(t, err)
	_, err = s.Lead(context.Background(), "uid")
	require.NoError(t, err)
	signWith(&s.History, 1)
	return s
}

// tamper changes a row behind the history's back, and returns what undoes that.
func tamper(t require.TestingT, s *History, change row) (undo func()) {
	was := row{bucket: change.bucket, key: change.key}
	require.NoError(t, s.update(func(tx kv.Tx) error {
		was.value = bytes.Clone(tx.Bucket(change.bucket).Get(change.key))
		return (&writer{tx: tx}).putRows([]row{change})
	}))
	return func() { tamper(t, s, was) }
}
