package store

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// backupLine is a line that only a backup has, and an export does not: an event series, or the trailer.
type backupLine struct {
	Series   json.RawMessage `json:"tally,omitempty"`
	Position uint64          `json:"position,omitempty"`
	Rest     *rest           `json:"rest,omitempty"`
}

// rest is a backup's trailer: the data that cannot be rebuilt from the entries.
type rest struct {
	Format    int                           `json:"format"`
	Epoch     string                        `json:"epoch"`
	Position  uint64                        `json:"position"`
	Heads     []journal.Checkpoint          `json:"heads"`
	Aliases   map[uint64][]string           `json:"aliases"`
	Workloads map[types.UID]json.RawMessage `json:"workloads"`
}

func readRest(tx kv.Tx) (*rest, error) {
	head := headIn(tx)
	r := &rest{Format: backupFormat, Epoch: head.Epoch, Position: head.Position, Aliases: map[uint64][]string{}, Workloads: map[types.UID]json.RawMessage{}}
	for k := range tx.Bucket(bucketChains).Scan(kv.Range{}) {
		head, err := readHead(tx, positionOf(k))
		if err != nil {
			return nil, err
		}
		r.Heads = append(r.Heads, *head)
	}
	for k := range tx.Bucket(bucketAliases).Scan(kv.Range{}) {
		r.Aliases[positionOf(k[:8])] = append(r.Aliases[positionOf(k[:8])], string(k[8:]))
	}
	for uid, state := range tx.Bucket(bucketWorkloads).Scan(kv.Range{}) {
		r.Workloads[types.UID(uid)] = bytes.Clone(state)
	}
	return r, nil
}

// Copy builds a history file from the pages of a backup.
// Unlike copying the recorder's file, that needs no disk space or long transaction in the recorder, and the result has no free pages.
type Copy struct {
	store *File
}

// NewCopy starts an empty copy at a path, and replaces any file that is there.
func NewCopy(path string) (*Copy, error) {
	if err := begin(path); err != nil {
		return nil, err
	}
	s, err := Open(path)
	if err != nil {
		return nil, err
	}
	s.file.NoSync = true // Close syncs, and the copy is not used before that
	return &Copy{store: s}, nil
}

// Close syncs and closes the copy. It does not verify it: use [Verifier.ReadFile] for that.
func (c *Copy) Close() error {
	path := c.store.file.Path()
	size, err := c.store.size()
	if err := errors.Join(err, c.store.file.Sync(), c.store.Close()); err != nil {
		return err
	}
	return truncate(path, size)
}

// Add appends the next page of a backup, given as its [v1.RolloutJournal.Lines].
func (c *Copy) Add(lines string) error {
	return c.store.commit(func(w *writer) error { return w.copyLines(lines) })
}

// copyLines stores the lines of a backup.
// It sets the journal's sequence to the last position stored, so that an interrupted copy can resume there.
func (w *writer) copyLines(lines string) error {
	w.tx.Bucket(bucketIDs).Prefetch(func(yield func([]byte) bool) {
		for _, id := range recordID().FindAllStringSubmatch(lines, -1) {
			if w.recent[id[1]] == nil && !yield([]byte(id[1])) {
				return
			}
		}
	})
	for text := range strings.Lines(lines) {
		var line struct {
			journal.Line
			Series json.RawMessage `json:"tally"`
			Rest   *rest
		}
		err := json.Unmarshal([]byte(text), &line)
		if line.Position != 0 {
			err = errors.Join(err, w.tx.Bucket(bucketJournal).SetSequence(line.Position))
		}
		switch {
		case err != nil || line.Checkpoint != nil:
		case line.Rest != nil:
			err = w.copyRest(line.Rest)
		case line.Series != nil:
			err = w.copyEntry(line.Position, line.Series, true)
		default:
			err = w.copyLine(&line.Line)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var recordID = lazyregexp.New(`\{"record":"(\w+)"`)

func (w *writer) copyLine(line *journal.Line) error {
	chain, err := w.numberOf(line.Chain)
	if err != nil {
		return err
	} else if line.Entry == nil {
		return w.putJournalValue(line.Position, chain, line.Digest, nil)
	}
	note, err := journal.ParseNote(line.Entry)
	switch err := errors.Join(err, w.putJournalValue(line.Position, chain, line.Link, line.Entry)); {
	case err != nil:
		return err
	case note == nil:
		return w.copyEntry(line.Position, line.Entry, false)
	case note.Began:
		created, err := note.Time.MarshalText()
		return errors.Join(err, w.tx.Bucket(bucketMeta).Put(keyCreated, created))
	}
	return w.takeNote(note)
}

func (w *writer) copyEntry(position uint64, body []byte, inSeries bool) error {
	var entry Entry
	if err := json.Unmarshal(body, &entry); err != nil {
		return entryError(position, err)
	}
	r, err := w.recordFor(entry)
	switch {
	case err != nil:
		return fmt.Errorf("%w at position %d: %w", ErrDamaged, position, err)
	case inSeries:
		return w.putSeries(position, r, &entry, body)
	}
	return w.putRows(r.add(position, &entry))
}

func (w *writer) copyRest(r *rest) error {
	if r.Format != backupFormat {
		return fmt.Errorf("the recorder has format %d and this version has format %d; use a rollstamp of the recorder's version", r.Format, backupFormat)
	}
	rows := []row{{bucketMeta, keyEpoch, []byte(r.Epoch)}}
	for _, head := range r.Heads {
		number, err := w.numberOf(head.Chain)
		value, bad := json.Marshal(head)
		if err := errors.Join(err, bad); err != nil {
			return err
		}
		rows = append(rows, row{bucketChains, key(number), value})
	}
	for start, aliases := range r.Aliases {
		for _, alias := range aliases {
			rows = append(rows, aliasRows(start, alias)...)
		}
	}
	for uid := range w.tx.Bucket(bucketWorkloads).Scan(kv.Range{}) {
		rows = append(rows, row{bucket: bucketWorkloads, key: bytes.Clone(uid)})
	}
	for uid, state := range r.Workloads {
		rows = append(rows, row{bucketWorkloads, []byte(uid), state})
	}
	return errors.Join(w.putRows(rows), w.tx.Bucket(bucketJournal).SetSequence(r.Position))
}
