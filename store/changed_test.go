package store

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

func atMinute(n int) time.Time { return time.Date(2026, 3, 1, 0, n, 0, 0, time.UTC) }

func dated(entry Entry, n int) Entry {
	if entry.Event.Time = metav1.NewMicroTime(atMinute(n)); entry.Spec != nil {
		entry.Spec.StartedAt = entry.Event.Time
	}
	return entry
}

func allPages(t *testing.T, s *History, filter Filter, limit int) (ids []string) {
	t.Helper()
	for token := ""; ; {
		page, err := s.List(filter, limit, token)
		require.NoError(t, err)
		for _, r := range page.Items {
			ids = append(ids, r.Name)
		}
		if token = page.Continue; token == "" {
			return ids
		}
	}
}

func TestRecordsAreListedByTheirLatestChange(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		scaled := Entry{Record: "old", Routine: true, Event: v1.Event{Type: v1.EventObserved, Reason: v1.ReasonScaled}}
		progress := Entry{Record: "quiet", Event: v1.Event{Type: v1.EventProgress}}
		commit(t, s, dated(started("old", "shop", "web"), 0), dated(started("quiet", "shop", "api"), 1), dated(scaled, 2), dated(started("other", "bank", "web"), 3),
			dated(started("new", "shop", "db"), 4), dated(scaled, 5), dated(became("new", v1.StateFailed), 6), dated(scaled, 7), dated(progress, 8))

		web := fields.OneTermEqualSelector(v1.FieldWorkloadName, "web")
		for want, filter := range map[string]Filter{
			"[old new other quiet]": {},
			"[old new]":             {Namespace: "shop", Since: atMinute(2)},
			"[new old]":             {Namespace: "shop", Since: atMinute(2), Until: atMinute(6)},
			"[old]":                 {Namespace: "shop", Since: atMinute(7), Fields: web},
			"[old other]":           {Fields: web},
			"[]":                    {Namespace: "none"},
		} {
			filter.Changes = true
			for _, limit := range []int{1, 100} {
				require.Equal(t, want, fmt.Sprint(allPages(t, s, filter, limit)), "%+v", filter)
			}
		}
		page, err := s.List(Filter{Changes: true, Until: atMinute(1)}, 1, "")
		require.NoError(t, err)
		require.Len(t, page.Items[0].Status.Timeline, 1, "pod counts are no change")
	})
}

func TestAPeriodIsFoundInALongJournal(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		const rollouts, outageFrom, outageTo = 3000, 1000, 2200
		var entries []Entry
		for n := range rollouts {
			entries = append(entries, dated(started(fmt.Sprint(n), "shop", "web"), n))
		}
		// The writes of an outage are stored in no order of time.
		slices.Reverse(entries[outageFrom:outageTo])
		commit(t, s, entries[:outageTo]...)
		gap := &v1.Gap{Reason: v1.ReasonUnobserved, From: &metav1.Time{Time: atMinute(outageFrom)}, To: metav1.NewTime(atMinute(outageTo))}
		_, err := s.Append(Batch{Gap: gap, Entries: entries[outageTo:]})
		require.NoError(t, err)

		for _, from := range []int{0, 500, outageFrom - 1, outageFrom + 10, outageTo - 10, outageTo - 1, 2600, rollouts - 3} {
			want := []string{fmt.Sprint(from), fmt.Sprint(from + 1), fmt.Sprint(from + 2)}
			require.ElementsMatch(t, want, allPages(t, s, Filter{Changes: true, Since: atMinute(from), Until: atMinute(from + 2)}, 0))
		}
		require.NoError(t, s.view(func(tx kv.Tx) error {
			low, high, err := positionsOf(tx, atMinute(2600), atMinute(2602))
			require.Less(t, high-low, uint64(2*searchPrecision))
			return err
		}))
	})
}

func TestRecordsAreSelectedAsCurrentByTheStartOfAnIDOrByAShortName(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		deployer := started("abd", "shop", "web")
		deployer.Spec.Actor = &v1.Actor{Username: "system:serviceaccount:shop:deployer"}
		_, err := s.Append(Batch{
			Entries: []Entry{started("abc", "shop", "web"), deployer, started("x", "shop", "web"), started("y", "bank", "web"), started("z", "shop", "gone"),
				{Record: "y", Event: v1.Event{Type: v1.EventJoined, ID: "abe"}}},
			Workloads: map[types.UID][]byte{
				"1": []byte(`{"namespace": "shop", "id": "x", "templateID": "abd"}`), "2": []byte(`{"namespace": "bank", "id": "y", "templateID": "y"}`),
			},
		})
		require.NoError(t, err)
		for want, filter := range map[string]Filter{
			"[y x abd]": {Current: true}, "[x abd]": {Current: true, Namespace: "shop"}, "[y abd abc]": {IDPrefix: "ab"}, "[abd]": {Actor: "shop:deployer"},
		} {
			require.Equal(t, want, fmt.Sprint(allPages(t, s, filter, 1)))
		}
	})
}

func TestThePruningsOfManyNamespacesHideNoChange(t *testing.T) {
	s := inMemory(t)()
	push := func(from, to int, namespace func(int) string) {
		var entries []Entry
		for n := from; n < to; n++ {
			entries = append(entries, dated(started(fmt.Sprint(n), namespace(n), "web"), n), dated(became(fmt.Sprint(n), v1.StateSucceeded), n))
		}
		commit(t, s, entries...)
	}
	const namespaces, recent = 100, 10_000
	shop := func(int) string { return "shop" }
	push(0, namespaces, func(n int) string { return fmt.Sprint("team-", n) })
	push(recent, recent+150, shop)
	pruned, err := s.Prune(t.Context(), Retention{Since: atMinute(recent - 100), AsOf: version(t, s)})
	require.NoError(t, err)
	require.Equal(t, namespaces, pruned)
	// The bisection lands on another position each time.
	for n := 150; n < 400; n += 10 {
		push(recent+n, recent+n+10, shop)
		require.Len(t, allPages(t, s, Filter{Changes: true, Since: atMinute(recent)}, 0), n+10)
	}
}
