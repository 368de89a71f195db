package store

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
	"github.com/rollstamp/rollstamp/store/internal/postgres"
)

// Migrate copies a file's history, and verifies the copy. Until then no recorder or reader takes it.
// It goes on from where it stopped, also with a later file of the same history. If the database has all of the file already, it reports no change.
func (s *Postgres) Migrate(ctx context.Context, from *File, v *Verifier, progress func(doing string, percent int32)) (changed bool, err error) {
	stands, err := s.compare(from)
	if err != nil || stands == ahead {
		return false, err
	}
	// A file with no further entry can still have later cursors and a later state, until a recorder has gone on from here.
	if stands == level && errors.As(s.schema.Admits(""), new(postgres.Refusal)) {
		return false, nil
	}
	if _, err := s.takeOver(ctx, ""); err != nil {
		return false, err
	}
	// Another migration may have written until just now.
	if stands, err = s.compare(from); err != nil || stands == ahead {
		return false, err
	}
	var head Head
	if err := s.priorityView(func(tx kv.Tx) error {
		head = headIn(tx)
		return nil
	}); err != nil {
		return false, err
	}
	for page := (&v1.RolloutJournal{Next: fmt.Sprintf("%d-0", head.Position+1)}); page.Next != ""; {
		if page, err = from.Journal(Page{Subresource: v1.SubresourceBackup, Name: page.Next}); err == nil && page.Fault != "" {
			err = journal.Fault(page.Fault)
		}
		if err := cmp.Or(ctx.Err(), err); err != nil {
			return false, err
		}
		if err := s.commit(func(w *writer) error {
			return errors.Join(w.tx.Bucket(bucketMeta).Put(keyMigrating, []byte{}), w.copyLines(page.Lines))
		}); err != nil {
			return false, asFault(err)
		}
		progress("Copying", page.Percent)
	}
	if err := s.view(func(tx kv.Tx) error {
		return verifyAll(ctx, tx, &v.lines, func(percent int32) { progress("Verifying", percent) })
	}); err != nil {
		return false, asFault(err)
	}
	return stands == behind, s.finishMigration(from)
}

// finishMigration takes the sinks' cursors along, so that what they had yet to be sent still is.
func (s *Postgres) finishMigration(from *File) error {
	rows := []row{{bucket: bucketMeta, key: keyMigrating}}
	if err := from.view(func(tx kv.Tx) error {
		for k, value := range tx.Bucket(bucketMeta).Scan(kv.Range{Prefix: []byte(cursorPrefix)}) {
			rows = append(rows, row{bucketMeta, bytes.Clone(k), bytes.Clone(value)})
		}
		return nil
	}); err != nil {
		return err
	}
	return s.update(func(tx kv.Tx) error { return (&writer{tx: tx}).putRows(rows) })
}

// standing is how far the database has come against the file.
type standing int

const (
	level standing = iota
	behind
	ahead
)

// compare requires the shorter of the two histories to be the start of the other.
func (s *Postgres) compare(from *File) (stands standing, err error) {
	err = from.view(func(file kv.Tx) error {
		return s.view(func(database kv.Tx) error {
			have, want := headIn(database).Position, headIn(file).Position
			unfinished := database.Bucket(bucketMeta).Get(keyMigrating) != nil
			switch {
			case !sameUpTo(min(have, want), database, file):
				return postgres.Refusal(fmt.Sprintf("%s already has another history; give another name, or drop its schema", s.schema))
			case unfinished && have > want:
				return postgres.Refusal(fmt.Sprintf("a later file was being migrated to %s; go on with that one", s.schema))
			case unfinished || have < want:
				stands = behind
			case have > want:
				stands = ahead
			}
			return nil
		})
	})
	return stands, err
}

// sameUpTo goes by the last entry, whose times no other history has.
func sameUpTo(position uint64, a, b kv.Tx) bool {
	last := func(tx kv.Tx) (k []byte, digest journal.Hash) {
		k, value := first(tx.Bucket(bucketJournal), kv.Range{From: key(position), Down: true})
		if s, err := parseJournalValue(value); err == nil {
			digest, _ = s.digest() // damage makes them differ
		}
		return k, digest
	}
	keyA, digestA := last(a)
	keyB, digestB := last(b)
	return bytes.Equal(keyA, keyB) && digestA == digestB
}
