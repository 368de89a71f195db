// Package store keeps the history: an append-only journal of events, and the
// records that they add up to.
//
// Guarantees: nothing can be read or watched before it is on disk; a batch is
// stored whole or not at all; a final state never changes; and each commit
// chains and signs its entries as package journal describes.
//
// All of that is written once, as [History], over the interface of package kv.
// [Bolt] keeps it in a file, and [Postgres] in a database that several processes share.
package store

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// MaxPage is the most records that one list returns.
const MaxPage = 1000

var (
	// ErrNotFound means that no record has this ID or alias.
	ErrNotFound = errors.New("no such record")
	// ErrBadToken means that a continue token was not made by this store.
	ErrBadToken = errors.New("the continue token is not valid")
	// ErrNoJournal means that nothing has been recorded there.
	ErrNoJournal = errors.New("no such journal")
	// ErrExpired means that a watch cannot resume from that version. List again.
	ErrExpired = errors.New("the resource version is too old or too new")
)

// Store is what recording and answering take.
type Store interface {
	// Get finds a record by its ID or by an alias.
	Get(id string) (*v1.RolloutRecord, error)
	// Has reports whether an ID is taken. Unlike Get, it never waits behind other readers.
	Has(id string) (bool, error)
	// List returns one page of records, newest first. A short page may still have a successor.
	List(filter Filter, limit int, token string) (*v1.RolloutRecordList, error)
	// Watch sends what has changed since a version, and then each change.
	// The channel closes when the context ends, or if the receiver falls behind.
	Watch(ctx context.Context, filter Filter, since uint64) (<-chan watch.Event, error)
	// Changed is closed at the next commit.
	Changed() <-chan struct{}
	// Append commits a batch. An entry that contradicts the history is left out and returned in refused.
	Append(batch Batch) (refused []error, err error)
	// Workloads returns the recorder's state, as last committed.
	Workloads() (map[types.UID][]byte, error)
	// Created is when this history began.
	Created() time.Time
	// Head is how far it has come.
	Head() (Head, error)
	// Gaps returns the latest periods of which it may be incomplete, and the latest loss, oldest first.
	Gaps() ([]v1.Gap, error)
	// PrunedBefore is the time before which rollouts have been pruned, or zero.
	PrunedBefore() (time.Time, error)
	// Prune removes what retention does not keep, in many short commits, and returns how many rollouts that was.
	Prune(ctx context.Context, keep Retention) (int, error)
	// Follow returns the next few of the rollouts' entries after a position, and the position that it got to.
	Follow(after uint64) (entries []Placed, reached uint64, err error)
	// KeepCursors returns where each of some followers has got to. One that is new starts at the head, and all others are forgotten.
	// If only saving that fails, the positions come with the error.
	KeepCursors(names []string) (map[string]uint64, error)
	// MoveCursor saves where one has got to.
	MoveCursor(name string, position uint64) error
	// Journal returns a page of the journal, or of a check of it. No page depends on a state that was kept from the one before.
	Journal(request Page) (*v1.RolloutJournal, error)
}

// Page names a page of the journal.
type Page struct {
	// Namespace is empty for the whole journal. Of several that have had one name, it means the latest.
	Namespace string
	// Subresource is empty for an export.
	Subresource string
	Name        string
}

// Head tells a history from another, and from an older copy of itself.
type Head struct {
	// Epoch is new with each history, and after each loss.
	Epoch    string
	Position uint64
}

// firstPosition is that of a history with no entry.
const firstPosition = 1

// Empty reports whether nothing has been recorded.
func (h Head) Empty() bool { return h.Position == firstPosition }

// Batch is one commit.
type Batch struct {
	// ID, if set, makes it safe to append the batch again after an error, which a commit can survive. No other ID may come between.
	ID      string
	Entries []Entry
	// Gap, if set, is stated. For a loss, Beyond is the last position that may have been shown to anyone.
	Gap    *v1.Gap
	Beyond uint64
	// Workloads is the recorder's state after those entries. A nil value forgets the workload.
	Workloads map[types.UID][]byte
}

// Entry is one line of the journal.
type Entry struct {
	// Record is the ID of the rollout.
	Record string `json:"record"`
	// Namespace and Spec are set on a rollout's first entry only.
	Namespace string                `json:"namespace,omitempty"`
	Spec      *v1.RolloutRecordSpec `json:"spec,omitempty"`
	Event     v1.Event              `json:"event"`
	// Routine has repeats of the entry counted from the first, and not only once its rollout has many entries.
	Routine bool `json:"routine,omitempty"`
}
