package store

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// checksPerPage bounds the length of a transaction.
const checksPerPage = 2000

// checks compare the records and indexes with the journal, one key at a time.
// They are independent of each other, so they run in constant memory, and while the history is being written.
var checks = []struct {
	bucket []byte
	check  func(c *checker, k, value []byte) error
	// of, if set, returns the row's key or value, whichever ends with the position of the row's record.
	of func(row) []byte
}{
	{bucketJournal, (*checker).entry, nil},
	{bucketSeries, (*checker).eventSeries, nil},
	{bucketRecords, (*checker).record, keyOf},
	{bucketIDs, (*checker).id, valueOf},
	{bucketByNamespace, (*checker).name, keyOf},
	{bucketByWorkload, (*checker).name, keyOf},
	{bucketRunning, (*checker).span, valueOf},
	{bucketChains, (*checker).head, nil},
}

func keyOf(r row) []byte   { return r.key }
func valueOf(r row) []byte { return r.value }

// rowsFrom yields the rows of one check's bucket, and prefetches the records that they refer to.
func rowsFrom(tx kv.Tx, step int, from []byte) iter.Seq2[[]byte, []byte] {
	rows := tx.Bucket(checks[step].bucket).Scan(kv.Range{From: from})
	if checks[step].of == nil {
		return rows
	}
	return withRecords(tx, rows, checks[step].of)
}

type checker struct {
	tx     kv.Tx
	bucket []byte
	// summed has the positions of the entries that this page has checked along with their record.
	summed map[uint64]bool
	// listed has the entry positions of each other record that this page has read, by ID.
	listed map[string][]uint64
	// aliased caches the records whose aliases were checked, by start position. One record can have thousands of aliases.
	aliased map[uint64]*aliasedRecord
	gaps    []v1.Gap
}

// checkPage runs one page of checks. The page's name holds the index of a check and the key to resume at.
// For one namespace, only the first check runs.
func checkPage(tx kv.Tx, chain uint64, name string, page *v1.RolloutJournal) error {
	var step int
	var from []byte
	if name != v1.FirstPage {
		number, text, _ := strings.Cut(name, "-")
		var errs [2]error
		step, errs[0] = strconv.Atoi(number)
		from, errs[1] = hex.DecodeString(text)
		if errors.Join(errs[:]...) != nil || step < 0 || step >= len(checks) || (step > 0 && chain != wholeChain) {
			return ErrBadToken
		}
	}
	for done, passed := 0, 0; step < len(checks) && (step == 0 || chain == wholeChain); step, from = step+1, nil {
		c := &checker{tx: tx, bucket: checks[step].bucket, summed: map[uint64]bool{}, listed: map[string][]uint64{}, aliased: map[uint64]*aliasedRecord{}}
		for k, value := range rowsFrom(tx, step, from) {
			if passed++; done == checksPerPage || passed > pagePositions {
				page.Next, page.Percent = fmt.Sprintf("%d-%x", step, k), int32(50+50*step/len(checks))
				if step == 0 {
					page.Percent = percent(tx, positionOf(k)) / 2
				}
				return nil
			}
			if s, err := parseJournalValue(value); chain != wholeChain && err == nil && s.chain != chain {
				continue
			}
			done++
			if err := checks[step].check(c, k, value); err != nil {
				return err
			}
		}
	}
	page.Percent = 100
	return nil
}

func disagrees(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrDamaged, fmt.Sprintf(format, args...))
}

// entry checks that an entry is listed in its record. For a rollout's first entry, it also checks the whole record and its index rows.
func (c *checker) entry(k, _ []byte) error {
	position := positionOf(k)
	if c.summed[position] {
		return nil
	}
	entry, err := readOutline(c.tx, position)
	switch {
	case errors.Is(err, errPruned):
		return nil
	case err != nil:
		return err
	case entry.Record == "":
		return c.note(position)
	case entry.Spec != nil:
		return c.addsUp(position)
	case c.listed[entry.Record] == nil:
		r, err := findRecord(c.tx, entry.Record)
		if errors.Is(err, ErrNotFound) {
			return disagrees("the entry at position %d is of rollout %s, which has no record", position, entry.Record)
		} else if err != nil {
			return err
		}
		c.listed[entry.Record] = r.positions()
	}
	if _, found := slices.BinarySearch(c.listed[entry.Record], position); !found {
		return disagrees("the record of rollout %s leaves out its entry at position %d", entry.Record, position)
	}
	return nil
}

func (c *checker) addsUp(start uint64) error {
	stored, first, err := readWithFirst(c.tx, start)
	if err != nil {
		return err
	}
	for _, listed := range stored.positions() {
		c.summed[listed] = true
	}
	want, rows, err := sum(c.tx, stored, first)
	if err != nil {
		return err
	}
	value := c.tx.Bucket(bucketRecords).Get(key(start))
	if !sameRecord(want, stored, value[8:]) || moment(timeIn(value)) != moment(stored.Spec.StartedAt.Time) {
		return disagrees("the record of rollout %s is not what its entries add up to", stored.ID)
	}
	for _, row := range rows {
		if bytes.Equal(row.bucket, bucketByCommit) && start < indexedFrom(c.tx) {
			continue
		}
		if !bytes.Equal(c.tx.Bucket(row.bucket).Get(row.key), row.value) {
			return disagrees("the index %s is wrong about rollout %s", row.bucket, stored.ID)
		}
	}
	return nil
}

