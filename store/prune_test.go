package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"math"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
)

func minute(n int) time.Time { return time.Unix(int64(1e9+60*n), 0) }

func running(id string, at int, images ...string) Entry {
	entry := Entry{Record: id, Event: v1.Event{Type: v1.EventRunning, Time: metav1.NewMicroTime(minute(at))}}
	for _, image := range images {
		entry.Event.Running = append(entry.Event.Running, v1.RunningImage{Image: image})
	}
	return entry
}

func all(t require.TestingT, s *History, filter Filter) (records []v1.RolloutRecord) {
	for token, more := "", true; more; more = token != "" {
		page, err := s.List(filter, 3, token)
		require.NoError(t, err)
		records, token = append(records, page.Items...), page.Continue
	}
	return records
}

func names(records []v1.RolloutRecord) string {
	var ids []string
	for _, r := range records {
		ids = append(ids, r.Name)
	}
	return strings.Join(ids, " ")
}

func prune(t require.TestingT, s *History, keep Retention) int {
	keep.AsOf = math.MaxUint64
	pruned, err := s.Prune(context.Background(), keep)
	require.NoError(t, err)
	return pruned
}

func TestPruningSparesWhatIsOpenRunningOrAskedFor(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		twoTenants(t, s, 0, 4, v1.StateFailed)
		commit(t, s, started("open", "shop", "api"), started("serving", "shop", "db"), running("serving", 0, "db:1"), became("serving", v1.StateSucceeded))
		earlier, since := export(t, s, ""), version(t, s)
		events, err := s.Watch(t.Context(), Filter{Namespace: "shop"}, since)
		require.NoError(t, err)

		require.Equal(t, 3, prune(t, s, Retention{Since: minute(3), Spared: map[string]bool{"shop0": true}}))
		require.Equal(t, "serving open bank3 shop3 bank2 shop2 shop0", names(all(t, s, Filter{})))
		_, err = s.Get("shop1")
		require.ErrorIs(t, err, ErrNotFound)
		event := <-events
		require.Equal(t, watch.Deleted, event.Type)
		require.Equal(t, "shop1", event.Object.(*v1.RolloutRecord).Name)
		_, err = s.Watch(t.Context(), Filter{}, since)
		require.ErrorIs(t, err, ErrExpired)

		require.NoError(t, verify(journal.Verifier{Saved: checkpoint(t, earlier)}, export(t, s, "")))
		require.NoError(t, verify(journal.Verifier{}, export(t, s, "bank")))
		require.NotContains(t, strings.Join(export(t, s, ""), ""), "bank1")
		before, err := s.PrunedBefore()
		require.NoError(t, err)
		require.WithinDuration(t, minute(3), before, time.Second)
	})
}

// bulky fills a history with rollouts that do not compress, one a minute.
func bulky(t *testing.T, s *History, from, n int) {
	var entries []Entry
	for i := from; i < from+n; i++ {
		first := started(fmt.Sprint("id", i), "shop", "web")
		first.Spec.StartedAt = metav1.NewMicroTime(minute(i))
		for range 60 {
			first.Spec.ChangeCause += rand.Text()
		}
		entries = append(entries, first, running(first.Record, i, "app"), became(first.Record, v1.StateFailed), running(first.Record, i+1))
	}
	commit(t, s, entries...)
}

const limit = 2 << 20

// pruneToSize returns the records that stay.
func pruneToSize(t *testing.T, s *History) []v1.RolloutRecord {
	bulky(t, s, 0, 1500)
	require.Greater(t, s.UsedBytes(), int64(2*limit))
	require.Zero(t, prune(t, s, Retention{Bytes: limit, Recent: minute(0)}), "nothing recent goes, however full it is")
	pruned := prune(t, s, Retention{Bytes: limit, Recent: minute(2000)})
	require.InDelta(t, limit*0.85, s.UsedBytes(), limit*0.1)
	kept := all(t, s, Filter{})
	require.Len(t, kept, 1500-pruned)
	require.Equal(t, fmt.Sprint("id", pruned), kept[len(kept)-1].Name)
	return kept
}

func TestASizeLimitDropsTheOldestAndARestartGivesTheRoomBack(t *testing.T) {
	path := tempPath(t)
	s := opened(t, path)
	kept := pruneToSize(t, &s.History)

	// An attempt that was interrupted has left only its draft.
	require.NoError(t, os.WriteFile(path+draftSuffix, []byte("half a file"), 0o600))
	_, err := s.Reclaim()
	require.NoError(t, err)
	file, err := os.Stat(path)
	require.NoError(t, err)
	require.LessOrEqual(t, file.Size(), int64(limit))
	require.NoFileExists(t, path+draftSuffix)
	require.Equal(t, kept, all(t, &s.History, Filter{}))
	commit(t, &s.History, started("later", "shop", "web"))
	_, err = Open(path)
	require.ErrorContains(t, err, "in use by another process")
}

// copied makes a backup, and calls a function after each page.
func copied(t require.TestingT, s *History, path string, meanwhile func()) *File {
	c, err := NewCopy(path)
	require.NoError(t, err)
	pages(t, s, "", v1.SubresourceBackup, func(page *v1.RolloutJournal) {
		require.NoError(t, c.Add(page.Lines))
		if page.Next != "" {
			meanwhile()
		}
	})
	require.NoError(t, c.Close())
	require.NoError(t, NewVerifier(nil, nil).ReadFile(context.Background(), path, func(int32) {}))
	backup, err := OpenReadOnly(path)
	require.NoError(t, err)
	require.Equal(t, export(t, s, ""), export(t, &backup.History, ""))
	require.Equal(t, all(t, s, Filter{}), all(t, &backup.History, Filter{}))
	return backup
}

func TestABackupIsOfOneMomentThoughTheHistoryMovesOn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		joined := func(n int) Entry {
			return Entry{Record: "open", Routine: true, Event: v1.Event{Type: v1.EventJoined, ID: fmt.Sprint("alias", n), Generation: int64(n + 2)}}
		}
		commit(t, s, started("open", "bank", "api"), joined(0), joined(1))
		bulky(t, s, 0, 900)
		turns := 0
		backup := copied(t, s, tempPath(t), func() {
			turns++
			commit(t, s, joined(2*turns), joined(2*turns+1))
			bulky(t, s, 900+10*turns, 10)
			prune(t, s, Retention{Since: minute(min(400*turns, 850))})
		})
		defer backup.Close()
		require.Greater(t, turns, 1)
		r, err := backup.Get("alias2")
		require.NoError(t, err)
		require.Equal(t, "open", r.Name)
	})
}

func TestWhatRanAtEachMoment(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		commit(t, s, started("old", "shop", "web"), running("old", 1, "web:1"), started("other", "shopping", "web"), running("other", 2, "x"),
			started("new", "shop", "web"), running("new", 3, "web:2"), running("old", 4), running("new", 5, "web:2", "sidecar"), running("new", 6), running("new", 8, "web:2"))
		for at, want := range []string{"", "web:1", "web:1", "web:2 web:1", "web:2", "web:2 sidecar", "", "", "web:2", "web:2"} {
			var got []string
			for _, r := range all(t, s, Filter{Namespace: "shop", RunningAt: minute(at)}) {
				for _, image := range r.Status.Running {
					got = append(got, image.Image)
				}
			}
			require.Equal(t, want, strings.Join(got, " "), "minute %d", at)
		}
		require.Equal(t, "new other old", names(all(t, s, Filter{RunningAt: minute(3)})))
		require.Empty(t, all(t, s, Filter{Namespace: "sho", RunningAt: minute(3)}))
	})
}
