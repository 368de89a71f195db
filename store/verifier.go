package store

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"io"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// Fault is an error that proves that a history is not as it was written. Any other error means that it could not be checked.
type Fault = journal.Fault

// ErrNoExport means that a text is not a journal export at all.
var ErrNoExport = journal.ErrNoExport

// KeyPrefix starts every [Key].
const KeyPrefix = journal.KeyPrefix

// Key is an Ed25519 public key in the journal's text form: [KeyPrefix], and its 32 bytes in base64.
type Key string

// KeyOf returns the text form of a public key.
func KeyOf(public ed25519.PublicKey) Key { return Key(journal.KeyOf(public)) }

// Valid reports whether k is a well-formed key.
func (k Key) Valid() bool { return journal.Key(k).Public() != nil }

// Checkpoint is a signed statement of how far a journal had come. Whoever saves one can prove later that nothing before it was rewritten.
type Checkpoint struct{ line journal.Line }

// ParseCheckpoint reads the last line of a journal export. If the signature does not hold, the error is a [Fault].
func ParseCheckpoint(text []byte) (*Checkpoint, error) {
	var c Checkpoint
	if json.Unmarshal(text, &c.line) != nil || c.line.Checkpoint == nil {
		return nil, errors.New("it is no checkpoint")
	} else if !c.line.Checkpoint.Signed() {
		return nil, Fault("its signature does not hold")
	}
	return &c, nil
}

// MarshalText returns what [ParseCheckpoint] reads.
func (c *Checkpoint) MarshalText() ([]byte, error) { return journal.Marshal(c.line) }

// Time returns when the checkpoint was signed.
func (c *Checkpoint) Time() time.Time { return c.line.Checkpoint.Time }

// Chain returns what the checkpoint covers: "" for the whole journal, or NAMESPACE/UID for one namespace's journal.
func (c *Checkpoint) Chain() string { return c.line.Checkpoint.Chain }

// Verifier checks the hash chains and signatures of one journal. Its memory hardly grows with the number of entries.
type Verifier struct{ lines journal.Verifier }

// NewVerifier returns a verifier that trusts only the pinned keys, or any key if none is pinned.
// The journal must also contain, unchanged, everything that each saved checkpoint signed.
func NewVerifier(pinned []Key, saved []*Checkpoint) *Verifier {
	var v Verifier
	for _, key := range pinned {
		v.lines.Pinned = append(v.lines.Pinned, journal.Key(key))
	}
	for _, c := range saved {
		v.lines.Saved = append(v.lines.Saved, *c.line.Checkpoint)
	}
	return &v
}

// ReadFile checks all of a history file that nothing writes to: its pages, its journal, and each record and index.
func (v *Verifier) ReadFile(ctx context.Context, path string, progress func(percent int32)) error {
	return asFault(new(File).inspect(path, always, func(tx kv.Tx) error { return verifyAll(ctx, tx, &v.lines, progress) }))
}

// ReadExport checks a journal export, or the next page of one. Call [Verifier.Finish] after the last page.
func (v *Verifier) ReadExport(lines io.Reader) error { return v.lines.Read(lines) }

// Finish checks that an export was not cut short, and that it passed through the saved checkpoints.
func (v *Verifier) Finish() error { return v.lines.Finish() }

// Covers reports whether the journal has an entry of a namespace.
func (v *Verifier) Covers(namespace string) bool { return v.lines.Covers(namespace) }

// Report is what a [Verifier] has read so far.
type Report struct {
	// Entries is the number of entries read, and Pruned how many of those had been pruned.
	Entries, Pruned uint64
	// Keys are the keys that have signed the journal, oldest first.
	Keys []Key
	// Gaps are the periods that were not recorded, oldest first. Only the whole journal states them.
	Gaps []v1.Gap
	// End is nil until the closing checkpoint has been read.
	End *Checkpoint
}

// Report returns what has been read so far.
func (v *Verifier) Report() Report {
	report := Report{Entries: v.lines.Entries, Pruned: v.lines.Pruned, Gaps: v.lines.Gaps}
	for _, key := range v.lines.Keys {
		report.Keys = append(report.Keys, Key(key))
	}
	if v.lines.End != nil {
		report.End = &Checkpoint{journal.Line{Version: journal.Version, Number: v.lines.Entries + 1, Checkpoint: v.lines.End}}
	}
	return report
}