// sum replays the entries that a record lists, and returns what they add up to, with its rows in the indexes.
func sum(tx kv.Tx, stored *record, first *Entry) (_ *record, _ []row, err error) {
	r := &record{ID: stored.ID, Namespace: stored.Namespace, Spec: stored.Spec}
	var rows []row
	positions := slices.Compact(stored.positions())
	prefetch(tx.Bucket(bucketJournal), slices.Values(positions))
	for _, position := range positions {
		entry := first
		if position != stored.start() {
			if entry, err = readEntry(tx, position); err != nil {
				return nil, nil, err
			}
		}
		kind, _, repeat := r.repeats(entry)
		inSeries := tx.Bucket(bucketJournal).Get(key(position)) == nil
		switch {
		case entry.Record != r.ID || r.accepts(&entry.Event) != nil || (inSeries && !repeat):
			return nil, nil, disagrees("the record of rollout %s lists position %d, which cannot be part of it", r.ID, position)
		case inSeries:
			r.count(position, kind, &entry.Event)
			continue
		}
		for _, next := range r.add(position, entry) {
			if next.value != nil {
				rows = append(rows, next)
			} else {
				rows = slices.DeleteFunc(rows, func(old row) bool { return bytes.Equal(old.key, next.key) })
			}
		}
	}
	return r, rows, nil
}

// sameRecord reports whether two records are equal. If their bytes differ it compares values, since JSON can encode one value in several ways.
func sameRecord(want, stored *record, packed []byte) bool {
	if isListed(packed) {
		return reflect.DeepEqual(want, stored)
	}
	text, errWant := journal.Marshal(want)
	if have, err := unpack(packed); err == nil && bytes.Equal(text, have) {
		return true
	}
	read := &record{ID: want.ID, Namespace: want.Namespace, Spec: want.Spec}
	return cmp.Or(errWant, json.Unmarshal(text, read)) == nil && reflect.DeepEqual(read, stored)
}

func (c *checker) eventSeries(k, _ []byte) error {
	if entry, err := readEntry(c.tx, positionOf(k)); err != nil || entry.Record == "" {
		return cmp.Or(err, c.stray(k))
	}
	return c.entry(k, nil)
}

func (c *checker) stray(k []byte) error {
	return disagrees("%s has the key %q, which no entry accounts for", c.bucket, k)
}

// outline is as much of an entry as the keys of the indexes hold.
type outline struct {
	Record    string `json:"record"`
	Namespace string `json:"namespace"`
	Spec      *struct {
		Workload struct {
			Name string `json:"name"`
		} `json:"workload"`
	} `json:"spec"`
}

// readOutline skips the rest of the entry, which is decoded when its record is added up.
func readOutline(tx kv.Tx, position uint64) (entry outline, err error) {
	body, err := readBody(tx, position)
	if err == nil {
		err = entryError(position, fastjson.Unmarshal(body, &entry))
	}
	return entry, err
}

// started returns the record that starts at a position, with only its ID, namespace and workload's name. If there is none, it reports k as a stray key.
func (c *checker) started(k []byte, start uint64) (*record, error) {
	entry, err := readOutline(c.tx, start)
	if err != nil || entry.Spec == nil {
		return nil, c.stray(k)
	}
	return &record{ID: entry.Record, Namespace: entry.Namespace, Spec: v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Name: entry.Spec.Workload.Name}}}, nil
}

func (c *checker) has(rows []row, k []byte) error {
	if !slices.ContainsFunc(rows, func(r row) bool { return bytes.Equal(r.bucket, c.bucket) && bytes.Equal(r.key, k) }) {
		return c.stray(k)
	}
	return nil
}

func (c *checker) record(k, _ []byte) error {
	_, err := c.started(k, positionOf(k))
	return err
}

func (c *checker) name(k, _ []byte) error {
	r, err := c.started(k, positionOf(k))
	if err != nil {
		return err
	}
	return c.has(r.rows(positionOf(k), &v1.Event{Type: v1.EventStarted}), k)
}

func (c *checker) id(k, value []byte) error {
	r, err := c.started(k, positionOf(value))
	if err != nil || r.ID == string(k) {
		return err
	}
	owner, err := c.readAliased(positionOf(value))
	if err != nil || (owner.countsJoins && c.tx.Bucket(bucketAliases).Get(slices.Concat(value, k)) != nil) {
		return err
	}
	return c.has(owner.rows, k)
}

// aliasedRecord is what an alias is checked against.
type aliasedRecord struct {
	rows []row
	// countsJoins is true if some writes that joined it were only counted, and so have no entry.
	countsJoins bool
}

func (c *checker) readAliased(start uint64) (*aliasedRecord, error) {
	if known := c.aliased[start]; known != nil {
		return known, nil
	}
	r, first, err := readWithFirst(c.tx, start)
	if err != nil {
		return nil, err
	}
	owner := &aliasedRecord{}
	for kind, t := range r.Series {
		owner.countsJoins = owner.countsJoins || (t.Count > 0 && strings.HasPrefix(kind, string(v1.EventJoined)))
	}
	_, owner.rows, err = sum(c.tx, r, first)
	c.aliased[start] = owner
	return owner, err
}

func (c *checker) span(k, value []byte) error {
	r, first, err := readWithFirst(c.tx, positionOf(value))
	if err != nil {
		return c.stray(k)
	}
	_, rows, err := sum(c.tx, r, first)
	return cmp.Or(err, c.has(rows, k))
}

// asFault turns ErrDamaged into a [Fault], since damage is a result of the check. Other errors mean that the check could not be made.
func asFault(err error) error {
	if errors.Is(err, ErrDamaged) {
		return journal.Fault(strings.Replace(err.Error(), ErrDamaged.Error()+": ", "", 1))
	}
	return err
}
