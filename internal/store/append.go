package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	bolt "go.etcd.io/bbolt"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// errRefused marks an entry that contradicts the history, as opposed to a failure of the disk.
var errRefused = errors.New("entry refused")

// change is what one batch did to one record.
type change struct {
	record *record
	// before is its earlier state, or empty if it is new.
	before v1.State
}

type writer struct {
	tx      *bolt.Tx
	changes map[string]*change
}

// Append implements [Store].
func (s *Bolt) Append(batch Batch) (refused []error, err error) {
	s.hub.commits.Lock()
	defer s.hub.commits.Unlock()

	w := writer{changes: map[string]*change{}}
	err = s.update(func(tx *bolt.Tx) error {
		w.tx = tx
		// Both only ever grow at the end, so their pages need no spare room.
		tx.Bucket(bucketJournal).FillPercent = 1
		tx.Bucket(bucketRecords).FillPercent = 0.9
		if batch.Gap != nil {
			if err := w.putGap(*batch.Gap, batch.Beyond); err != nil {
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
		return errors.Join(w.putRecords(), w.putWorkloads(batch.Workloads))
	})
	if err != nil {
		return nil, fmt.Errorf("writing the history: %w", err)
	}
	s.publish(w.changes)
	return refused, nil
}

func (w *writer) append(entry Entry) error {
	r, err := w.recordFor(entry)
	if err != nil {
		return err
	}
	entry.Event.Sequence = r.Events + 1
	position, err := w.tx.Bucket(bucketJournal).NextSequence()
	if err != nil {
		return err
	}
	errs := []error{w.put(position, r, &entry)}
	ids := w.tx.Bucket(bucketIDs)
	switch entry.Event.Type {
	case v1.EventStarted:
		errs = append(errs,
			ids.Put([]byte(r.ID), key(position)),
			w.tx.Bucket(bucketByNamespace).Put(key(position, r.Namespace), nil),
			w.tx.Bucket(bucketByWorkload).Put(key(position, r.Namespace, r.Spec.Workload.Name), nil))
	case v1.EventJoined:
		errs = append(errs, ids.Put([]byte(entry.Event.ID), key(r.start())))
	}
	return errors.Join(errs...)
}

// put stores an entry in the journal or, if it is a repeat, in place of the one before it.
func (w *writer) put(position uint64, r *record, entry *Entry) error {
	kind, so, repeat := r.repeats(entry)
	if repeat {
		entry.Event.Count = so.Count + 1
	}
	body, err := json.Marshal(entry)
	if err != nil {
		return err
	}
	if repeat {
		r.count(position, kind, &entry.Event)
		tallies := w.tx.Bucket(bucketTallies)
		return errors.Join(tallies.Delete(key(so.Position)), tallies.Put(key(position), body))
	}
	r.add(position, entry)
	chains, chain := w.tx.Bucket(bucketChains), chainKey(&r.Spec)
	head := link(chains.Get(chain), body)
	return errors.Join(w.tx.Bucket(bucketJournal).Put(key(position), slices.Concat(head, body)), chains.Put(chain, head))
}

// recordFor returns the record that an entry belongs to, once sure that it takes that entry.
func (w *writer) recordFor(entry Entry) (*record, error) {
	taken := func(id string) bool { return id == "" || w.tx.Bucket(bucketIDs).Get([]byte(id)) != nil }
	if entry.Event.Type == v1.EventStarted {
		if entry.Spec == nil || taken(entry.Record) {
			return nil, fmt.Errorf("%w: rollout %q cannot start", errRefused, entry.Record)
		}
		r := &record{ID: entry.Record, Namespace: entry.Namespace, Spec: *entry.Spec}
		w.changes[r.ID] = &change{record: r}
		return r, nil
	}

	c := w.changes[entry.Record]
	if c == nil {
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
	for _, c := range w.changes {
		value, err := json.Marshal(c.record)
		if err != nil {
			return err
		}
		if err := w.tx.Bucket(bucketRecords).Put(key(c.record.start()), value); err != nil {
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

// Workloads implements [Store].
func (s *Bolt) Workloads() (map[types.UID][]byte, error) {
	states := map[types.UID][]byte{}
	err := s.view(func(tx *bolt.Tx) error {
		return tx.Bucket(bucketWorkloads).ForEach(func(uid, state []byte) error {
			states[types.UID(uid)] = bytes.Clone(state)
			return nil
		})
	})
	return states, err
}

func chainKey(spec *v1.RolloutRecordSpec) []byte {
	return prefix(string(spec.Workload.NamespaceUID))
}

// link chains the entry's digest, not its body, so that a chain still verifies with bodies dropped.
func link(previous, body []byte) []byte {
	digest := sha256.Sum256(body)
	head := sha256.Sum256(slices.Concat(previous, digest[:]))
	return head[:]
}
