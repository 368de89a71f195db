package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	bolt "go.etcd.io/bbolt"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/journal"
)

// VerifyFile reads all of a history that nothing writes to: bbolt's pages, every
// chain and signature, and each record and index. What is wrong with it is a [journal.Fault].
func VerifyFile(ctx context.Context, path string, v *journal.Verifier, progress func(percent int32)) error {
	s := &Bolt{}
	err := s.inspect(path, always, func(tx *bolt.Tx) error { return s.verify(ctx, tx, v, progress) })
	return asFault(err)
}

// Check is [VerifyFile] for an open store, under any key.
func (s *Bolt) Check() error { return s.view(s.check) }

func (s *Bolt) check(tx *bolt.Tx) error {
	if k, _ := tx.Bucket(bucketJournal).Cursor().First(); k == nil && tx.Bucket(bucketJournal).Sequence() == firstPosition {
		return checkFreelist(tx)
	}
	return s.verify(context.Background(), tx, &journal.Verifier{}, func(int32) {})
}

func (s *Bolt) verify(ctx context.Context, tx *bolt.Tx, v *journal.Verifier, progress func(int32)) error {
	e, noted := exporter{tx: tx, names: map[uint64]string{wholeChain: journal.Whole}}, notes{}
	for from := uint64(1); from != 0; {
		var err error
		progress(percent(tx, from) / 4)
		from, err = e.lines(from, func(line any) (bool, error) {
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
	if err := cmp.Or(checkHeads(tx, v), noted.check(tx, s.created)); err != nil {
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
func checkHeads(tx *bolt.Tx, v *journal.Verifier) error {
	chains := 0
	err := tx.Bucket(bucketChainNumbers).ForEach(func(name, number []byte) error {
		head, err := readHead(tx, positionOf(number))
		if chains++; err == nil && (head == nil || head.Chain != string(name) || head.Tip != v.Tip(head.Chain) || !head.Signed()) {
			return disagrees("the signed head of %s is not where its entries end", name)
		}
		return err
	})
	if err == nil && (chains != v.Chains() || tx.Bucket(bucketChains).Stats().KeyN != chains+1 || tx.Bucket(bucketJournal).Sequence() < v.End.Position) {
		return disagrees("the chains are miscounted")
	}
	return err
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
		if last := len(n.gaps) - 1; last >= 0 && extend(n.gaps[last], note.Gap) {
			n.gaps = n.gaps[:last]
		}
		n.gaps = append(n.gaps, *note.Gap)
	}
	return nil
}

func (n *notes) check(tx *bolt.Tx, created time.Time) error {
	if before, err := prunedBefore(tx); err != nil || !before.Equal(n.prunedBefore) || !created.Equal(n.began) {
		return disagrees("the times at which it began and up to which it was pruned are not those in the journal")
	}
	cursor := tx.Bucket(bucketGaps).Cursor()
	k, value := cursor.First()
	for _, gap := range n.gaps {
		if want, err := json.Marshal(gap); err != nil || !bytes.Equal(want, value) {
			return disagrees("the index of gaps is wrong about the one that ended at %s", gap.To.UTC().Format(time.RFC3339))
		}
		k, value = cursor.Next()
	}
	if k != nil {
		return disagrees("the index of gaps has one that no entry states")
	}
	return nil
}

func checkStates(tx *bolt.Tx) error {
	return tx.Bucket(bucketWorkloads).ForEach(func(uid, state []byte) error {
		if !json.Valid(state) {
			return disagrees("the recorder's state of workload %q is not JSON", uid)
		}
		return nil
	})
}

func checkFreelist(tx *bolt.Tx) (first error) {
	for err := range tx.Check() {
		first = cmp.Or(first, disagrees("%v", err))
	}
	return first
}
