//go:build integration

package store

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
)

func migrate(ctx context.Context, s *Postgres, from *File, progress func()) (changed bool, err error) {
	return s.Migrate(ctx, from, NewVerifier(nil, nil), func(string, int32) { progress() })
}

func TestEveryFormatMigratesWhole(t *testing.T) {
	t.Parallel()
	requireEveryFormatWhole(t, func(file *File) *History {
		c := newTenant(t)
		_, err := migrate(t.Context(), c.follow(), file, func() {})
		require.NoError(t, err)
		return &c.lead().History
	})
}

func TestAMigrationGoesOnFromWhereItStopped(t *testing.T) {
	file, c := opened(t, tempPath(t)), newTenant(t)
	from := &file.History
	joined := func(n int) Entry {
		return Entry{Record: "open", Routine: true, Event: v1.Event{Type: v1.EventJoined, ID: fmt.Sprint("alias", n), Generation: int64(n + 2)}}
	}
	_, err := from.Append(Batch{Entries: []Entry{started("open", "bank", "api"), joined(0), joined(1)}, Workloads: map[types.UID][]byte{"gone": []byte("1")}})
	require.NoError(t, err)
	bulky(t, from, 0, 900)

	interrupted, interrupt := context.WithCancel(t.Context())
	_, err = migrate(interrupted, c.follow(), file, interrupt)
	require.ErrorIs(t, err, context.Canceled)
	_, err = c.follow().Lead(t.Context(), "uid")
	require.ErrorContains(t, err, "still being migrated")
	_, err = ReadPostgres(connected(t, database(t).URL(c.name)), c.name)
	require.ErrorContains(t, err, "still being migrated")
	c.link.RepliesToLose.Store(1)
	_, err = migrate(t.Context(), c.follow(), file, func() {})
	require.ErrorContains(t, err, "no answer")
	requireChange := func(want bool) {
		changed, err := migrate(t.Context(), c.follow(), file, func() {})
		require.NoError(t, err)
		require.Equal(t, want, changed)
	}
	requireChange(true)
	requireChange(false)

	// The recorder has gone on with the file meanwhile.
	_, err = from.Append(Batch{Entries: []Entry{joined(2), joined(3)}, Workloads: map[types.UID][]byte{"gone": nil, "new": []byte("2")}})
	require.NoError(t, err)
	prune(t, from, Retention{Since: minute(400)})
	requireChange(true)
	require.NoError(t, from.MoveCursor("sink", 7))
	requireChange(false)

	s := c.lead()
	require.Equal(t, export(t, from, ""), export(t, &s.History, ""))
	require.Equal(t, all(t, from, Filter{}), all(t, &s.History, Filter{}))
	require.Equal(t, fmt.Sprint(len(all(t, from, Filter{}))), c.must("SELECT count(*) FROM SCHEMA.rollouts"))
	require.Equal(t, *from.written.Load(), must(s.Head())(t))
	require.Equal(t, map[types.UID][]byte{"new": []byte("2")}, must(s.Workloads())(t))
	require.Equal(t, map[string]uint64{"sink": 7}, must(s.KeepCursors([]string{"sink"}))(t))
	require.Equal(t, "open", must(s.Get("alias2"))(t).Name)

	commit(t, &s.History, became("open", v1.StateSucceeded))
	requireChange(false)
	commit(t, &s.History, progress("open"))
	require.NoError(t, s.Check())
}

func TestAMigrationReplacesNoHistory(t *testing.T) {
	file, c := opened(t, tempPath(t)), newTenant(t)
	twoTenants(t, &file.History, 0, 2, v1.StateFailed)
	s := c.lead()
	_, err := migrate(t.Context(), c.follow(), file, func() {})
	require.ErrorContains(t, err, "a recorder already writes")
	for _, id := range []string{"shorter", "longer"} {
		commit(t, &s.History, started(id, "shop", "web"))
		_, err = migrate(t.Context(), c.follow(), file, func() {})
		require.ErrorContains(t, err, "already has another history")
		commit(t, &s.History, slices.Repeat([]Entry{progress(id)}, 30)...)
	}
}

func TestAFileThatWasTamperedWithGivesNoUsableCopy(t *testing.T) {
	file, c := opened(t, tempPath(t)), newTenant(t)
	twoTenants(t, &file.History, 0, 2, v1.StateFailed)
	defer tamper(t, &file.History, row{bucket: bucketJournal, key: key(6)})()
	_, err := migrate(t.Context(), c.follow(), file, func() {})
	require.ErrorAs(t, err, new(journal.Fault))
	_, err = c.follow().Lead(t.Context(), "uid")
	require.ErrorContains(t, err, "still being migrated")
	_, err = c.follow().Head()
	require.ErrorContains(t, err, "still being migrated")
}
