//go:build integration

package bench

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func startPostgres(b *testing.B, settings ...string) *pgtest.Server {
	database, err := pgtest.Start(b.Context(), settings...)
	require.NoError(b, err)
	b.Cleanup(database.Stop)
	return database
}

// BenchmarkPostgresHistory only reads, so filling the database need not wait for the disk.
func BenchmarkPostgresHistory(b *testing.B) {
	database := startPostgres(b, "fsync=off", "full_page_writes=off", "shared_buffers=1GB", "max_wal_size=4GB")
	server, err := store.Connect(func() (string, error) { return database.URL(pgtest.Admin), nil })
	require.NoError(b, err)
	defer server.Close()
	both := [2]history{plan(*rollouts), plan(10_000)}
	var stores [2]*store.Postgres
	for i, h := range both {
		stores[i], err = store.OpenPostgres(b.Context(), server, fmt.Sprint("c", i))
		require.NoError(b, err)
		_, err = stores[i].Lead(b.Context(), "uid")
		require.NoError(b, err)
		h.fill(b, &stores[i].History)
	}
	// That ends the work which the filling left behind, and brings the tables into the page cache.
	require.NoError(b, database.Exec(b.Context(), "VACUUM ANALYZE"))
	size, err := stores[0].DiskBytes(b.Context())
	require.NoError(b, err)
	each := func(bytes int64) string { return measure.Size(float64(bytes) / float64(both[0].rollouts)) }
	measure.Row("PostgreSQL's disk for an ordinary rollout, and what retention counts", each(size)+", "+each(stores[0].UsedBytes()), "", true)
	compareLookups(b, both, [2]*store.History{&stores[0].History, &stores[1].History})
}

func BenchmarkFailover(b *testing.B) {
	r := newRig(b).installWatchingAll(controlplane.Wiring{Postgres: startPostgres(b).URL(pgtest.Admin), Cluster: "bench"})
	stopped, killed := r.failOver(5, func(n int) func() {
		return func() { r.Wait(r.Apply(harness.App{Image: r.Image(n)})).Ends(v1.StateSucceeded) }
	})
	measure.Within("from the leader's orderly stop to the next verdict, the slowest of 5", stopped.P(100), 3*time.Second)
	measure.Within("from its kill -9 to the next verdict, the slowest of 5", killed.P(100), 10*time.Second)

	r.populate(*workloads)
	for _, recorder := range r.Recorders {
		require.NoError(b, recorder.Start())
	}
	stopped, killed = r.failOver(3, func(n int) func() {
		pipeline, complete := r.openRollout(fmt.Sprint("web-", n))
		return func() {
			complete()
			pipeline.Ends(v1.StateSucceeded)
		}
	})
	measure.Within(fmt.Sprintf("at %d workloads, from an orderly stop to a waiting pipeline's verdict, the slowest of 3", *workloads), stopped.P(100), 3*time.Second)
	measure.Within("from a kill -9", killed.P(100), 10*time.Second)
}

// failOver calls prepare before each fault, and its result right after. It times the fault together with that.
func (r *rig) failOver(times int, prepare func(n int) (awaitVerdict func())) (stopped, killed measure.Series) {
	for n := range 2 * times {
		r.awaitLong()
		awaitVerdict := prepare(n)
		leader, err := r.Leader(r.Context())
		require.NoError(r, err)
		if n%2 == 0 {
			stopped.Time(func() {
				require.NoError(r, leader.Stop())
				awaitVerdict()
			})
		} else {
			killed.Time(func() {
				leader.Kill()
				awaitVerdict()
			})
		}
		require.NoError(r, leader.Start())
	}
	r.awaitLong()
	return stopped, killed
}
