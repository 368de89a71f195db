package store

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const maxRecent = 2048

// errRefused marks an entry that contradicts the history, as opposed to a failure of the disk.
var errRefused = errors.New("entry refused")

// change is what one commit did to one record.
type change struct {
	record *record
	// before is the record's state before the commit, or empty if the record is new.
	before v1.State
	pruned bool
}

// writer holds the state of one commit while it is being built.
type writer struct {
	*History
	tx      kv.Tx
	key     ed25519.PrivateKey
	now     time.Time
	changes map[string]*change
	chains  map[string]*chain
	// tight is true if the history is in tightFormat.
	tight bool
	// indexedFrom is the position from which every record is in the index by commit.
	indexedFrom uint64
}

func (s *History) commit(write func(*writer) error) error {
	s.hub.commits.Lock()
	defer s.hub.commits.Unlock()

	w := &writer{History: s, now: time.Now().UTC().Truncate(time.Second), changes: map[string]*change{}, chains: map[string]*chain{}}
	if s.signer.key != nil {
		w.key = s.signer.key()
	}
	var before, after Head
	err := s.update(func(tx kv.Tx) error {
		w.tx, w.tight, before = tx, isFile(tx) && formatIn(tx) >= tightFormat, headIn(tx)
		w.indexedFrom = indexedFrom(tx)
		if err := write(w); err != nil {
			return err
		}
		err := errors.Join(w.putRecords(), w.sign())
		after = headIn(tx)
		return errors.Join(err, w.putIndexed(after))
	})
	if err != nil || s.recent == nil || len(s.recent) > maxRecent {
		s.recent = map[string]*record{}
	}
	if err != nil {
		return fmt.Errorf("writing the history: %w", err)
	}
	for id, c := range w.changes {
		if s.recent[id] = c.record; c.pruned {
			delete(s.recent, id)
		}
	}
	s.written.Store(&after)
	s.publish(w.changes, before.Position, after.Position)
	return nil
}

// Append stores a batch in one commit. An entry that contradicts the history is left out, and the reason is returned in refused.
func (s *History) Append(batch Batch) (refused []error, err error) {
	err = s.commit(func(w *writer) error {
		if meta := w.tx.Bucket(bucketMeta); batch.ID != "" {
			// The ID is written even if it is already stored. That makes PostgreSQL wait for its replicas, which the first attempt may not have done.
			stored := string(meta.Get(keyBatch)) == batch.ID
			if err := meta.Put(keyBatch, []byte(batch.ID)); err != nil || stored {
				return err
			}
		}
		w.prefetchIDs(batch.Entries)
		if batch.Gap != nil {
			if err := w.stateGap(*batch.Gap, batch.Beyond); err != nil {
				return err
			}
		}
		for _, entry := range batch.Entries {
			if err := w.append(entry); errors.Is(err, errRefused) {
				refused = append(refused, err)
			} else if err != nil {
				return err
			}
		}
		return w.putWorkloads(batch.Workloads)
	})
	if err != nil {
		return nil, err
	}
	return refused, nil
}

func (w *writer) prefetchIDs(entries []Entry) {
	w.tx.Bucket(bucketIDs).Prefetch(func(yield func([]byte) bool) {
		for _, entry := range entries {
			if w.recent[entry.Record] == nil && !yield([]byte(entry.Record)) {
				return
			}
		}
	})
	prefetchRecords(w.tx, func(yield func(uint64) bool) {
		for _, entry := range entries {
			if w.recent[entry.Record] != nil {
				continue
			} else if start := w.tx.Bucket(bucketIDs).Get([]byte(entry.Record)); start != nil && !yield(positionOf(start)) {
				return
			}
		}
	})
}

