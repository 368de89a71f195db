//go:build integration

package store

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store/internal/postgres"
)

func ownServer(t *testing.T, settings ...string) *pgtest.Server {
	server := must(pgtest.Start(t.Context(), append(settings, "fsync=off")...))(t)
	t.Cleanup(server.Stop)
	return server
}

// replicated is a history on a server whose commits wait for its replica. The writer is given both hosts.
func replicated(t *testing.T) (s *Postgres, primary, replica *pgtest.Server) {
	primary = ownServer(t)
	replica = must(primary.Replica(t.Context()))(t)
	t.Cleanup(replica.Stop)
	configure(t, primary, "synchronous_standby_names = '*'")
	awaitRows(t, primary, "SELECT sync_state FROM pg_stat_replication", "sync")
	url := strings.Replace(primary.URL(pgtest.Admin), primary.Address, replica.Address+","+primary.Address, 1)
	s = leading(t, connected(t, url+"?target_session_attrs=read-write"), "eu")
	commit(t, &s.History, started("a", "shop", "web"))
	return s, primary, replica
}

func configure(t *testing.T, server *pgtest.Server, setting string) {
	require.NoError(t, cmp.Or(server.Exec(t.Context(), "ALTER SYSTEM SET "+setting), server.Exec(t.Context(), "SELECT pg_reload_conf()")))
}

func awaitRows(t *testing.T, server *pgtest.Server, statement, want string) {
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		rows, err := server.Query(t.Context(), pgtest.Admin, statement)
		require.NoError(c, err)
		require.Equal(c, want, rows)
	}, time.Minute, 20*time.Millisecond)
}

func TestAWriterGoesOnWithAPromotedReplica(t *testing.T) {
	s, primary, replica := replicated(t)
	primary.Crash()
	batch := Batch{ID: "across", Entries: []Entry{became("a", v1.StateSucceeded), started("b", "shop", "web")}}
	for range 2 {
		_, err := s.Append(batch)
		require.ErrorContains(t, err, "no answer from PostgreSQL")
		require.NotErrorAs(t, err, new(postgres.Refusal))
	}
	require.NoError(t, replica.Exec(t.Context(), "SELECT pg_promote()"))
	require.Eventually(t, func() bool {
		_, err := s.Append(batch)
		return err == nil
	}, time.Minute, 10*time.Millisecond)
	requireEvents(t, s, "a", 2)
	requireEvents(t, s, "b", 1)
}

func TestAPromotedReplicaThatLaggedIsNoticed(t *testing.T) {
	s, primary, replica := replicated(t)
	replica.Crash()
	configure(t, primary, "synchronous_standby_names = ''")
	commit(t, &s.History, became("a", v1.StateFailed))
	primary.Crash()
	require.NoError(t, cmp.Or(replica.Resume(t.Context()), replica.Exec(t.Context(), "SELECT pg_promote()")))
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := s.Append(Batch{Entries: []Entry{started("b", "shop", "web")}})
		require.ErrorIs(c, err, postgres.ErrRewound)
	}, time.Minute, 10*time.Millisecond)
	require.Equal(t, "a|Progressing", must(replica.Query(t.Context(), pgtest.Admin, "SELECT id, state FROM rollstamp_eu.rollouts"))(t))
}

func TestAReplicaCanBeReadAndWatched(t *testing.T) {
	s, _, replica := replicated(t)
	awaitRows(t, replica, "SELECT id FROM rollstamp_eu.rollouts", "a")
	reader := must(ReadPostgres(connected(t, replica.URL(pgtest.Auditor)), "eu"))(t)
	go reader.Poll(t.Context())
	events := must(reader.Watch(t.Context(), Filter{}, version(t, &reader.History)))(t)
	commit(t, &s.History, became("a", v1.StateFailed))
	require.Equal(t, v1.StateFailed, (<-events).Object.(*v1.RolloutRecord).Status.State)
	require.NoError(t, reader.Check())
}

func TestTheServersCertificateIsChecked(t *testing.T) {
	server := ownServer(t)
	open := func(authority []byte) error {
		path := filepath.Join(t.TempDir(), "ca.crt")
		require.NoError(t, os.WriteFile(path, authority, 0o600))
		_, err := OpenPostgres(t.Context(), connected(t, server.URL(pgtest.Admin)+"?sslmode=verify-full&sslrootcert="+path), "eu")
		return err
	}
	certificate, key, err := keys.Loopback()
	another, _, errAnother := keys.Loopback()
	require.NoError(t, cmp.Or(err, errAnother, server.WriteFile("data/server.crt", certificate), server.WriteFile("data/server.key", key)))
	require.ErrorContains(t, open(certificate), "server refused TLS")

	configure(t, server, "ssl = on")
	awaitRows(t, server, "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()", "t")
	require.NoError(t, open(certificate))
	err = open(another)
	require.ErrorContains(t, err, "unknown authority")
	require.NotRegexp(t, "\n|"+pgtest.Password, err.Error())
}
