package store

import (
	"cmp"
	"encoding/json"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

const (
	// maxLateness is how long after its time an entry may have been stored, outside a gap.
	maxLateness = 5 * time.Minute
	// searchPrecision is the number of positions below which reading them is as quick as searching on.
	searchPrecision = 512
	// probeEntries is how many entries date a position. The latest of them counts, since some entries are dated in the past.
	probeEntries = 32
)

// positionsOf returns two positions between which are all the entries of a period. Either end of the period may be zero.
func positionsOf(tx kv.Tx, since, until time.Time) (low, high uint64, err error) {
	high = tx.Bucket(bucketJournal).Sequence()
	since, until, err = widenByGaps(tx, since, until)
	pruned, errPruned := prunedBefore(tx)
	if err = cmp.Or(err, errPruned); err == nil && !since.IsZero() {
		low, _, err = search(tx, 0, high, func(stored time.Time) bool { return !cmp.Or(stored, pruned, since).Before(since.Add(-maxLateness)) })
	}
	if err == nil && !until.IsZero() {
		_, high, err = search(tx, low, high, func(stored time.Time) bool { return stored.After(until.Add(maxLateness)) })
	}
	return low, high, err
}

// widenByGaps extends a period over the gaps that it ends in. The writes of a gap are stored after it, and in no order.
func widenByGaps(tx kv.Tx, since, until time.Time) (from, to time.Time, err error) {
	from, to = since, until
	for _, value := range tx.Bucket(bucketGaps).Scan(kv.Range{Down: true}) {
		var gap v1.Gap
		if err := json.Unmarshal(value, &gap); err != nil {
			return from, to, err
		}
		began := cmp.Or(gap.From, gap.KeptUntil, &metav1.Time{}).Time
		if !gap.To.Time.Before(since) && !began.After(since) {
			from = clock.Earlier(from, began)
		}
		if !until.IsZero() && !began.After(until) && gap.To.After(to) {
			to = gap.To.Time
		}
	}
	return from, to, nil
}

// search narrows down the positions between which late becomes true.
func search(tx kv.Tx, low, high uint64, late func(stored time.Time) bool) (before, after uint64, err error) {
	for high-low > searchPrecision {
		middle := low + (high-low)/2
		stored, last, err := storedAt(tx, middle)
		switch {
		case err != nil:
			return 0, 0, err
		case !late(stored):
			low = middle
		case last >= high:
			return low, high, nil
		default:
			high = last
		}
	}
	return low, high, nil
}

// storedAt returns the latest time among the entries from a position to last, or zero if they have been pruned.
func storedAt(tx kv.Tx, position uint64) (latest time.Time, last uint64, err error) {
	n := 0
	for k, value := range tx.Bucket(bucketJournal).Scan(kv.Range{From: key(position)}) {
		stored, _ := parseJournalValue(value) // a damaged entry is for Check to find
		entry, err := summarize(positionOf(k), stored.packed)
		if err != nil {
			return latest, 0, err
		} else if entry.Event.Time.After(latest) {
			latest = entry.Event.Time
		}
		if last, n = positionOf(k), n+1; n == probeEntries {
			break
		}
	}
	return latest, max(last, position), nil
}
