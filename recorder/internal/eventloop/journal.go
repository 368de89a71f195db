package eventloop

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/store"
)

// journal gathers the next commit. A tracker's state goes into the same
// transaction as its entries, so a restart neither loses nor repeats one.
type journal struct {
	store store.Store
	keys  func() []ed25519.PublicKey
	// stall reports a failure of the store, and whether to try again.
	stall func(error) bool
	// batch names the next commit, also when that has to be repeated.
	batch   string
	entries []store.Entry
	ids     map[string]bool
	touched map[types.UID]*tracker
	// unstamped counts the writes among the entries that should have had a stamp or, if observed, an actor.
	unstamped int
	gap       *v1.Gap
	// lost is true until the commit that makes up for a history that is not the one last written. That one had reached beyond.
	lost   bool
	beyond uint64
}

func newJournal(history store.Store, keys func() []ed25519.PublicKey) *journal {
	return &journal{store: history, keys: keys, batch: rand.Text(), stall: func(error) bool { return false }, ids: map[string]bool{}, touched: map[types.UID]*tracker{}}
}

func (j *journal) load() (map[types.UID]*tracker, error) {
	states, err := j.store.Workloads()
	if err != nil {
		return nil, err
	}
	trackers := map[types.UID]*tracker{}
	for uid, saved := range states {
		t := &tracker{journal: j, saved: sha256.Sum256(saved)}
		if err := json.Unmarshal(saved, &t.state); err != nil {
			return nil, fmt.Errorf("workload %s: %w", uid, err)
		}
		trackers[uid] = t
	}
	return trackers, nil
}

func (j *journal) add(entry store.Entry) {
	j.entries = append(j.entries, entry)
}

// read waits for an answer. Going on without one would cost a write its ID and its actor.
func (j *journal) read(ask func() error) error {
	for {
		if err := ask(); err == nil || !j.stall(err) {
			return err
		}
	}
}

// claim takes an ID for a write, and reports false if an earlier write has it.
func (j *journal) claim(id string) bool {
	if j.ids[id] {
		return false
	}
	taken := false
	err := j.read(func() (err error) {
		taken, err = j.store.Has(id)
		return err
	})
	j.ids[id] = err == nil && !taken
	return j.ids[id]
}

// replayed reports whether a stamp may be that of a pruned rollout. Only a create's holds for more than one workload.
func (j *journal) replayed(signed *stamp.Stamp) bool {
	if signed.Generation > 1 {
		return false
	}
	var before time.Time
	err := j.read(func() (err error) {
		before, err = j.store.PrunedBefore()
		return err
	})
	return err != nil || signed.Time.Before(before)
}

func (j *journal) touch(t *tracker) {
	j.touched[t.Workload.UID] = t
}

func (j *journal) commit() (refused []error, err error) {
	batch := store.Batch{ID: j.batch, Entries: j.entries, Gap: j.gap, Beyond: j.beyond, Workloads: map[types.UID][]byte{}}
	for uid, t := range j.touched {
		var state []byte
		if !t.gone {
			if state, err = json.Marshal(t.state); err != nil {
				return nil, err
			}
		}
		if sha256.Sum256(state) != t.saved {
			batch.Workloads[uid] = state
		}
	}
	if len(batch.Entries)+len(batch.Workloads) > 0 || j.gap != nil {
		if refused, err = j.store.Append(batch); err != nil {
			return nil, err
		}
	}
	for uid, state := range batch.Workloads {
		j.touched[uid].saved = sha256.Sum256(state)
	}
	j.batch, j.entries, j.gap, j.lost = rand.Text(), nil, nil, false
	clear(j.ids)
	clear(j.touched)
	return refused, nil
}
