package journal

import (
	"bytes"
	"encoding/json"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Line is one line of an export: an entry, what is left of a pruned one, or the checkpoint that ends it.
type Line struct {
	Version int `json:"v"`
	// Number counts the export's lines from 1.
	Number   uint64 `json:"n"`
	Position uint64 `json:"position,omitempty"`
	Chain    string `json:"chain,omitempty"`
	// An entry has its Link, and a pruned one only its Digest.
	Link       Hash            `json:"link,omitzero"`
	Entry      json.RawMessage `json:"entry,omitempty"`
	Digest     Hash            `json:"digest,omitzero"`
	Checkpoint *Checkpoint     `json:"checkpoint,omitempty"`
}

// Note is an entry that belongs to no rollout. It has its time and one other member.
type Note struct {
	Time time.Time `json:"time"`
	// Began is true of the whole chain's first entry.
	Began bool `json:"began,omitempty"`
	// Key is what signs this chain from here on.
	Key *KeyChange `json:"key,omitempty"`
	// Checkpoint is that of the whole chain up to the entry before this one.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	Gap        *v1.Gap     `json:"gap,omitempty"`
	Pruned     *Pruning    `json:"pruned,omitempty"`
}

// ExtendGap makes a gap take the latest one's place if the two overlap, as those of one outage do.
func ExtendGap(latest v1.Gap, gap *v1.Gap) bool {
	overlaps := gap.Reason == v1.ReasonUnobserved && latest.Reason == gap.Reason && gap.From != nil &&
		!gap.From.Before(latest.From) && !latest.To.Before(gap.From) && !gap.To.Before(&latest.To)
	if overlaps {
		gap.From = latest.From
	}
	return overlaps
}

// KeyChange keeps a key from being forgotten: whoever rewrote a chain and signed it with their own stays named in it.
type KeyChange struct {
	From Key `json:"from,omitempty"`
	To   Key `json:"to"`
}

// Pruning accounts for entries of its own chain whose bodies were dropped.
type Pruning struct {
	// Before is a time that all of them precede.
	Before    time.Time `json:"before"`
	Rollouts  int       `json:"rollouts"`
	Positions []uint64  `json:"positions"`
}

// ParseNote returns nil for a rollout's entry.
func ParseNote(entry []byte) (*Note, error) {
	if bytes.HasPrefix(entry, []byte(`{"record":`)) {
		return nil, nil
	}
	var note Note
	return &note, json.Unmarshal(entry, &note)
}

// Marshal is JSON as the journal spells it, which is also how `jq -c` does.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
