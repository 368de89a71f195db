package changes

import (
	"crypto/ed25519"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
	"github.com/rollstamp/rollstamp/store"
)

const hpa = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"

// history plays the recorder on a real store, which counts repeats. Each step is ten seconds after the last.
type history struct {
	*testing.T
	file     *store.File
	now      time.Time
	replicas int32
}

func newHistory(t *testing.T) *history {
	file, err := store.Open(filepath.Join(t.TempDir(), "history.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	file.SignWith(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) })
	return &history{T: t, file: file, now: time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC), replicas: 1}
}

func (h *history) step(entries ...store.Entry) {
	h.now = h.now.Add(10 * time.Second)
	h.append(entries...)
}

func (h *history) append(entries ...store.Entry) {
	for i := range entries {
		if entries[i].Event.Time = metav1.NewMicroTime(h.now); entries[i].Spec != nil {
			entries[i].Spec.StartedAt = entries[i].Event.Time
		}
	}
	refused, err := h.file.Append(store.Batch{Entries: entries})
	require.NoError(h, err)
	require.Empty(h, refused)
}

func (h *history) push(id, name string) {
	spec := &v1.RolloutRecordSpec{
		Workload: v1.WorkloadReference{Kind: "Deployment", Name: name, UID: types.UID(name)}, Cause: v1.CauseCreate, Images: []string{"app:" + id}, Actor: &v1.Actor{Username: "alice"},
	}
	h.step(store.Entry{Record: id, Namespace: "shop", Spec: spec, Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing, Generation: 1}})
}

func (h *history) event(id string, event v1.Event) { h.step(store.Entry{Record: id, Event: event}) }

// scale is a write to /scale, whose actor is named unless user is empty.
func (h *history) scale(id, user string, replicas int32) {
	h.step(store.Entry{Record: id, Routine: true, Event: v1.Event{Type: v1.EventObserved, Reason: v1.ReasonScaled, Replicas: &replicas}})
	h.attribute(id, user, replicas)
}

func (h *history) attribute(id, user string, replicas int32) {
	if user != "" {
		h.append(store.Entry{Record: id, Routine: user == hpa, Event: v1.Event{
			Type: v1.EventAttributed, Reason: v1.ReasonScaled, Replicas: &replicas, Actor: &v1.Actor{Username: user}, Message: fmt.Sprintf("%s scaled it from %d to %d", user, h.replicas, replicas),
		}})
		h.replicas = replicas
	}
}

func (h *history) list(q Query) *Feed {
	feed, err := List(h.Context(), query.FromFile(h.file, query.Options{}), q)
	require.NoError(h, err)
	return feed
}

func lines(changes []Change) (lines []string) {
	for _, c := range changes {
		actor := wording.ActorName(c.Actor)
		if actor == hpa {
			actor = "hpa"
		}
		lines = append(lines, fmt.Sprintf("%s %s by %s: %s", c.Type, c.Workload.Name, actor, c.Details()))
	}
	return lines
}

func (h *history) reads(q Query, want ...string) {
	h.Helper()
	got := lines(h.list(q).Changes)
	slices.Reverse(got)
	require.Equal(h, want, got)
}

func TestAnAutoscalersRunsAreFoldedAndAPersonsScalesAreNot(t *testing.T) {
	h := newHistory(t)
	h.push("a", "web")
	for n := range int32(300) {
		h.scale("a", hpa, n+2)
	}
	h.scale("a", "bob", 0)
	recent := h.now
	h.scale("a", "bob", 3)
	h.scale("a", "", 5)
	h.reads(Query{},
		"Rollout web by alice: created with app:a (Progressing)",
		"Scaled web by hpa: from 300 to 301 (the latest of 300)",
		"Scaled web by bob: from 301 to 0", "Scaled web by bob: from 0 to 3", "Scaled web by <unknown>: to 5")
	h.reads(Query{Since: recent, Until: recent}, "Scaled web by bob: from 301 to 0")
}

func TestWhatCameOfARolloutIsToldWhenItHappened(t *testing.T) {
	h := newHistory(t)
	crash := &v1.Problem{Type: v1.ProblemCrash, Reason: "Error", Message: "it exits"}
	h.push("a", "web")
	h.event("a", v1.Event{Type: v1.EventStateChanged, State: v1.StateFailed, Message: "no progress"})
	h.event("a", v1.Event{Type: v1.EventRecovered, Message: "1 pod is available"})
	h.push("b", "web")
	h.event("b", v1.Event{Type: v1.EventStateChanged, State: v1.StateSucceeded, Message: "done"})
	ended := h.now
	h.event("b", v1.Event{Type: v1.EventDegraded, Problem: crash})
	h.event("b", v1.Event{Type: v1.EventUnhealthy, Problem: crash})
	h.event("b", v1.Event{Type: v1.EventHealthy, Message: "no pod is failing any more"})
	h.step(store.Entry{Record: "a", Event: v1.Event{Type: v1.EventWorkloadDeleted}}, store.Entry{Record: "b", Event: v1.Event{Type: v1.EventWorkloadDeleted}})

	require.Equal(t, []Type{Deleted, Recovered, Degraded, Rollout, Recovered, Failed, Rollout}, typesOf(h.list(Query{})))
	require.Equal(t, []Type{Deleted, Recovered, Degraded, Succeeded}, typesOf(h.list(Query{Since: ended})))
}

