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

// Migrate copies a file's history into the database, and checks the copy with v. Recorders and readers refuse the copy until it is verified.
// An interrupted migration resumes where it stopped, also with a later file of the same history.
// If the database already has all of the file, changed is false.
func (s *Postgres) Migrate(ctx context.Context, from *File, v *Verifier, progress func(doing string, percent int32)) (changed bool, err error) {
	stands, err := s.compare(from)
	if err != nil || stands == ahead {
		return false, err
	}
	// A file with no new entries can still have newer cursors and workload state.
	// Those are copied, unless a recorder has already claimed the database.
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

// finishMigration marks the migration as done. It also copies the sinks' cursors, so that pending notifications are still sent.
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

// standing says whether the database is level with the file, behind it or ahead of it.
type standing int

const (
	level standing = iota
	behind
	ahead
)

// compare returns the database's standing. It fails unless the shorter history is a prefix of the longer.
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

// sameUpTo reports whether two histories agree up to a position.
// Comparing the last entry is enough, since no other history has its timestamps.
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
