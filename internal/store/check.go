package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"

	bolt "go.etcd.io/bbolt"
)

// Check reads the whole file. It verifies bbolt's pages and every hash chain,
// and that each record is the sum of its entries.
func (s *Bolt) Check() error {
	return s.db.View(func(tx *bolt.Tx) error {
		var errs []error
		for err := range tx.Check() {
			errs = append(errs, err)
		}
		return errors.Join(append(errs, checkJournal(tx))...)
	})
}

func checkJournal(tx *bolt.Tx) error {
	records, heads := map[string]*record{}, map[string][]byte{}
	for position := range positions(tx, 0) {
		entry, err := readEntry(tx, position)
		if err != nil {
			return err
		}
		if entry.Spec != nil {
			records[entry.Record] = &record{ID: entry.Record, Namespace: entry.Namespace, Spec: *entry.Spec}
		}
		r := records[entry.Record]
		if r == nil {
			return fmt.Errorf("journal entry %d belongs to no rollout", position)
		}
		value := tx.Bucket(bucketJournal).Get(key(position))
		if value == nil {
			kind, _, repeat := r.repeats(entry)
			if !repeat {
				return fmt.Errorf("tally %d repeats nothing", position)
			}
			r.count(position, kind, &entry.Event)
			continue
		}
		chain := string(chainKey(&r.Spec))
		heads[chain] = link(heads[chain], value[sha256.Size:])
		if !bytes.Equal(heads[chain], value[:sha256.Size]) {
			return fmt.Errorf("journal entry %d breaks the chain of namespace %s", position, r.Namespace)
		}
		r.add(position, entry)
	}
	for _, r := range records {
		want, err := json.Marshal(r)
		if err != nil {
			return err
		}
		if !bytes.Equal(want, tx.Bucket(bucketRecords).Get(key(r.start()))) {
			return fmt.Errorf("record %s does not match its journal entries", r.ID)
		}
	}
	return tx.Bucket(bucketChains).ForEach(func(chain, head []byte) error {
		if !bytes.Equal(head, heads[string(chain)]) {
			return fmt.Errorf("the chain of namespace UID %q lacks its last entries", bytes.TrimRight(chain, "\x00"))
		}
		return nil
	})
}
