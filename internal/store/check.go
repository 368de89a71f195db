package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"reflect"

	bolt "go.etcd.io/bbolt"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Check reads the whole file. It verifies bbolt's pages and every hash chain,
// and that each record and index is the sum of the entries.
func (s *Bolt) Check() error { return s.view(check) }

func check(tx *bolt.Tx) error {
	if err := checkJournal(tx); err != nil {
		return err
	}
	for _, name := range [][]byte{bucketWorkloads, bucketGaps} {
		if err := tx.Bucket(name).ForEach(func(k, value []byte) error {
			if !json.Valid(value) {
				return fmt.Errorf("%q in %s is not JSON", k, name)
			}
			return nil
		}); err != nil {
			return err
		}
	}
	var first error
	for err := range tx.Check() {
		first = cmp.Or(first, err)
	}
	return first
}

// checkBuckets reads the few pages that any write would.
func checkBuckets(tx *bolt.Tx) error {
	for _, name := range buckets {
		bucket := tx.Bucket(name)
		if bucket == nil {
			return fmt.Errorf("the bucket %s is missing", name)
		}
		bucket.Cursor().First()
		bucket.Cursor().Last()
	}
	return nil
}

// checkIndex requires a bucket to hold these keys and values. Unless the list is partial, it may hold no others.
func checkIndex(tx *bolt.Tx, name []byte, want map[string][]byte, partial bool) error {
	found := 0
	err := tx.Bucket(name).ForEach(func(k, value []byte) error {
		wanted, known := want[string(k)]
		if known {
			found++
		}
		if (known && !bytes.Equal(wanted, value)) || (!known && !partial) {
			return fmt.Errorf("%q in %s does not match the journal", k, name)
		}
		return nil
	})
	if err == nil && found < len(want) {
		err = fmt.Errorf("%s lacks %d of its keys", name, len(want)-found)
	}
	return err
}

func checkJournal(tx *bolt.Tx) error {
	records, heads, ids := map[string]*record{}, map[string][]byte{}, map[string][]byte{}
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
		if entry.Event.Type == v1.EventJoined {
			ids[entry.Event.ID] = key(r.start())
		}
	}
	sums, byNamespace, byWorkload := map[string][]byte{}, map[string][]byte{}, map[string][]byte{}
	for _, r := range records {
		start := r.start()
		stored := tx.Bucket(bucketRecords).Get(key(start))
		if sum, err := json.Marshal(r); err != nil || !sameRecord(sum, stored) {
			return cmp.Or(err, fmt.Errorf("record %s does not match its journal entries", r.ID))
		}
		sums[string(key(start))], ids[r.ID] = stored, key(start)
		byNamespace[string(key(start, r.Namespace))], byWorkload[string(key(start, r.Namespace, r.Spec.Workload.Name))] = nil, nil
	}
	// The aliases of counted repeats are in their index alone.
	return cmp.Or(checkIndex(tx, bucketChains, heads, false), checkIndex(tx, bucketRecords, sums, false), checkIndex(tx, bucketIDs, ids, true),
		checkIndex(tx, bucketByNamespace, byNamespace, false), checkIndex(tx, bucketByWorkload, byWorkload, false))
}

// sameRecord allows for JSON having more than one spelling of a value.
func sameRecord(a, b []byte) bool {
	var x, y record
	return bytes.Equal(a, b) || (json.Unmarshal(a, &x) == nil && json.Unmarshal(b, &y) == nil && reflect.DeepEqual(x, y))
}
