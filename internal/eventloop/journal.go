package eventloop

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/store"
)

// journal connects the engine to the store.
type journal struct {
	*engine.Engine
	applications *gitops.Engine
	store        *store.History
	// stall reports a failure of the store, and whether to try again.
	stall func(error) bool
	// batch is the ID of the next commit. It stays the same when that commit is retried.
	batch string
	gap   *v1.Gap
	// beyond is the position that a lost history had reached.
	beyond uint64
}

func newJournal(history *store.History, keys func() []ed25519.PublicKey) *journal {
	j := &journal{store: history, batch: rand.Text(), stall: func(error) bool { return false }}
	j.Engine = engine.New(j, keys)
	return j
}

func (j *journal) load(kinds verdict.Kinds) (map[types.UID]*tracker, error) {
	states, err := j.store.Workloads()
	if err != nil {
		return nil, err
	}
	trackers := map[types.UID]*tracker{}
	for uid, state := range states {
		if isApplication, err := j.applications.Restore(uid, state); err != nil {
			return nil, fmt.Errorf("%s: %w", uid, err)
		} else if isApplication {
			continue
		}
		restored, err := j.Restore(state, kinds)
		if err != nil {
			return nil, fmt.Errorf("workload %s: %w", uid, err)
		}
		trackers[uid] = &tracker{Tracker: restored}
	}
	return trackers, nil
}

// Has implements [engine.History].
func (j *journal) Has(id string) (bool, error) {
	return retry(j, func() (bool, error) { return j.store.Has(id) })
}

// PrunedBefore implements [engine.History].
func (j *journal) PrunedBefore() (time.Time, error) { return retry(j, j.store.PrunedBefore) }

// Created implements [engine.History].
func (j *journal) Created() time.Time { return j.store.Created() }

// retry repeats a read of the store until it succeeds or the recorder stops.
// Going on without the answer would cost a write its ID and its actor.
func retry[T any](j *journal, read func() (T, error)) (T, error) {
	for {
		if value, err := read(); err == nil || !j.stall(err) {
			return value, err
		}
	}
}

func (j *journal) commit() (refused []error, err error) {
	pending, err := j.Pending()
	if err != nil {
		return nil, err
	}
	batch := store.Batch{ID: j.batch, Gap: j.gap, Beyond: j.beyond, Workloads: maps.Clone(pending.States)}
	committed, err := j.applications.Pending(batch.Workloads)
	if err != nil {
		return nil, err
	}
	for _, entry := range pending.Entries {
		batch.Entries = append(batch.Entries, store.Entry(entry))
	}
	if len(batch.Entries)+len(batch.Workloads) > 0 || j.gap != nil {
		if refused, err = j.store.Append(batch); err != nil {
			return nil, err
		}
	}
	j.Committed(pending)
	committed()
	j.batch, j.gap = rand.Text(), nil
	return refused, nil
}
