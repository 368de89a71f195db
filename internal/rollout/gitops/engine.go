// Package gitops follows the applications of Argo CD and Flux, and ties their writes to commits. Like package engine, it does no I/O.
//
// Neither tool puts the commit on the workload. So each commit goes through four steps:
//
//  1. An application's status shows attempts to apply something (attempts.go).
//  2. A write belongs to the attempt that was running at its resource version, if the application's controller made it (writes.go).
//  3. A sync is what became of one commit. It takes the attempts that were for that commit, and no self-heal (syncs.go, comparison.go, helmrelease.go).
//  4. Each namespace gets a record of the sync (records.go). Once the watches have delivered every write, that ends with the rollouts that decide (finish.go).
//
// One goroutine must make all calls on an [Engine].
package gitops

import (
	"crypto/sha256"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
)

// Cluster is what an [Engine] needs of the recorder.
type Cluster interface {
	Now() time.Time
	// Add appends an entry to the next commit.
	Add(engine.Entry)
	// NamespaceUID returns that of the namespace that has a name now, or "".
	NamespaceUID(name string) types.UID
	// Workloads returns those of a namespace whose labels or annotations name an application.
	// Each has the rollout that was its latest at a resource version, or is now if that is empty.
	Workloads(namespace, version string) []Workload
	HasPreset(name string) bool
	// Spec returns that of a stored rollout, or nil.
	Spec(id string) *v1.RolloutRecordSpec
}

// Workload is a workload and one of its rollouts.
type Workload struct {
	v1.WorkloadReference
	Namespace, Rollout string
	Owners             []v1.Owner
}

// Engine follows every application of a cluster.
type Engine struct {
	cluster Cluster
	trust   Trust

	trackers map[types.UID]*tracker
	named    map[objectKey]*tracker
	sources  map[objectKey]*FluxSource
	// writes wait until the watch of their application has come as far as they have.
	writes []*Write
	// touched are the trackers whose state may have changed since the last commit.
	touched map[types.UID]*tracker
}

// New returns an engine with no applications.
func New(cluster Cluster, trust Trust) *Engine {
	return &Engine{
		cluster: cluster, trust: trust,
		trackers: map[types.UID]*tracker{}, named: map[objectKey]*tracker{}, sources: map[objectKey]*FluxSource{}, touched: map[types.UID]*tracker{},
	}
}

// statePrefix keeps an application's state apart from those of workloads, which are stored beside it.
const statePrefix = "application/"

// Restore takes a state from an earlier [Engine.Pending]. It reports false for that of a workload.
func (e *Engine) Restore(key types.UID, state []byte) (bool, error) {
	uid, isApplication := strings.CutPrefix(string(key), statePrefix)
	if !isApplication {
		return false, nil
	}
	t := &tracker{engine: e, uid: types.UID(uid), saved: sha256.Sum256(state), missed: true}
	e.trackers[t.uid] = t
	return true, json.Unmarshal(state, &t.state)
}

// Pending adds the states that have changed to those of the next commit. Call committed once that is stored.
func (e *Engine) Pending(states map[types.UID][]byte) (committed func(), err error) {
	for uid, t := range e.touched {
		var state []byte
		if e.trackers[uid] != nil {
			if state, err = json.Marshal(t.state); err != nil {
				return nil, err
			}
		}
		if sha256.Sum256(state) != t.saved {
			states[statePrefix+uid] = state
		}
	}
	return func() {
		for uid, t := range e.touched {
			if state, changed := states[statePrefix+uid]; changed {
				t.saved = sha256.Sum256(state)
			}
		}
		clear(e.touched)
	}, nil
}

// Put takes in one version of an application. inOrder is true if no version before it was missed.
func (e *Engine) Put(app *Application, inOrder bool) {
	t := e.trackers[app.UID]
	if app.Unreadable {
		if t != nil {
			t.missed = true
		}
		return
	}
	if t == nil {
		t = &tracker{engine: e, uid: app.UID, state: state{Kind: app.Kind.Name, AfterGap: !inOrder}}
		e.trackers[app.UID] = t
	}
	e.named[objectKey{app.Kind.Name, app.String()}] = t
	t.observe(app, inOrder)
	t.reconcileWithChildren()
}

// Remove ends the following of an application that has been deleted.
func (e *Engine) Remove(uid types.UID) {
	t := e.trackers[uid]
	if t == nil {
		return
	}
	t.close()
	e.touched[uid] = t
	delete(e.trackers, uid)
	if t.app != nil && e.named[objectKey{t.Kind, t.app.String()}] == t {
		delete(e.named, objectKey{t.Kind, t.app.String()})
	}
}

// Replace takes in a list, which says nothing of what happened since the last event.
func (e *Engine) Replace(kind *Kind, listed []*Application) {
	present := map[types.UID]bool{}
	for _, app := range listed {
		present[app.UID] = true
	}
	for uid, t := range e.trackers {
		if t.Kind == kind.Name && !present[uid] {
			e.Remove(uid)
		}
	}
	for _, app := range listed {
		e.Put(app, false)
	}
}

// PutSource takes in one version of a source of Flux's.
func (e *Engine) PutSource(s *FluxSource) {
	if known := e.sources[s.key]; known != nil && *known == *s {
		return
	}
	e.sources[s.key] = s
	for _, t := range e.trackers {
		if t.app == nil || t.app.Flux == nil {
			continue
		}
		if own := e.sources[t.app.Flux.source]; own == s || (own != nil && own.from == s.key) {
			t.reconcileWithChildren()
		}
	}
}

// RemoveSource forgets a source that has been deleted.
func (e *Engine) RemoveSource(s *FluxSource) { delete(e.sources, s.key) }

// ReplaceSources takes in a list of the sources of one kind.
func (e *Engine) ReplaceSources(kind string, listed []*FluxSource) {
	for key := range e.sources {
		if key.kind == kind && !slices.ContainsFunc(listed, func(s *FluxSource) bool { return s.key == key }) {
			delete(e.sources, key)
		}
	}
	for _, s := range listed {
		e.PutSource(s)
	}
}

// MissedWrites tells the engine that writes to workloads may have passed unseen.
func (e *Engine) MissedWrites() {
	for _, t := range e.trackers {
		t.noteGap()
	}
}

// Tick does what only time brings about. Call it about once a second.
func (e *Engine) Tick() {
	now := e.cluster.Now()
	e.writes = slices.DeleteFunc(e.writes, func(w *Write) bool { return now.Sub(w.seen) > writePatience && len(e.ownersOf(w)) == 0 })
	for _, t := range e.trackers {
		if t.app != nil && t.wakes {
			t.reconcile()
		}
	}
}

// Spared returns the IDs of the records that must not be pruned: each application's latest sync in each namespace.
func (e *Engine) Spared() (ids []string) {
	for _, t := range e.trackers {
		for _, p := range t.Places {
			ids = append(ids, p.LastSync)
		}
	}
	return ids
}
