package store

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

var (
	commitA = "4e1a9c2" + strings.Repeat("a", 33)
	commitB = "4e1a9c2" + strings.Repeat("b", 33)
	commitC = strings.Repeat("c", 40)
)

func sourced(id, sha string, others ...v1.Revision) Entry {
	return Entry{Record: id, Event: v1.Event{Type: v1.EventSourced, Source: &v1.Source{Revision: v1.Revision{Commit: sha}, Others: others}}}
}

func claimedCommit(id, sha string) Entry {
	return Entry{Record: id, Event: v1.Event{Type: v1.EventClaimed, Claims: v1.Claims{v1.ClaimCommit: sha}}}
}

func withCause(entry Entry, cause v1.Cause) Entry {
	entry.Spec.Cause = cause
	return entry
}

func listedIDs(t *testing.T, s *History, filter Filter) (ids []string) {
	for _, r := range all(t, s, filter) {
		ids = append(ids, r.Name)
	}
	return ids
}

func commitKey(t *testing.T, s *History, id string) (k []byte) {
	require.NoError(t, s.view(func(tx kv.Tx) error {
		k = must(findRecord(tx, id))(t).commitRows()[0].key
		return nil
	}))
	return k
}

func TestALookupByCommit(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		commit(t, s,
			started("a", "shop", "web"), sourced("a", commitA, v1.Revision{Commit: commitC, Unchanged: true}),
			started("b", "shop", "web"), sourced("b", commitB, v1.Revision{Commit: commitC}),
			started("elsewhere", "bank", "web"), sourced("elsewhere", commitA),
			started("claim", "shop", "api"), claimedCommit("claim", strings.ToUpper(commitA[:9])),
			withCause(started("sync", "shop", "argocd/shop"), v1.CauseSync), sourced("sync", commitA),
			withCause(started("app", "shop", "argocd/shop"), v1.CauseApplication), sourced("app", ""))
		cause := func(cause v1.Cause) fields.Selector { return fields.OneTermEqualSelector(v1.FieldCause, string(cause)) }
		for _, c := range []struct {
			filter Filter
			want   []string
		}{
			{Filter{Namespace: "shop", Commit: commitA}, []string{"claim", "a"}},
			{Filter{Namespace: "shop", Commit: "4e1a"}, []string{"claim", "b", "a"}},
			{Filter{Commit: commitA}, []string{"claim", "elsewhere", "a"}},
			{Filter{Commit: commitC}, []string{"b"}},
			{Filter{Namespace: "shop", Commit: commitA, Fields: cause(v1.CauseSync)}, []string{"sync"}},
			{Filter{Namespace: "shop", Fields: cause(v1.CauseApplication)}, []string{"app"}},
			{Filter{Namespace: "bank", Fields: cause(v1.CauseApplication)}, nil},
			{Filter{Namespace: "shop"}, []string{"claim", "b", "a"}},
		} {
			require.Equal(t, c.want, listedIDs(t, s, c.filter), "%+v", c.filter)
		}

		undo := tamper(t, s, row{bucket: bucketByCommit, key: commitKey(t, s, "a")})
		require.ErrorContains(t, s.view(checkAll), "the index by-commit is wrong about rollout a")
		undo()
	})
}

func TestClaimsFromTheFirstReleaseAreFoundAndThenIndexed(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		entries := []Entry{started("old", "shop", "web"), claimedCommit("old", commitA)}
		for n := range indexedPerCommit {
			entries = append(entries, started(fmt.Sprint(n), "shop", "web"))
		}
		commit(t, s, entries...)
		oldRow := commitKey(t, s, "old")
		tamper(t, s, row{bucket: bucketByCommit, key: oldRow})
		tamper(t, s, row{bucket: bucketMeta, key: keyIndexed})
		require.Equal(t, []string{"old"}, listedIDs(t, s, Filter{Commit: commitA}))

		commit(t, s, started("new", "shop", "web"), claimedCommit("new", commitA))
		require.Equal(t, []string{"new", "old"}, listedIDs(t, s, Filter{Commit: commitA}))
		require.NoError(t, s.view(checkAll))

		require.NoError(t, s.IndexCommits(t.Context()))
		require.Equal(t, []string{"new", "old"}, listedIDs(t, s, Filter{Commit: commitA}))
		require.NoError(t, s.view(func(tx kv.Tx) error {
			require.LessOrEqual(t, indexedFrom(tx), uint64(firstPosition+1))
			require.NotNil(t, tx.Bucket(bucketByCommit).Get(oldRow))
			return nil
		}))
	})
}
