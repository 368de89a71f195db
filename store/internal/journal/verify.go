package journal

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math/bits"
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Fault is proof that a history is not whole, as opposed to a failure to check it.
type Fault string

func (f Fault) Error() string { return string(f) }

// Faultf makes a [Fault].
func Faultf(format string, args ...any) error { return Fault(fmt.Sprintf(format, args...)) }

// Verifier checks an export's lines as they come. Its memory grows with the namespaces, and hardly with the entries.
type Verifier struct {
	// Pinned, unless empty, are the only keys that may have signed.
	Pinned []Key
	// Saved are checkpoints that were saved earlier. The journal must still contain the tip that each one signs.
	Saved []Checkpoint

	// Keys are the keys that have signed, oldest first. End is the closing checkpoint.
	Keys            []Key
	End             *Checkpoint
	Entries, Pruned uint64
	// Gaps are the periods that were not recorded, oldest first. Only the whole journal states them.
	Gaps []v1.Gap

	tips map[string]*Tip
	// position is the position of the latest entry. signedUpTo is the last line that a checkpoint has signed for.
	position, signedUpTo uint64
	// bodiless is a bitmap of the positions that no pruning has accounted for yet.
	bodiless map[uint64]uint64
	passed   map[int]bool
	// shared is true once there has been an entry of no namespace.
	shared bool
}

// Tip returns how far a chain has come in the lines so far.
func (v *Verifier) Tip(chain string) Tip { return *v.tip(chain) }

// Covers reports whether any line so far belongs to a namespace with this name.
func (v *Verifier) Covers(namespace string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(v.tips)), func(chain string) bool { return strings.HasPrefix(chain, ChainOf(namespace, "")) })
}

// Chains returns the number of namespace chains in the lines so far.
func (v *Verifier) Chains() int { return max(len(v.tips)-1, 0) }

func (v *Verifier) tip(chain string) *Tip {
	if v.tips == nil {
		v.tips, v.bodiless, v.passed = map[string]*Tip{Whole: new(Begin(Whole))}, map[uint64]uint64{}, map[int]bool{}
	}
	if v.tips[chain] == nil {
		v.tips[chain] = new(Begin(chain))
	}
	return v.tips[chain]
}

// Add takes the next line.
func (v *Verifier) Add(line *Line) error {
	due := v.Entries + 1
	switch {
	case line.Version > Version && due == 1:
		return fmt.Errorf("it has format %d, and this version reads format %d; use a newer rollstamp", line.Version, Version)
	case v.End != nil:
		return Faultf("line %d follows the last checkpoint, so it was inserted", due+1)
	case line.Number > due:
		return Faultf("line %d is missing, and line %d is in its place: entries were removed or reordered", due, line.Number)
	case line.Number < due:
		return Faultf("line %d is numbered %d, so it was inserted or moved", due, line.Number)
	case line.Version != Version || !line.wellFormed():
		return Faultf("line %d is neither an entry nor a checkpoint", due)
	case line.Checkpoint != nil:
		return v.end(line.Checkpoint)
	case line.Position <= v.position:
		return Faultf("%s is out of order", line.name())
	}
	note, err := v.noteOf(line)
	if err != nil {
		return err
	}
	digest, tip := line.Digest, v.tip(line.Chain)
	if line.Entry != nil {
		digest = Digest(line.Entry)
	} else {
		v.Pruned++
		v.bodiless[line.Position/64] |= 1 << (line.Position % 64)
	}
	if tip.Extend(line.Position, digest); line.Entry != nil && tip.Link != line.Link {
		return Faultf("%s does not follow from its chain: it was edited or inserted, or the entry before it was removed", line.name())
	}
	if line.Chain == Whole {
		v.shared = true
	} else {
		v.tip(Whole).Extend(line.Position, tip.Link)
	}
	v.passSaved(line.Position)
	v.position, v.Entries = line.Position, due
	if note != nil && note.Gap != nil {
		v.Gaps = AppendGap(v.Gaps, *note.Gap)
	}
	if note != nil && note.Pruned != nil {
		v.markPruned(note.Pruned.Positions)
	}
	if note != nil && note.Key != nil {
		return v.trust(note.Key.From, note.Key.To)
	}
	return nil
}

func (l *Line) wellFormed() bool {
	if l.Checkpoint != nil {
		return l.Position == 0 && l.Chain == "" && l.Entry == nil && l.Link == Hash{} && l.Digest == Hash{}
	}
	return (l.Entry == nil) == (l.Link == Hash{}) && (l.Entry == nil) != (l.Digest == Hash{})
}

