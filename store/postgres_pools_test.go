//go:build integration

package store

import (
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

func TestRecordersLeaveAFormerPrimaryThatIsReadOnly(t *testing.T) {
	first, primary, replica := replicated(t)
	link := must(primary.NewLink(t.Context(), "127.0.0.1"))(t)
	t.Cleanup(link.Close)
	standby := must(OpenPostgres(t.Context(), connected(t, link.URL(pgtest.Admin)), "eu"))(t)
	s := leading(t, connected(t, link.URL(pgtest.Admin)), "eu")
	require.NoError(t, first.Check())
	commit(t, &s.History, started("b", "shop", "web"))
	requireEvents(t, s, "b", 1)
	requireEvents(t, standby, "b", 1)

	configure(t, primary, "default_transaction_read_only = on")
	awaitRows(t, primary, "SHOW transaction_read_only", "on")
	require.NoError(t, replica.Exec(t.Context(), "SELECT pg_promote()"))
	link.PointAt(replica)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		_, err := s.Append(Batch{ID: "across", Entries: []Entry{became("b", v1.StateSucceeded)}})
		require.NoError(c, err)
	}, 20*time.Second, 10*time.Millisecond)
	requireEvents(t, s, "b", 2)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		record, err := standby.Get("b")
		require.NoError(c, err)
		require.Equal(c, v1.StateSucceeded, record.Status.State)
	}, 20*time.Second, 10*time.Millisecond)
}

func TestADatabaseThatIsReadOnlyForAllIsStillRead(t *testing.T) {
	server := ownServer(t)
	s := leading(t, connected(t, server.URL(pgtest.Admin)), "eu")
	commit(t, &s.History, started("a", "shop", "web"))
	configure(t, server, "default_transaction_read_only = on")
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.ErrorContains(c, s.Heartbeat(t.Context(), true), "read-only")
	}, time.Minute, 10*time.Millisecond)
	requireEvents(t, s, "a", 1)
}

func TestReadersCannotStarveTheWriter(t *testing.T) {
	s := leading(t, connected(t, database(t).URL(pgtest.Admin)+"?pool_max_conns=2"), newCluster())
	commit(t, &s.History, started("a", "shop", "web"))
	from := version(t, &s.History)
	events := must(s.Watch(t.Context(), Filter{}, from))(t)

	var reading, readers sync.WaitGroup
	release := make(chan struct{})
	defer readers.Wait()
	defer close(release)
	for range 2 {
		reading.Add(1)
		readers.Go(func() {
			assert.NoError(t, s.view(func(kv.Tx) error {
				reading.Done()
				<-release
				return nil
			}))
		})
	}
	reading.Wait()
	readers.Go(func() {
		late, err := s.Watch(t.Context(), Filter{}, from)
		if assert.NoError(t, err) {
			assert.Equal(t, v1.StateSucceeded, (<-late).Object.(*v1.RolloutRecord).Status.State)
		}
	})

	began := time.Now()
	require.NoError(t, s.Heartbeat(t.Context(), true))
	must(s.Head())(t)
	must(s.PrunedBefore())(t)
	require.True(t, must(s.Has("a"))(t))
	commit(t, &s.History, became("a", v1.StateSucceeded))
	require.Equal(t, v1.StateSucceeded, (<-events).Object.(*v1.RolloutRecord).Status.State)
	require.Less(t, time.Since(began), 20*time.Second, "it waited for a reader to time out")
}