// append stores an entry in the journal or, if it is a repeat, as the latest entry of its event series.
func (w *writer) append(entry Entry) error {
	r, err := w.recordFor(entry)
	if err != nil {
		return err
	}
	entry.Event.Sequence = r.Events + 1
	_, series, repeat := r.repeats(&entry)
	if repeat {
		entry.Event.Count = series.Count + 1
	}
	body, err := journal.Marshal(entry)
	if err != nil {
		return err
	}
	if repeat {
		position, err := w.tx.Bucket(bucketJournal).NextSequence()
		return errors.Join(err, w.putSeries(position, r, &entry, body))
	}
	c, err := w.open(r.chain())
	if err != nil {
		return err
	}
	position, err := w.link(c, body)
	if err != nil {
		return err
	}
	return w.putRows(r.add(position, &entry))
}

func (w *writer) putSeries(position uint64, r *record, entry *Entry, body []byte) error {
	kind, series, _ := r.repeats(entry)
	r.count(position, kind, &entry.Event)
	rows := []row{{bucket: bucketSeries, key: key(series.Position)}, {bucketSeries, key(position), w.pack(nil, body)}}
	if entry.Event.Type == v1.EventJoined {
		rows = append(rows, aliasRows(r.start(), entry.Event.ID)...)
	}
	return w.putRows(rows)
}

// recordFor returns the record that an entry belongs to. It fails with errRefused if the record cannot accept the entry.
func (w *writer) recordFor(entry Entry) (*record, error) {
	taken := func(id string) bool { return id == "" || w.tx.Bucket(bucketIDs).Get([]byte(id)) != nil }
	if entry.Event.Type == v1.EventStarted {
		if entry.Spec == nil || taken(entry.Record) {
			return nil, fmt.Errorf("%w: rollout %q cannot start", errRefused, entry.Record)
		}
		r := &record{ID: entry.Record, Namespace: entry.Namespace, Spec: *entry.Spec}
		w.changes[r.ID] = &change{record: r}
		return r, w.raiseFormatFor(entry.Spec)
	}

	c := w.changes[entry.Record]
	if r := w.recent[entry.Record]; c == nil && r != nil {
		c = &change{record: r, before: r.Status.State}
	} else if c == nil {
		r, err := findRecord(w.tx, entry.Record)
		if errors.Is(err, ErrNotFound) || (err == nil && r.ID != entry.Record) {
			return nil, fmt.Errorf("%w: rollout %q never started", errRefused, entry.Record)
		} else if err != nil {
			return nil, err
		}
		c = &change{record: r, before: r.Status.State}
	}
	if err := c.record.accepts(&entry.Event); err != nil {
		return nil, fmt.Errorf("%w: %w", errRefused, err)
	}
	if entry.Event.Type == v1.EventJoined && taken(entry.Event.ID) {
		return nil, fmt.Errorf("%w: the ID %q is taken", errRefused, entry.Event.ID)
	}
	w.changes[entry.Record] = c
	return c.record, nil
}

func (w *writer) putRecords() error {
	summarizer, summarizes := w.tx.(kv.Summarizer)
	for _, c := range w.changes {
		// The SQL view has only rollouts.
		if summarizes := summarizes && !c.record.Spec.Cause.IsGitOps(); summarizes && c.pruned {
			summarizer.Summarize(c.record.start(), nil)
		} else if summarizes {
			summarizer.Summarize(c.record.start(), c.record.object())
		}
		if c.pruned {
			continue
		}
		value, err := w.recordValue(c.record)
		if err := errors.Join(err, w.tx.Bucket(bucketRecords).Put(key(c.record.start()), value)); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) putWorkloads(states map[types.UID][]byte) error {
	bucket := w.tx.Bucket(bucketWorkloads)
	var errs []error
	for uid, state := range states {
		if state == nil {
			errs = append(errs, bucket.Delete([]byte(uid)))
		} else {
			errs = append(errs, bucket.Put([]byte(uid), state))
		}
	}
	return errors.Join(errs...)
}

// Workloads returns the recorder's saved state for each workload, as [Batch.Workloads] last set it.
func (s *History) Workloads() (map[types.UID][]byte, error) {
	states := map[types.UID][]byte{}
	err := s.priorityView(func(tx kv.Tx) error {
		for uid, state := range tx.Bucket(bucketWorkloads).Scan(kv.Range{}) {
			states[types.UID(uid)] = bytes.Clone(state)
		}
		return nil
	})
	return states, err
}