// name says where an entry is, and what it claims to be of.
func (l *Line) name() string {
	name := fmt.Sprintf("line %d (position %d", l.Number, l.Position)
	if namespace, _ := NamespaceOf(l.Chain); namespace != "" {
		name += ", namespace " + namespace
	}
	var entry struct{ Record string }
	if json.Unmarshal(l.Entry, &entry) == nil && entry.Record != "" {
		name += ", rollout " + entry.Record
	}
	return name + ")"
}

// noteOf returns the line's note, if it has one. A checkpoint in the note is verified against the preceding lines.
func (v *Verifier) noteOf(line *Line) (*Note, error) {
	if line.Entry == nil {
		return nil, nil
	}
	note, err := ParseNote(line.Entry)
	switch {
	case err != nil:
		return nil, Faultf("%s cannot be read: %v", line.name(), err)
	case note != nil && note.Checkpoint != nil:
		return note, v.check(note.Checkpoint)
	}
	return note, nil
}

func (v *Verifier) check(c *Checkpoint) error {
	switch {
	case !c.Signed():
		return Faultf("the checkpoint on line %d is not signed by the key that it names", v.Entries+1)
	case c.Position > v.tip(c.Chain).Position:
		return Faultf("the checkpoint on line %d is of position %d, and the entries before it stop at %d: the rest were removed", v.Entries+1, c.Position, v.tip(c.Chain).Position)
	case c.Tip != *v.tip(c.Chain):
		return Faultf("lines %d to %d are not what the checkpoint after them signs: an entry among them was edited, removed or inserted", v.signedUpTo+1, v.Entries)
	}
	v.signedUpTo = v.Entries
	return v.trust(c.Key)
}

func (v *Verifier) trust(keys ...Key) error {
	for _, key := range keys {
		if key == "" || slices.Contains(v.Keys, key) {
			continue
		}
		if len(v.Pinned) > 0 && !slices.Contains(v.Pinned, key) {
			return Faultf("the key %s has signed this journal, and is not among those that you pinned", key)
		}
		v.Keys = append(v.Keys, key)
	}
	return nil
}

// markPruned accepts the missing bodies at the positions that a pruning lists.
// Some may have been exported with their bodies, since a pruning can happen during an export.
func (v *Verifier) markPruned(positions []uint64) {
	for _, position := range positions {
		if v.bodiless[position/64] &^= 1 << (position % 64); v.bodiless[position/64] == 0 {
			delete(v.bodiless, position/64)
		}
	}
}

func (v *Verifier) passSaved(position uint64) {
	for i, saved := range v.Saved {
		if tip := v.tips[saved.Chain]; saved.Position == position && tip != nil && *tip == saved.Tip {
			v.passed[i] = true
		}
	}
}

func (v *Verifier) end(c *Checkpoint) error {
	if err := v.check(c); err != nil {
		return err
	}
	if c.Interim {
		return Faultf("it ends on line %d with a checkpoint from within the journal, so its tail was cut off", v.Entries+1)
	}
	if c.Chain != Whole && (v.Chains() != 1 || v.shared) {
		return Faultf("the last checkpoint is of %s alone, and there are other entries, which were inserted", c.Chain)
	}
	if len(v.bodiless) > 0 {
		word := slices.Min(slices.Collect(maps.Keys(v.bodiless)))
		return Faultf("the entry at position %d was removed, and no pruning accounts for that", word*64+uint64(bits.TrailingZeros64(v.bodiless[word])))
	}
	v.End = c
	return nil
}

// Finish checks, after the last line, that there was a closing checkpoint and that every saved checkpoint matched.
func (v *Verifier) Finish() error {
	if v.End == nil {
		return Faultf("it stops after line %d with no closing checkpoint, so its tail was cut off", v.Entries)
	}
	var unchecked error
	for i, saved := range v.Saved {
		when := saved.Time.Local().Format("2006-01-02 15:04:05 MST")
		switch {
		case v.passed[i]:
		case v.End.Chain != Whole && saved.Chain != v.End.Chain:
			unchecked = errors.New("the checkpoint of " + when + " is not of this namespace's journal; verify the whole journal against it")
		case v.tip(saved.Chain).Position < saved.Position:
			return Faultf("it stops at position %d, and had reached %d by your checkpoint of %s: it was cut back, or is from before that", v.tip(saved.Chain).Position, saved.Position, when)
		default:
			return Faultf("up to position %d it is not what your checkpoint of %s signs: it was rewritten, or is another history", saved.Position, when)
		}
	}
	return unchecked
}
