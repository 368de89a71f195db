//go:build integration

package notify

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store"
)

func inPostgres(t *testing.T) *store.History {
	database, err := pgtest.Start(t.Context(), "fsync=off")
	require.NoError(t, err)
	t.Cleanup(database.Stop)
	server, err := store.Connect(func() (string, error) { return database.URL(pgtest.Admin), nil })
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, server.Close()) })
	history, err := store.OpenPostgres(t.Context(), server, "test")
	require.NoError(t, err)
	_, err = history.Lead(context.Background(), "uid")
	require.NoError(t, err)
	return &history.History
}

func TestDeliveryFromPostgreSQL(t *testing.T) {
	t.Parallel()
	testDelivery(t, newPost(t, inPostgres(t)))
}
