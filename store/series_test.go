package store

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

func stored(t *testing.T, s *History) (n int) {
	t.Helper()
	require.NoError(t, s.view(func(tx kv.Tx) error {
		for position := range positions(tx, 0) {
			if entry, err := readEntry(tx, position); err != nil {
				return err
			} else if entry.Record != "" {
				n++
			}
		}
		return nil
	}))
	return n
}

func TestAFlappingPodIsCountedAndNotStoredAgain(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s, problem := begin(t)(), &v1.Problem{Type: v1.ProblemProbe, Container: "app"}
		commit(t, s, started("a", "shop", "web"))
		for n := range int32(50) {
			var entries []Entry
			for range 20 {
				entries = append(entries,
					Entry{Record: "a", Event: v1.Event{Type: v1.EventProblemCleared, Problem: problem}},
					Entry{Record: "a", Event: v1.Event{Type: v1.EventProgress, Pods: &v1.PodCounts{Wanted: n}}},
					Entry{Record: "a", Event: v1.Event{Type: v1.EventProblemAppeared, Problem: problem}})
			}
			commit(t, s, entries...)
		}
		commit(t, s, became("a", v1.StateFailed))

		require.Equal(t, verbatimEntries+2*3+1, stored(t, s))
		r, err := s.Get("a")
		require.NoError(t, err)
		require.Equal(t, []v1.Problem{*problem}, r.Status.Problems)
		require.EqualValues(t, 49, r.Status.Pods.Wanted)
		timeline := r.Status.Timeline
		require.Len(t, timeline, maxTimeline+3)
		last, eventSeries := timeline[len(timeline)-1], timeline[len(timeline)-2]
		require.Equal(t, v1.StateFailed, last.State)
		require.EqualValues(t, 3002, last.Sequence)
		require.EqualValues(t, 1000-(verbatimEntries-1)/3-1, eventSeries.Count)
	})
}

func TestManyActorsCannotPassTheLimitAndEveryAliasStillWorks(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		entries := []Entry{started("a", "shop", "web")}
		for n := range 3 * maxEntries {
			name := fmt.Sprint("n", n)
			entries = append(entries, Entry{Record: "a", Event: v1.Event{Type: v1.EventJoined, ID: name, Actor: &v1.Actor{Username: name}}})
		}
		commit(t, s, entries...)
		require.Equal(t, maxEntries+2, stored(t, s))
		r, err := s.Get("n2000")
		require.NoError(t, err)
		require.Equal(t, "a", r.Name)
	})
}

func TestAWatchResumesAcrossACountedRepeat(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		scaled := func(generation int64) Entry {
			return Entry{Record: "a", Routine: true, Event: v1.Event{Type: v1.EventObserved, Reason: v1.ReasonScaled, Generation: generation}}
		}
		commit(t, s, started("a", "shop", "web"), scaled(2), scaled(3))
		since := version(t, s)
		commit(t, s, scaled(4))
		require.Equal(t, 3, stored(t, s))
		events, err := s.Watch(t.Context(), Filter{Namespace: "shop"}, since)
		require.NoError(t, err)
		require.Len(t, events, 1)
		require.EqualValues(t, 4, (<-events).Object.(*v1.RolloutRecord).Status.ObservedGeneration)
	})
}
