package query

import (
	"cmp"
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
)

// listCounter counts the lookups that would make a recorder read the workload.
type listCounter struct {
	*simulation
	lists int
}

func (c *listCounter) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	c.lists++
	return c.simulation.List(ctx, namespace, options)
}

func TestOnlyAWritesOwnOpenRolloutIsFoundByItsID(t *testing.T) {
	const successor = "01arz3ndektsv4rrffq69g5faw"
	recorded := func(s *simulation, id string) { s.start(id, "second") }
	recordedAfter := func(delay time.Duration) func(*simulation, string) {
		return func(s *simulation, id string) { time.AfterFunc(delay, func() { recorded(s, id) }) }
	}
	for name, c := range map[string]struct {
		before     func(s *simulation, id string)
		age        time.Duration
		unchanged  bool
		generation int64
		// finds is empty for the write's own ID.
		finds string
		lists int
	}{
		"it is recorded":               {before: recorded, generation: 2},
		"it is about to be":            {before: recordedAfter(20 * time.Millisecond), generation: 2},
		"the recorder is behind":       {before: recordedAfter(time.Minute), generation: 2, finds: anID, lists: 1},
		"the ID is an earlier write's": {before: recorded, generation: 3, lists: 1},
		"the ID is old":                {before: recorded, age: time.Minute, generation: 2, lists: 1},
		"the command has only read it": {before: recorded, unchanged: true, generation: 2, lists: 1},
		"a later write has replaced it": {generation: 2, finds: successor, lists: 1, before: func(s *simulation, id string) {
			recorded(s, id)
			s.record(id, v1.Event{Type: v1.EventStateChanged, State: v1.StateSuperseded})
			s.start(successor, "third")
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, id := &listCounter{simulation: newSimulation(t)}, stamp.NewID(time.Now())
				c.before(s.simulation, id)
				time.Sleep(c.age)
				w := Write{
					Client: clientFor(s, s), Namespace: "shop", Workload: v1.WorkloadReference{Kind: "Deployment", Name: "web", UID: "web"},
					ID: id, Generation: c.generation, Changed: !c.unchanged,
				}
				require.Equal(t, cmp.Or(c.finds, id), w.findLatest(t.Context()).Name)
				require.Equal(t, c.lists, s.lists)
			})
		})
	}
}

func TestARecordThatMayHaveHealedUnseenIsLookedUpByItself(t *testing.T) {
	for _, c := range []struct {
		state  v1.State
		reason string
		want   bool
	}{
		{v1.StateProgressing, v1.ReasonStarted, true}, {v1.StateSucceeded, v1.ReasonComplete, true}, {v1.StateHeld, v1.ReasonPaused, true},
		{v1.StateHeld, v1.ReasonOnDelete, false}, {v1.StateFailed, v1.ReasonDeadlineExceeded, false},
	} {
		require.Equal(t, c.want, toleratesLag(&v1.RolloutRecord{Status: v1.RolloutRecordStatus{State: c.state, Reason: c.reason}}), c.reason)
	}
}
