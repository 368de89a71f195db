package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"iter"
	"math"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/store/internal/journal"
	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// A list by latest change needs no index of its own, since the journal is in order of time.
// So it costs no space, and works on the histories of every release.

// maxEntryScan bounds the entries that one page decodes.
const maxEntryScan = 4 * maxScan

// listChanged fills in a page of the records that changed in the filter's period, the latest first.
func listChanged(tx kv.Tx, filter Filter, at continueToken, limit int, list *v1.RolloutRecordList) error {
	low, high, err := positionsOf(tx, filter.Since, filter.Until)
	if err != nil {
		return err
	}
	p := &changedPage{tx: tx, filter: filter, limit: limit, version: at.version}
	var next uint64
	if hasIndex(filter) {
		next, err = p.fromIndex(at.next, low)
	} else {
		next, err = p.fromJournal(min(at.next, high, at.version), low)
	}
	if list.Items = append(list.Items, p.items...); next != 0 {
		list.Continue = continueToken{next: next, version: at.version}.token()
	}
	return err
}

// isChange reports whether events of a type tell what someone did or how it ended, as opposed to the details on the way.
func isChange(kind v1.EventType) bool {
	switch kind {
	case v1.EventStarted, v1.EventJoined, v1.EventObserved, v1.EventAttributed, v1.EventStateChanged, v1.EventRecovered,
		v1.EventDegraded, v1.EventUnhealthy, v1.EventHealthy, v1.EventWorkloadDeleted, v1.EventGap:
		return true
	}
	return false
}

// hasIndex reports whether an index narrows a filter down to few records.
func hasIndex(filter Filter) bool {
	_, named := filter.Exactly("metadata.name")
	_, ofWorkload := filter.Exactly(v1.FieldWorkloadName)
	return named || (ofWorkload && filter.Namespace != "") || filter.Commit != "" || filter.IDPrefix != "" || filter.Current
}

type changedPage struct {
	tx     kv.Tx
	filter Filter
	limit  int
	// version is the list's. Later changes do not count for the order, or a record could move to a page that has been read.
	version uint64
	items   []v1.RolloutRecord
}

// changed is a record with only its changes, and the position of the latest one in the period. That is zero if the filter does not select it.
type changed struct {
	object *v1.RolloutRecord
	latest uint64
}

func (p *changedPage) read(r *record) (c changed, err error) {
	if c.object = r.object(); !p.filter.matches(c.object) {
		return changed{}, nil
	}
	prefetchTimelines(p.tx, r)
	events, err := readTimeline(p.tx, r)
	if err != nil {
		return changed{}, err
	}
	for i, position := range r.timeline() {
		event := events[i]
		if !isChange(event.Type) {
			continue
		}
		if position <= p.version && p.filter.spans(event.Time.Time) {
			c.latest = position
		}
		if !p.filter.Brief {
			c.object.Status.Timeline = append(c.object.Status.Timeline, event)
		}
	}
	return c, nil
}

// fromIndex goes through records in the order in which they began. It returns the position that the next page starts at, or zero.
func (p *changedPage) fromIndex(from, low uint64) (next uint64, err error) {
	anyStart := p.filter
	anyStart.Since = time.Time{}
	scanned := 0
	for some := range batches(candidates(p.tx, anyStart, from), p.limit+1) {
		prefetchCandidates(p.tx, some)
		for _, candidate := range some {
			if scanned++; len(p.items) == p.limit || scanned > maxScan {
				return candidate.start, nil
			}
			r, err := candidate.read(p.tx)
			if err != nil {
				return 0, err
			} else if r.Version < low {
				continue
			}
			if c, err := p.read(r); err != nil {
				return 0, err
			} else if c.latest != 0 {
				p.items = append(p.items, *c.object)
			}
		}
	}
	return 0, nil
}

// fromJournal goes down the journal, and takes each record at its latest change.
func (p *changedPage) fromJournal(from, low uint64) (next uint64, err error) {
	known, scanned := map[string]changed{}, 0
	for position, packed := range packedDownwards(p.tx, p.filter.Namespace, from, low) {
		if scanned++; len(p.items) == p.limit || scanned > maxEntryScan {
			return position, nil
		}
		entry, err := summarize(position, packed)
		if err != nil {
			return 0, err
		} else if entry.Record == "" || !isChange(entry.Event.Type) || !p.filter.spans(entry.Event.Time) {
			continue
		}
		c, isKnown := known[entry.Record]
		if !isKnown {
			r, err := findRecord(p.tx, entry.Record)
			if err == nil {
				c, err = p.read(r)
			}
			if known[entry.Record] = c; err != nil && !errors.Is(err, ErrNotFound) {
				return 0, err
			}
		}
		if c.latest == position {
			p.items = append(p.items, *c.object)
		}
	}
	return 0, nil
}

// entrySummary is the part of an [Entry] that is quick to decode. Record is empty for a note, and for an entry that has been pruned.
type entrySummary struct {
	Record string `json:"record"`
	Event  struct {
		Time time.Time    `json:"time"`
		Type v1.EventType `json:"type"`
	} `json:"event"`
}

func summarize(position uint64, packed []byte) (entry entrySummary, err error) {
	if len(packed) == 0 {
		return entry, nil
	}
	body, err := unpack(packed)
	if err == nil {
		err = fastjson.Unmarshal(body, &entry)
	}
	return entry, entryError(position, err)
}

// packedDownwards yields the entries and event series between two positions, the highest first. It may leave out those of other namespaces.
func packedDownwards(tx kv.Tx, namespace string, from, low uint64) iter.Seq2[uint64, []byte] {
	return func(yield func(uint64, []byte) bool) {
		var series []row
		for k, value := range tx.Bucket(bucketSeries).Scan(kv.Range{From: key(from), To: key(low), Down: true}) {
			if len(series) > maxEntryScan {
				break // the page ends before it needs more
			}
			series = append(series, row{key: k, value: value})
		}
		seriesAbove := func(position uint64) bool {
			for ; len(series) > 0 && positionOf(series[0].key) > position; series = series[1:] {
				if !yield(positionOf(series[0].key), series[0].value) {
					return false
				}
			}
			return true
		}
		within := entriesOf(tx, namespace, low)
		within.From = key(from)
		for k, value := range tx.Bucket(bucketJournal).Scan(within) {
			stored, _ := parseJournalValue(value) // a damaged entry is for Check to find
			if !seriesAbove(positionOf(k)) || !yield(positionOf(k), stored.packed) {
				return
			}
		}
		seriesAbove(0)
	}
}

// entriesOf returns a downward range of the journal that has a namespace's entries. A value starts with its chain's number, so others are skipped unread.
func entriesOf(tx kv.Tx, namespace string, low uint64) kv.Range {
	within := kv.Range{Down: true, To: key(low)}
	if namespace == "" {
		return within
	}
	var chains [][]byte
	for _, number := range tx.Bucket(bucketChainNumbers).Scan(kv.Range{Prefix: []byte(journal.ChainOf(namespace, ""))}) {
		chains = append(chains, binary.AppendUvarint(nil, positionOf(number)))
	}
	if chains == nil {
		return kv.Range{Down: true, To: key(math.MaxUint64)}
	}
	within.ValueFrom, within.ValueBelow = slices.MinFunc(chains, bytes.Compare), slices.MaxFunc(chains, bytes.Compare)
	within.ValueBelow = slices.Clone(within.ValueBelow)
	within.ValueBelow[len(within.ValueBelow)-1]++ // a varint's last byte is below 128
	return within
}
