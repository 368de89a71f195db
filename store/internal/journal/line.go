package journal

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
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

// Append appends the same bytes as [Marshal]. It spells an entry's line by itself, since an export has millions.
func (l *Line) Append(out []byte) ([]byte, error) {
	odd := strings.ContainsFunc(l.Chain, func(c rune) bool { return c < ' ' || c > '~' || c == '"' || c == '\\' })
	if odd || l.Checkpoint != nil || !l.wellFormed() || len(l.Entry) == 0 || l.Position == 0 {
		text, err := Marshal(l)
		return append(out, text...), err
	}
	out = strconv.AppendInt(append(out, `{"v":`...), int64(l.Version), 10)
	out = strconv.AppendUint(append(out, `,"n":`...), l.Number, 10)
	out = strconv.AppendUint(append(out, `,"position":`...), l.Position, 10)
	if l.Chain != "" {
		out = append(append(append(out, `,"chain":"`...), l.Chain...), '"')
	}
	out = hex.AppendEncode(append(out, `,"link":"`...), l.Link[:])
	out, err := fastjson.AppendCompact(append(out, `","entry":`...), l.Entry)
	return append(out, '}'), err
}

// Note is an entry that belongs to no rollout. It has its time and one other member.
type Note struct {
	Time time.Time `json:"time"`
	// Began is true for the first entry of the [Whole] chain.
	Began bool `json:"began,omitempty"`
	// Key names the key that signs this chain from here on.
	Key *KeyChange `json:"key,omitempty"`
	// Checkpoint is that of the whole chain up to the entry before this one.
	Checkpoint *Checkpoint `json:"checkpoint,omitempty"`
	Gap        *v1.Gap     `json:"gap,omitempty"`
	Pruned     *Pruning    `json:"pruned,omitempty"`
}

// ExtendGap reports whether gap overlaps latest, as the gaps of one outage do.
// If so, it moves gap's start back, so that gap can replace latest.
func ExtendGap(latest v1.Gap, gap *v1.Gap) bool {
	overlaps := gap.Reason == v1.ReasonUnobserved && latest.Reason == gap.Reason && gap.From != nil &&
		!gap.From.Before(latest.From) && !latest.To.Before(gap.From) && !gap.To.Before(&latest.To)
	if overlaps {
		gap.From = latest.From
	}
	return overlaps
}

// KeyChange records a change of signing key in the chain itself.
// If someone rewrites a chain and signs it with their own key, that key stays visible after the recorder signs again.
type KeyChange struct {
	From Key `json:"from,omitempty"`
	To   Key `json:"to"`
}

// Pruning lists the entries of its own chain whose bodies were dropped, so that they are not taken for tampering.
type Pruning struct {
	// Before is later than every pruned entry.
	Before    time.Time `json:"before"`
	Rollouts  int       `json:"rollouts"`
	Positions []uint64  `json:"positions"`
}

// ParseNote decodes a note. It returns nil for an entry that belongs to a rollout.
func ParseNote(entry []byte) (*Note, error) {
	if bytes.HasPrefix(entry, []byte(`{"record":`)) {
		return nil, nil
	}
	var note Note
	return &note, json.Unmarshal(entry, &note)
}

// Marshal encodes JSON in the journal's canonical form, which matches the output of `jq -c`.
func Marshal(value any) ([]byte, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}

// AppendGap adds a gap to the earlier ones, in place of the last of them if [ExtendGap] joins the two.
func AppendGap(gaps []v1.Gap, gap v1.Gap) []v1.Gap {
	if last := len(gaps) - 1; last >= 0 && ExtendGap(gaps[last], &gap) {
		gaps = gaps[:last]
	}
	return append(gaps, gap)
}
