package store

import (
	"cmp"
	"encoding/json"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// note checks that the creation time, pruning or gap in a note is reflected in the metadata and the index of gaps.
func (c *checker) note(position uint64) error {
	body, err := readBody(c.tx, position)
	if err != nil {
		return err
	}
	note, err := journal.ParseNote(body)
	if err != nil || note == nil {
		return cmp.Or(entryError(position, err), disagrees("the entry at position %d is of no rollout", position))
	}
	created, errCreated := createdIn(c.tx)
	switch before, err := prunedBefore(c.tx); {
	case note.Began && (errCreated != nil || !created.Equal(note.Time)):
		return disagrees("the time at which it began is not the one in the journal")
	case note.Pruned != nil && (err != nil || before.Before(note.Pruned.Before)):
		return disagrees("the time up to which it was pruned leaves out the pruning at position %d", position)
	case note.Gap != nil && !c.indexed(note.Gap):
		return disagrees("the index of gaps leaves out the one at position %d", position)
	}
	return nil
}

// indexed reports whether the index of gaps covers a gap, which may have been merged with others.
func (c *checker) indexed(gap *v1.Gap) bool {
	if c.gaps == nil {
		for _, value := range c.tx.Bucket(bucketGaps).Scan(kv.Range{}) {
			if row := (v1.Gap{}); json.Unmarshal(value, &row) == nil {
				c.gaps = append(c.gaps, row)
			}
		}
	}
	for _, row := range c.gaps {
		if row.Reason == gap.Reason && !row.To.Before(&gap.To) && (row.From.Equal(gap.From) || row.From.Before(gap.From)) && row.KeptUntil.Equal(gap.KeptUntil) {
			return true
		}
	}
	return false
}

// head requires a chain's signed head to be an entry of that chain.
func (c *checker) head(k, _ []byte) error {
	head, err := readHead(c.tx, positionOf(k))
	if err != nil {
		return err
	}
	s, err := parseJournalValue(c.tx.Bucket(bucketJournal).Get(key(head.Position)))
	if err != nil || !head.Signed() || (head.Chain != journal.Whole && (s.chain != positionOf(k) || s.hash != head.Link)) {
		return disagrees("the signed head of the chain %q is none of its entries", head.Chain)
	}
	return nil
}