func typesOf(feed *Feed) (types []Type) {
	for _, c := range feed.Changes {
		types = append(types, c.Type)
	}
	return types
}

func TestALimitKeepsTheNewestChangesOfAnyRollout(t *testing.T) {
	h := newHistory(t)
	for n := range 100 {
		h.push(fmt.Sprint(n), fmt.Sprint("web-", n))
	}
	h.scale("0", "bob", 0)
	h.reads(Query{Limit: 2}, "Rollout web-99 by alice: created with app:99 (Progressing)", "Scaled web-0 by bob: from 1 to 0")
	feed := h.list(Query{Limit: 2})
	require.True(t, feed.More)
	require.Less(t, len(feed.known), 50, "it must not read the whole history")
	require.False(t, h.list(Query{Limit: 101}).More)
}

func TestAWatchTellsEachChangeOnceAndWithItsActor(t *testing.T) {
	h := newHistory(t)
	h.push("a", "web")
	w := newWatcher(Query{}, h.list(Query{}))
	tells := func(after time.Duration, want ...string) {
		t.Helper()
		r, err := h.file.Get("a")
		require.NoError(t, err)
		w.take(r)
		require.Equal(t, want, lines(w.due(h.now.Add(after))))
	}
	tells(0)
	h.event("a", v1.Event{Type: v1.EventStateChanged, State: v1.StateSucceeded, Message: "done"})
	tells(0, "Succeeded web by alice: done")

	h.scale("a", "", 0)
	tells(time.Second)
	h.attribute("a", "bob", 0)
	tells(time.Second, "Scaled web by bob: from 1 to 0")
	h.scale("a", "", 2)
	tells(maxActorDelay, "Scaled web by <unknown>: to 2")

	h.scale("a", hpa, 3)
	tells(0, "Scaled web by hpa: from 0 to 3")
	for n := range int32(3) {
		h.scale("a", hpa, 4+n)
		tells(0)
	}
	tells(autoscalerInterval, "Scaled web by hpa: from 5 to 6 (the latest of 3)")
	h.scale("a", hpa, 7)
	tells(0)
	h.scale("a", "bob", 1)
	tells(0, "Scaled web by hpa: from 6 to 7", "Scaled web by bob: from 7 to 1")
}

func TestOneFaultOfSeveralPodsIsOneChange(t *testing.T) {
	h := newHistory(t)
	h.push("a", "web")
	crash := func(pods ...string) {
		since := metav1.NewMicroTime(h.now.Add(10 * time.Second))
		for _, pod := range pods {
			h.step(store.Entry{Record: "a", Routine: true, Event: v1.Event{Type: v1.EventUnhealthy, Problem: &v1.Problem{Type: v1.ProblemCrash, Pod: pod, Since: since}}})
			h.now = h.now.Add(time.Hour)
		}
	}
	h.event("a", v1.Event{Type: v1.EventDegraded, Problem: &v1.Problem{Type: v1.ProblemCrash, Pod: "one"}})
	crash("one", "two", "one", "two")
	require.Equal(t, []Type{Degraded, Rollout}, typesOf(h.list(Query{})))
	h.event("a", v1.Event{Type: v1.EventHealthy})
	crash("two", "one")
	require.Equal(t, []Type{Degraded, Recovered, Degraded, Rollout}, typesOf(h.list(Query{})))
}

func TestAnActorIsNamedOnlyForTheirOwnWrite(t *testing.T) {
	h := newHistory(t)
	h.push("a", "web")
	h.event("a", v1.Event{Type: v1.EventJoined, ID: "b", Generation: 2, Reason: v1.ReasonPaused})
	h.now = h.now.Add(sameWrite / 2)
	h.append(store.Entry{Record: "a", Event: v1.Event{Type: v1.EventJoined, ID: "c", Generation: 3, Reason: v1.ReasonResumed}},
		store.Entry{Record: "a", Event: v1.Event{Type: v1.EventAttributed, Reason: v1.ReasonWritten, Actor: &v1.Actor{Username: "bob"}}})
	h.reads(Query{Limit: 2}, "Paused web by <unknown>: until someone resumes it", "Resumed web by bob: no longer paused")
}
