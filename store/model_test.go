package store

import (
	"flag"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"pgregory.net/rapid"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// The same cases run every time, unless -rapid.seed picks others.
func init() { _ = flag.Set("rapid.seed", "1") }

// modelled is a rollout as a plain list of them would keep it.
type modelled struct {
	id, namespace, name string
	aliases             []string
	state               v1.State
	generation          int64
	troubled            bool
}

type model struct {
	open     func() *History
	store    *History
	rollouts []*modelled
	pending  []Entry
	refused  int
	serial   int64
}

var (
	anyState = rapid.SampledFrom([]v1.State{v1.StateProgressing, v1.StateHeld, v1.StateSucceeded, v1.StateFailed, v1.StateUnknown})
	// One name starts another, as the indexes' keys must allow for.
	anyName = rapid.SampledFrom([]string{"a", "ab", "b"})
)

func (m *model) next() int64 {
	m.serial++
	return m.serial
}

func (m *model) start(t *rapid.T) {
	r := &modelled{id: fmt.Sprint("id", m.next()), namespace: anyName.Draw(t, "namespace"), name: anyName.Draw(t, "name"), state: v1.StateProgressing, generation: 1}
	entry := started(r.id, r.namespace, r.name)
	if rapid.Bool().Draw(t, "job") {
		entry = startedJob(r.id, r.namespace, r.name)
	}
	m.rollouts, m.pending = append(m.rollouts, r), append(m.pending, entry)
}

func (m *model) add(t *rapid.T) {
	if len(m.rollouts) == 0 {
		m.start(t)
	}
	r := rapid.SampledFrom(m.rollouts).Draw(t, "rollout")
	entry := Entry{Record: r.id, Routine: rapid.Bool().Draw(t, "routine")}
	switch rapid.IntRange(0, 4).Draw(t, "kind") {
	case 0:
		entry.Event = v1.Event{Type: v1.EventStateChanged, State: anyState.Draw(t, "state")}
		if r.state.Final() {
			m.refused++
		} else {
			r.state = entry.Event.State
		}
	case 1:
		r.generation, r.aliases = m.next(), append(r.aliases, fmt.Sprint("alias", m.next()))
		entry.Event = v1.Event{Type: v1.EventJoined, ID: r.aliases[len(r.aliases)-1], Generation: r.generation}
	case 2:
		r.generation = m.next()
		entry.Event = v1.Event{Type: v1.EventObserved, Generation: r.generation}
	case 3:
		entry.Event = v1.Event{Type: v1.EventProblemCleared, Problem: &v1.Problem{Type: v1.ProblemCrash}}
		if r.troubled = !r.troubled; r.troubled {
			entry.Event.Type = v1.EventProblemAppeared
		}
	case 4:
		entry = started(r.id, r.namespace, r.name)
		m.refused++
	}
	m.pending = append(m.pending, entry)
}

func (m *model) commit(t *rapid.T) {
	for i := range m.pending {
		m.pending[i].Event.Time = metav1.NowMicro()
	}
	refused, err := m.store.Append(Batch{Entries: m.pending})
	require.NoError(t, err)
	require.Len(t, refused, m.refused)
	m.pending, m.refused = nil, 0
	for _, want := range m.rollouts {
		for _, id := range append([]string{want.id}, want.aliases...) {
			r, err := m.store.Get(id)
			require.NoError(t, err)
			require.Equal(t, *want, modelled{
				r.Name, r.Namespace, r.Spec.Workload.Name, want.aliases, r.Status.State, r.Status.ObservedGeneration, len(r.Status.Problems) == 1,
			})
		}
	}
}

func (m *model) list(t *rapid.T) {
	m.commit(t)
	optional := func(values *rapid.Generator[string]) string {
		return rapid.OneOf(rapid.Just(""), values).Draw(t, "filter")
	}
	namespace, name, state := optional(anyName), optional(anyName), optional(rapid.Map(anyState, func(s v1.State) string { return string(s) }))
	var want, got []string
	for _, r := range slices.Backward(m.rollouts) {
		if (namespace == "" || namespace == r.namespace) && (name == "" || name == r.name) && (state == "" || state == string(r.state)) {
			want = append(want, r.id)
		}
	}
	selector := fields.Set{v1.FieldWorkloadName: name, v1.FieldState: state}
	maps.DeleteFunc(selector, func(_, value string) bool { return value == "" })
	for token, more := "", true; more; more = token != "" {
		page, err := m.store.List(Filter{Namespace: namespace, Fields: selector.AsSelector()}, rapid.IntRange(1, 4).Draw(t, "limit"), token)
		require.NoError(t, err)
		for _, r := range page.Items {
			got = append(got, r.Name)
		}
		token = page.Continue
	}
	require.Equal(t, want, got)
}

// prune removes every rollout that has ended, but one.
func (m *model) prune(t *rapid.T) {
	m.add(t)
	m.commit(t)
	spared, had := rapid.SampledFrom(m.rollouts).Draw(t, "spared"), len(m.rollouts)
	m.rollouts = slices.DeleteFunc(m.rollouts, func(r *modelled) bool { return r.state.Final() && r != spared })
	require.Equal(t, had-len(m.rollouts), prune(t, m.store, Retention{Since: time.Now().Add(time.Hour), Spared: map[string]bool{spared.id: true}}))
}

// reopen replays the journal, and requires that to give the same records and indexes.
func (m *model) reopen(t *rapid.T) {
	m.commit(t)
	require.NoError(t, m.store.Check())
	m.store = m.open()
}

func TestTheStoreAgreesWithAModel(t *testing.T) {
	onEachDatabase(t, func(t *testing.T, begin maker) {
		backup := tempPath(t)
		rapid.Check(t, func(t *rapid.T) {
			m := &model{open: begin(t)}
			m.store = m.open()
			t.Repeat(map[string]func(*rapid.T){"start": m.start, "add": m.add, "add more": m.add, "add again": m.add, "list": m.list, "prune": m.prune})
			m.start(t)
			m.reopen(t)
			m.list(t)
			require.NoError(t, copied(t, m.store, backup, func() {}).Close())
		})
	})
}

func FuzzContinueToken(f *testing.F) {
	f.Add(continueToken{next: 3, version: 4}.token())
	f.Add("AAAA")
	f.Add("5-1")
	s, err := openSigned(filepath.Join(f.TempDir(), "history.db"))
	require.NoError(f, err)
	defer s.Close()
	_, err = s.Append(Batch{Entries: []Entry{started("a", "shop", "web"), started("b", "bank", "web"), started("c", "shop", "web")}})
	require.NoError(f, err)
	f.Fuzz(func(t *testing.T, token string) {
		for _, subresource := range []string{"", v1.SubresourceCheck} {
			if page, err := s.Journal(Page{Namespace: "shop", Subresource: subresource, Name: token}); err != nil {
				require.ErrorIs(t, err, ErrBadToken)
			} else {
				require.Empty(t, page.Fault)
				require.NotContains(t, page.Lines, "bank")
			}
		}
		page, err := s.List(Filter{Namespace: "shop"}, 1, token)
		if err != nil {
			require.ErrorIs(t, err, ErrBadToken)
		}
		for _, r := range page.Items {
			require.Equal(t, "shop", r.Namespace)
		}
	})
}
