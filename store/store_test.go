package store

import (
	"bytes"
	"crypto/ed25519"
	"fmt"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func keyNumber(n byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize))
}

func signWith(s *History, n byte) {
	key := keyNumber(n)
	s.SignWith(func() ed25519.PrivateKey { return key })
}

func openSigned(path string) (*File, error) {
	s, err := Open(path)
	if err == nil {
		signWith(&s.History, 1)
	}
	return s, err
}

func opened(t *testing.T, path string) *File {
	t.Helper()
	s, err := openSigned(path)
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, s.Check())
		require.NoError(t, s.Close())
	})
	return s
}

func tempPath(t *testing.T) string { return filepath.Join(t.TempDir(), "history.db") }

func started(id, namespace, name string) Entry {
	return Entry{
		Record: id, Namespace: namespace,
		Spec:  &v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: name, NamespaceUID: types.UID(namespace)}},
		Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing, Generation: 1},
	}
}

func became(id string, state v1.State) Entry {
	return Entry{Record: id, Event: v1.Event{Type: v1.EventStateChanged, State: state}}
}

func commit(t *testing.T, s *History, entries ...Entry) {
	t.Helper()
	refused, err := s.Append(Batch{Entries: entries})
	require.NoError(t, err)
	require.Empty(t, refused)
}

func version(t *testing.T, s *History) uint64 {
	t.Helper()
	list, err := s.List(Filter{}, 1, "")
	require.NoError(t, err)
	v, err := strconv.ParseUint(list.ResourceVersion, 10, 64)
	require.NoError(t, err)
	return v
}

func TestEverythingSurvivesAReopening(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		open := begin(t)
		first := open()
		_, err := first.Append(Batch{
			Entries:   []Entry{started("a", "shop", "web"), {Record: "a", Event: v1.Event{Type: v1.EventJoined, ID: "alias"}}, became("a", v1.StateSucceeded)},
			Workloads: map[types.UID][]byte{"kept": []byte(`"state"`), "gone": nil},
		})
		require.NoError(t, err)
		before, err := first.Get("a")
		require.NoError(t, err)

		s := open()
		after, err := s.Get("alias")
		require.NoError(t, err)
		require.Equal(t, before, after)
		require.Len(t, after.Status.Timeline, 3)
		require.True(t, first.Created().Equal(s.Created()))
		states, err := s.Workloads()
		require.NoError(t, err)
		require.Equal(t, map[types.UID][]byte{"kept": []byte(`"state"`)}, states)
	})
}

func TestEntriesThatContradictTheHistoryAreRefused(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		commit(t, s, started("a", "shop", "web"), became("a", v1.StateFailed))
		refused, err := s.Append(Batch{Entries: []Entry{
			became("a", v1.StateSucceeded), started("a", "other", "web"), became("nobody", v1.StateFailed),
			started("b", "shop", "web"), {Record: "b", Event: v1.Event{Type: v1.EventJoined, ID: "a"}},
		}})
		require.NoError(t, err)
		require.Len(t, refused, 4)
		r, err := s.Get("a")
		require.NoError(t, err)
		require.Equal(t, v1.StateFailed, r.Status.State)
		_, err = s.Get("b")
		require.NoError(t, err)
	})
}

func TestPagesHoldEachMatchOnceNewestFirst(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		// Some names begin with others.
		namespaces, names := []string{"a", "ab", "b"}, []string{"web", "web2"}
		var all []*v1.RolloutRecord
		for i := range 60 {
			id := fmt.Sprint("id", i)
			commit(t, s, started(id, namespaces[i%3], names[i%2]), became(id, []v1.State{v1.StateSucceeded, v1.StateFailed}[i%5/4]))
			r, err := s.Get(id)
			require.NoError(t, err)
			all = append([]*v1.RolloutRecord{r}, all...)
		}
		for _, namespace := range append(namespaces, "", "none") {
			for _, selector := range []string{"", "spec.workload.name=web", "spec.workload.name=web2,status.state=Failed", "status.state!=Failed", "metadata.name=id7"} {
				filter := Filter{Namespace: namespace, Fields: fields.ParseSelectorOrDie(selector)}
				var want, got []string
				for _, r := range all {
					if (namespace == "" || r.Namespace == namespace) && filter.Fields.Matches(Fields(r)) {
						want = append(want, r.Name)
					}
				}
				for token, more := "", true; more; more = token != "" {
					page, err := s.List(filter, 7, token)
					require.NoError(t, err)
					require.LessOrEqual(t, len(page.Items), 7)
					for _, r := range page.Items {
						got = append(got, r.Name)
					}
					token = page.Continue
				}
				require.Equal(t, want, got, "%q %q", namespace, selector)
			}
		}
		_, err := s.List(Filter{}, 1, "junk")
		require.ErrorIs(t, err, ErrBadToken)
	})
}

func TestAWatchResumesAndGoesOn(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		commit(t, s, started("left", "shop", "web"), started("stays", "shop", "web"), started("quiet", "shop", "web"))
		since := version(t, s)
		commit(t, s, became("left", v1.StateFailed), Entry{Record: "stays", Event: v1.Event{Type: v1.EventProgress}},
			started("new", "shop", "web"), started("elsewhere", "other", "web"))

		events, err := s.Watch(t.Context(), Filter{Namespace: "shop", Fields: fields.ParseSelectorOrDie("status.state=Progressing")}, since)
		require.NoError(t, err)
		commit(t, s, became("new", v1.StateSucceeded))
		for _, want := range []string{"DELETED left", "MODIFIED stays", "ADDED new", "DELETED new"} {
			event := <-events
			require.Equal(t, want, string(event.Type)+" "+event.Object.(*v1.RolloutRecord).Name)
		}
		_, err = s.Watch(t.Context(), Filter{}, version(t, s)+1)
		require.ErrorIs(t, err, ErrExpired)
	})
}

func TestAWatcherThatFallsBehindIsCutOff(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		s := begin(t)()
		events, err := s.Watch(t.Context(), Filter{}, version(t, s))
		require.NoError(t, err)
		var entries []Entry
		for i := range watchBuffer + 1 {
			entries = append(entries, started(fmt.Sprint("id", i), "shop", "web"))
		}
		commit(t, s, entries...)
		received := 0
		for event := range events {
			require.Equal(t, watch.Added, event.Type)
			received++
		}
		require.Equal(t, watchBuffer, received)
	})
}
