package store

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const (
	// prunedPerCommit keeps the recorder from waiting for long.
	prunedPerCommit = 128
	// youngStreak is how many records in a row must be too young to prune before a pass ends.
	// One is not enough, since rollouts from an outage are recorded late.
	youngStreak = 1000
)

// Retention tells [History.Prune] what to keep. A rollout's age counts from its latest entry, normally when its last pod stopped.
type Retention struct {
	// Since, unless zero, is the age limit: rollouts whose latest entry is earlier are pruned.
	Since time.Time
	// Bytes, unless zero, is the size limit: the oldest rollouts are pruned to meet it, but none with an entry since Recent.
	Bytes  int64
	Recent time.Time
	// Spared has the IDs of rollouts to keep whatever their age.
	// Rollouts that are open, still have pods, or started after the position AsOf are kept too.
	Spared map[string]bool
	AsOf   uint64
}

// Prune removes what retention does not keep, in many short commits, and returns how many rollouts that was.
func (s *History) Prune(ctx context.Context, keep Retention) (pruned int, err error) {
	kept := 0
	pass := func(before time.Time) {
		kept = 0
		for from := uint64(1); from != 0 && err == nil && ctx.Err() == nil; {
			var due []*record
			if due, from, err = s.findDue(keep, before, from, &kept); err == nil && len(due) > 0 {
				var done int
				done, err = s.pruneAll(due, before)
				pruned += done
			}
		}
	}
	if !keep.Since.IsZero() {
		pass(keep.Since)
	}
	// Prune down to 90% of the size limit, so that the next rollout does not trigger another pruning.
	for goal, last := keep.Bytes, false; keep.Bytes > 0 && !last && err == nil && ctx.Err() == nil; goal = keep.Bytes * 9 / 10 {
		used := s.UsedBytes()
		if used <= goal {
			break
		}
		var before time.Time
		if before, err = s.startBeyond(kept, float64(used-goal)/float64(used)); before.IsZero() || before.After(keep.Recent) {
			before, last = keep.Recent, true
		}
		was, wasKept := pruned, kept
		if pass(before); pruned == was {
			kept = max(kept, 2*wasKept+1)
		}
	}
	return pruned, err
}

// pruneAll prunes the due records, and returns how many it processed.
// On a full volume it retries with smaller commits, and calls makeRoom if even one record does not fit.
func (s *History) pruneAll(due []*record, before time.Time) (done int, err error) {
	for size := len(due); done < len(due); {
		some := due[done:min(done+size, len(due))]
		switch err := s.commit(func(w *writer) error { return w.prune(some, before) }); {
		case err == nil:
			done, size = done+len(some), 2*len(some)
		case s.makeRoom == nil || errors.Is(err, ErrDamaged) || errors.As(err, new(journal.Fault)) || (len(some) == 1 && !s.makeRoom()):
			return done, err
		default:
			size = max(len(some)/4, 1)
		}
	}
	return done, nil
}

// UsedBytes returns the size of the history, excluding free space that will be reused. It returns zero if the history cannot be read.
func (s *History) UsedBytes() (used int64) {
	_ = s.view(func(tx kv.Tx) error { // any other read will report the error
		used = tx.UsedBytes()
		return nil
	})
	return used
}

// startBeyond skips the oldest few records and then a share of all records. It returns the next record's start time, or zero if there is none.
func (s *History) startBeyond(few int, share float64) (started time.Time, err error) {
	err = s.view(func(tx kv.Tx) error {
		records := tx.Bucket(bucketRecords)
		n := few + 1 + int(share*float64(records.Count()))
		for _, value := range records.Scan(kv.Range{}) {
			if n--; n < 0 {
				started = timeIn(value)
				break
			}
		}
		return nil
	})
	return started, err
}

