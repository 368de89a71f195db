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
		low, _, err = search(tx, 0, high, func(p probe) bool {
			if p.latest.IsZero() && p.pruned {
				p.latest = pruned
			}
			return p.latest.IsZero() || !p.latest.Before(since.Add(-maxLateness))
		})
	}
	if err == nil && !until.IsZero() {
		_, high, err = search(tx, low, high, func(p probe) bool { return p.latest.After(until.Add(maxLateness)) })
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
func search(tx kv.Tx, low, high uint64, late func(probe) bool) (before, after uint64, err error) {
	for high-low > searchPrecision {
		middle := low + (high-low)/2
		p, err := probeAt(tx, middle)
		switch {
		case err != nil:
			return 0, 0, err
		case !late(p):
			low = middle
		case p.last >= high:
			return low, high, nil
		default:
			high = p.last
		}
	}
	return low, high, nil
}

// probe is what some entries in a row show of when they were stored.
type probe struct {
	// latest is zero if none has a time. pruned is true if any has been pruned.
	latest time.Time
	pruned bool
	// last is the position of the last one.
	last uint64
}

// probeAt passes over notes, of which one pruning can write hundreds.
func probeAt(tx kv.Tx, position uint64) (probe, error) {
	p, n := probe{last: position}, 0
	for k, value := range tx.Bucket(bucketJournal).Scan(kv.Range{From: key(position)}) {
		stored, _ := parseJournalValue(value) // a damaged entry is for Check to find
		entry, err := summarize(positionOf(k), stored.packed)
		if p.last = positionOf(k); err != nil {
			return p, err
		} else if entry.Record == "" && len(stored.packed) > 0 {
			continue
		}
		if p.pruned = p.pruned || len(stored.packed) == 0; entry.Event.Time.After(p.latest) {
			p.latest = entry.Event.Time
		}
		if n++; n == probeEntries {
			break
		}
	}
	return p, nil
}
