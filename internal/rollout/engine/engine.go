// Package engine turns the events of some workloads, taken in order, into journal entries.
// It does no I/O, has no clock, and knows nothing of where events come from or where entries go.
//
// Each version of a workload passes through four steps:
//
//  1. What was written? [Tracker.Observe] works out the writes since the last version that it saw,
//     from the object and from its stamp (writes.go). Where it cannot, it adopts the workload (adopt.go).
//  2. Which rollout does each write belong to? It starts one, joins the latest, or is only noted (assign.go).
//  3. How does that rollout stand? [Tracker.Judge] asks package verdict (judge.go), and notes what its pods run (running.go).
//  4. What is to be appended? [Engine.Pending] returns the entries, with the state that has to be stored in the same commit.
//
// One goroutine must make all calls on an engine, its trackers and its [Cache].
package engine

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/json"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// History is what the engine has to know of entries that were appended earlier.
type History interface {
	// Has reports whether an ID is taken.
	Has(id string) (bool, error)
	// PrunedBefore is the time before which rollouts may have been removed, or zero.
	PrunedBefore() (time.Time, error)
	// Created is when the history began.
	Created() time.Time
}

// Entry is one event of one rollout.
type Entry struct {
	// Record is the ID of the rollout.
	Record string
	// Namespace and Spec are set on a rollout's first entry only.
	Namespace string
	Spec      *v1.RolloutRecordSpec
	Event     v1.Event
	// Routine is true for an entry that can recur many times, so that the store may count its repeats and not keep each one.
	Routine bool
}

// Batch is what has to be stored in one atomic commit, so that a restart neither loses nor repeats an entry.
type Batch struct {
	Entries []Entry
	// States are the tracker states that have changed, by the workload's UID. Nil means that the workload is gone.
	States map[types.UID][]byte
}

// Engine collects the entries and state changes of its trackers until they are committed.
type Engine struct {
	// HistoryLost is set by the caller if the history lacks entries that were appended earlier. The next commit clears it.
	HistoryLost bool
	// Unstamped counts the writes that should have had an actor and have none. The caller may reset it.
	Unstamped int
	// StampTimes spans the times in the IDs of the stamped writes that were recorded. The caller may reset it.
	StampTimes Span

	history History
	keys    func() []ed25519.PublicKey
	entries []Entry
	// claimed are the IDs that the pending entries take.
	claimed map[string]bool
	touched map[types.UID]*Tracker
}

// Span reaches from the earliest to the latest of some times. Both are zero if there are none.
type Span struct{ Earliest, Latest time.Time }

func (s *Span) include(at time.Time) {
	if s.Earliest.IsZero() || at.Before(s.Earliest) {
		s.Earliest = at
	}
	if at.After(s.Latest) {
		s.Latest = at
	}
}

// New returns an engine that credits the stamps which one of the keys has signed.
func New(history History, keys func() []ed25519.PublicKey) *Engine {
	return &Engine{history: history, keys: keys, claimed: map[string]bool{}, touched: map[types.UID]*Tracker{}}
}

// Track begins to follow a workload. sawCreation is true if a watch has shown it being created.
func (e *Engine) Track(w *workload.Workload, sawCreation bool) *Tracker {
	t := &Tracker{engine: e, kind: w.Kind, sawCreation: sawCreation}
	t.Namespace, t.Workload = w.Namespace, w.Reference()
	return t
}

// Restore recreates a tracker from a state in an earlier [Batch].
// If its kind is not among kinds, the caller has to [Tracker.Abandon] it.
func (e *Engine) Restore(state []byte, kinds verdict.Kinds) (*Tracker, error) {
	t := &Tracker{engine: e, saved: sha256.Sum256(state)}
	if err := json.Unmarshal(state, &t.State); err != nil {
		return nil, err
	}
	t.kind, _ = kinds.Of(t.Workload)
	return t, nil
}

// Add appends an entry to the pending batch.
func (e *Engine) Add(entry Entry) { e.entries = append(e.entries, entry) }

// Entries returns the pending entries.
func (e *Engine) Entries() []Entry { return e.entries }

// Pending returns the entries and state changes since the last call of [Engine.Committed].
func (e *Engine) Pending() (batch Batch, err error) {
	batch = Batch{Entries: e.entries, States: map[types.UID][]byte{}}
	for uid, t := range e.touched {
		var state []byte
		if !t.Gone {
			if state, err = json.Marshal(t.State); err != nil {
				return Batch{}, err
			}
		}
		if sha256.Sum256(state) != t.saved {
			batch.States[uid] = state
		}
	}
	return batch, nil
}

// Committed tells the engine that the pending batch has been stored.
func (e *Engine) Committed(batch Batch) {
	for uid, state := range batch.States {
		e.touched[uid].saved = sha256.Sum256(state)
	}
	e.entries, e.HistoryLost = nil, false
	clear(e.claimed)
	clear(e.touched)
}

func (e *Engine) touch(t *Tracker) { e.touched[t.Workload.UID] = t }

// claim takes an ID for a write, and reports false if an earlier write has it.
func (e *Engine) claim(id string) bool {
	if e.claimed[id] {
		return false
	}
	taken, err := e.history.Has(id)
	if err != nil || taken {
		return false
	}
	e.claimed[id] = true
	if _, issued, err := stamp.ParseID(id); err == nil {
		e.StampTimes.include(issued)
	}
	return true
}

// mayBeReplayed reports whether a stamp may be a replay from a pruned rollout, whose ID is no longer known to be taken.
// Only the stamp of a create can be replayed, since any other is bound to its workload's UID.
func (e *Engine) mayBeReplayed(signed *stamp.Stamp) bool {
	if signed.Generation > 1 {
		return false
	}
	before, err := e.history.PrunedBefore()
	return err != nil || signed.Time.Before(before)
}
