package store

import (
	"errors"

	"k8s.io/apimachinery/pkg/types"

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