// findDue returns the next few records to prune, and the position to go on from, or zero. It counts the old ones that stay.
func (s *History) findDue(keep Retention, before time.Time, from uint64, kept *int) (due []*record, next uint64, err error) {
	err = s.view(func(tx kv.Tx) error {
		young, read := 0, 0
		for k, value := range tx.Bucket(bucketRecords).Scan(kv.Range{From: key(from)}) {
			if positionOf(k) > keep.AsOf || young == youngStreak {
				break
			}
			if young++; !timeIn(value).Before(before) {
				continue
			}
			if young, read = 0, read+1; len(due) == prunedPerCommit || read > maxScan {
				next = positionOf(k)
				return nil
			}
			r, err := readRecord(tx, positionOf(k))
			if err != nil {
				return err
			}
			if r.Status.State.Final() && len(r.Status.Running) == 0 && r.Touched < moment(before) && !keep.Spared[r.ID] {
				due = append(due, r)
			} else {
				*kept++
			}
		}
		return nil
	})
	return due, next, err
}

// prune writes a pruning note into each affected namespace's chain, so that a tenant can tell pruning from tampering.
func (w *writer) prune(due []*record, before time.Time) error {
	prunings := map[string]*journal.Pruning{}
	prefetchTimelines(w.tx, due...)
	for _, found := range due {
		r, err := readRecord(w.tx, found.start())
		if err != nil {
			return err
		} else if r.Version != found.Version {
			continue
		}
		if prunings[r.chain()] == nil {
			prunings[r.chain()] = &journal.Pruning{Before: before.UTC().Truncate(time.Second).Add(time.Second)}
		}
		pruning := prunings[r.chain()]
		pruning.Rollouts, pruning.Positions = pruning.Rollouts+1, slices.Concat(pruning.Positions, r.Major, r.Minor, r.Thinned)
	}
	for _, name := range slices.Sorted(maps.Keys(prunings)) {
		c, err := w.open(name)
		if err != nil {
			return err
		}
		slices.Sort(prunings[name].Positions)
		if err := w.note(c, journal.Note{Time: w.now, Pruned: prunings[name]}); err != nil {
			return err
		}
	}
	return nil
}

// drop removes the records and entry bodies that a pruning lists. While a backup is being copied, some bodies may be missing already.
func (w *writer) drop(pruning *journal.Pruning) error {
	if err := w.putRecords(); err != nil {
		return err
	}
	entries := w.tx.Bucket(bucketJournal)
	prefetchRecords(w.tx, slices.Values(pruning.Positions))
	for _, position := range pruning.Positions {
		if w.tx.Bucket(bucketRecords).Get(key(position)) != nil {
			if err := w.dropRecord(position); err != nil {
				return err
			}
		}
		s, err := parseJournalValue(entries.Get(key(position)))
		if err == nil && len(s.packed) == 0 {
			continue
		}
		digest, bad := s.digest()
		if err := entryError(position, errors.Join(err, bad)); err != nil {
			return err
		}
		// bbolt merges a shrunken page only after a deletion, so the key is deleted before it is rewritten.
		if err := errors.Join(entries.Delete(key(position)), w.putJournalValue(position, s.chain, digest, nil)); err != nil {
			return err
		}
	}
	before, err := prunedBefore(w.tx)
	if err != nil || !pruning.Before.After(before) {
		return err
	}
	return w.tx.Bucket(bucketMeta).Put(keyPrunedBefore, []byte(pruning.Before.Format(time.RFC3339)))
}

func (w *writer) dropRecord(start uint64) error {
	r, first, err := readWithFirst(w.tx, start)
	if err != nil {
		return err
	}
	_, rows, err := sum(w.tx, r, first)
	if err != nil {
		return err
	}
	rows = append(rows, row{bucket: bucketRecords, key: key(start)})
	for _, position := range r.inSeries() {
		rows = append(rows, row{bucket: bucketSeries, key: key(position)})
	}
	for k := range w.tx.Bucket(bucketAliases).Scan(kv.Range{Prefix: key(start)}) {
		rows = append(rows, aliasRows(start, string(k[8:]))...)
	}
	for i := range rows {
		rows[i].value = nil
	}
	r.Version = w.tx.Bucket(bucketJournal).Sequence()
	w.changes[r.ID] = &change{record: r, before: r.Status.State, pruned: true}
	return w.putRows(rows)
}
