//go:build integration

package postgres

import (
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

func TestASchemaIsUpgradedOnceAndWhole(t *testing.T) {
	database, err := pgtest.Start(t.Context(), "fsync=off")
	require.NoError(t, err)
	defer database.Stop()
	server, err := New(func() (string, error) { return database.URL(pgtest.Admin), nil })
	require.NoError(t, err)
	defer server.Close()

	released := migrations
	defer func() { migrations = released }()
	// release is a process of a version that has further migrations.
	release := func(further ...string) *DB {
		migrations = slices.Concat(released, further)
		db, err := server.Cluster("eu")
		require.NoError(t, err)
		return db
	}
	put := func(key string) func(kv.Tx) error {
		return func(tx kv.Tx) error { return tx.Bucket([]byte("meta")).Put([]byte(key), []byte("set")) }
	}
	requireStored := func(version int, keys string) {
		t.Helper()
		rows, err := database.Query(t.Context(), pgtest.Admin, `SELECT (SELECT version FROM rollstamp_eu.state), string_agg(encode(key, 'escape'), ' ' ORDER BY key) FROM rollstamp_eu.history`)
		require.NoError(t, err)
		require.Equal(t, strconv.Itoa(version)+"|"+keys, rows)
	}
	const addColumn = `ALTER TABLE {schema}.summaries ADD COLUMN later text`

	former := release()
	require.NoError(t, former.Prepare(t.Context(), put("first")))
	_, err = former.Lead(t.Context(), "uid")
	require.NoError(t, err)

	require.ErrorContains(t, release(addColumn, `SELECT 1/0`).Prepare(t.Context(), put("again")), "division by zero")
	requireStored(len(released), "first")
	release()
	require.NoError(t, former.Update(put("second")))

	// The column cannot be added twice, so this also shows that the failed attempt left none.
	var starting errgroup.Group
	for _, db := range []*DB{release(addColumn), release(addColumn), release(addColumn)} {
		starting.Go(func() error { return db.Prepare(t.Context(), put("again")) })
	}
	require.NoError(t, starting.Wait())

	release()
	require.ErrorContains(t, former.Update(put("late")), "run the Rollstamp that wrote it")
	requireStored(len(released)+1, "first second")
}
