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
	// ErrNoJournal means that nothing has been recorded in the requested namespace, or in the whole history.
	ErrNoJournal = errors.New("no such journal")
	// ErrExpired means that a watch cannot resume from that version. List again.
	ErrExpired = errors.New("the resource version is too old or too new")
)

// Page tells [History.Journal] which page to return.
type Page struct {
	// Namespace is empty for the whole journal. If a namespace was deleted and created again, it means the latest one.
	Namespace string
	// Subresource is empty for an export, or else [v1.SubresourceBackup] or [v1.SubresourceCheck].
	Subresource string
	// Name is [v1.FirstPage], or the Next of the previous page.
	Name string
}

// Head identifies a history and how far it has been written. It distinguishes a history from another, and from an older copy of itself.
type Head struct {
	// Epoch is a random ID, which is new for each history and changes after each loss of history.
	Epoch string
	// Position is the latest position in the journal.
	Position uint64
}

// firstPosition is the head position of a history with no entries.
const firstPosition = 1

// Empty reports whether nothing has been recorded.
func (h Head) Empty() bool { return h.Position == firstPosition }

// Batch is what [History.Append] stores in one commit.
type Batch struct {
	// ID, if set, makes a retry safe: a commit can succeed despite an error, and a batch with the last stored ID is not stored again.
	// Retry before appending a batch with another ID.
	ID      string
	Entries []Entry
	// Gap, if set, is recorded before the entries. For lost history, Beyond is the highest position that any client may have seen.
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
	// Routine makes the store count repeats of this entry from the start, instead of storing each.
	// Other entries are counted only once their rollout has many.
	Routine bool `json:"routine,omitempty"`
}
