package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// Check verifies an open history as [Verifier.ReadFile] verifies a file, and trusts any signing key.
func (s *History) Check() error { return s.view(checkAll) }

func checkAll(tx kv.Tx) error {
	if k, _ := first(tx.Bucket(bucketJournal), kv.Range{}); k == nil && tx.Bucket(bucketJournal).Sequence() == firstPosition {
		return checkFreelist(tx)
	}
	return verifyAll(context.Background(), tx, &journal.Verifier{}, func(int32) {})
}

func verifyAll(ctx context.Context, tx kv.Tx, v *journal.Verifier, progress func(int32)) error {
	e, noted := exporter{tx: tx, names: map[uint64]string{wholeChain: journal.Whole}}, notes{}
	for from := uint64(1); from != 0; {
		var err error
		progress(percent(tx, from) / 4)
		from, err = e.lines(from, func(line exportLine) (bool, error) {
			l := line.(*journal.Line)
			return l.Number%checksPerPage != 0, cmp.Or(v.Add(l), noted.add(l))
		})
		if errors.Is(err, ErrNoJournal) {
			return journal.Fault("it has no entry, and so no signature")
		} else if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	if err := v.Finish(); err != nil {
		return err
	}
	if err := cmp.Or(checkHeads(tx, v), noted.check(tx)); err != nil {
		return err
	}
	for page := (&v1.RolloutJournal{Next: v1.FirstPage}); page.Next != ""; {
		name := page.Next
		page.Next = ""
		if err := cmp.Or(checkPage(tx, wholeChain, name, page), ctx.Err()); err != nil {
			return err
		}
		progress(25 + page.Percent*3/4)
	}
	return cmp.Or(checkStates(tx), checkFreelist(tx))
}

// checkHeads requires each namespace's own head to be where its entries end.
func checkHeads(tx kv.Tx, v *journal.Verifier) error {
	chains := 0
	for name, number := range tx.Bucket(bucketChainNumbers).Scan(kv.Range{}) {
		head, err := readHead(tx, positionOf(number))
		if chains++; err != nil {
			return err
		} else if head == nil || head.Chain != string(name) || head.Tip != v.Tip(head.Chain) || !head.Signed() {
			return disagrees("the signed head of %s is not where its entries end", name)
		}
	}
	if chains != v.Chains() || tx.Bucket(bucketChains).Count() != chains+1 || tx.Bucket(bucketJournal).Sequence() < v.End.Position {
		return disagrees("the chains are miscounted")
	}
	return nil
}

// notes is what the journal's notes add up to.
type notes struct {
	began, prunedBefore time.Time
	gaps                []v1.Gap
}

func (n *notes) add(line *journal.Line) error {
	if line.Entry == nil {
		return nil
	}
	switch note, err := journal.ParseNote(line.Entry); {
	case err != nil || note == nil:
		return entryError(line.Position, err)
	case note.Began:
		n.began = note.Time
	case note.Pruned != nil && note.Pruned.Before.After(n.prunedBefore):
		n.prunedBefore = note.Pruned.Before
	case note.Gap != nil:
		n.gaps = journal.AppendGap(n.gaps, *note.Gap)
	}
	return nil
}

func (n *notes) check(tx kv.Tx) error {
	created, errCreated := createdIn(tx)
	if before, err := prunedBefore(tx); cmp.Or(errCreated, err) != nil || !before.Equal(n.prunedBefore) || !created.Equal(n.began) {
		return disagrees("the times at which it began and up to which it was pruned are not those in the journal")
	}
	unmet := n.gaps
	for _, value := range tx.Bucket(bucketGaps).Scan(kv.Range{}) {
		if len(unmet) == 0 {
			return disagrees("the index of gaps has one that no entry states")
		} else if want, err := json.Marshal(unmet[0]); err != nil || !bytes.Equal(want, value) {
			break
		}
		unmet = unmet[1:]
	}
	if len(unmet) > 0 {
		return disagrees("the index of gaps is wrong about the one that ended at %s", unmet[0].To.UTC().Format(time.RFC3339))
	}
	return nil
}

func checkStates(tx kv.Tx) error {
	for uid, state := range tx.Bucket(bucketWorkloads).Scan(kv.Range{}) {
		if !json.Valid(state) {
			return disagrees("the recorder's state of workload %q is not JSON", uid)
		}
	}
	return nil
}

func checkFreelist(tx kv.Tx) (found error) {
	if file, is := tx.(boltView); is {
		for err := range file.Check() {
			found = cmp.Or(found, disagrees("%v", err))
		}
	}
	return found
}
