//go:build integration && full

package store

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
)

func TestAnotherRecordersCommitsAreNoticedBehindPgBouncer(t *testing.T) {
	server := ownServer(t, "log_statement=all", "logging_collector=on", "log_filename=statements")
	url := must(server.PgBouncer(t.Context()))(t)
	s := leading(t, connected(t, url), "eu")
	standby := must(OpenPostgres(t.Context(), connected(t, url), "eu"))(t)
	// Unlike Tail, this has no poll to fall back on.
	notices := standby.schema.Listen(t.Context())
	for i := range 5 {
		id := fmt.Sprint("id", i)
		commit(t, &s.History, started(id, "shop", "web"), became(id, v1.StateSucceeded))
		select {
		case <-notices:
		case <-time.After(20 * time.Second):
			require.Fail(t, "no notice came", id)
		}
		requireEvents(t, standby, id, 2)
	}
	require.NoError(t, standby.Check())
	log := must(server.Query(t.Context(), pgtest.Admin, "SELECT pg_read_file('log/statements')"))(t)
	require.Contains(t, log, "pg_notify")
	require.NotContains(t, log, "LISTEN", "it would stay on a session that the pooler gives to others")
}
