package store

import (
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// A rollout gets events for as long as its template is in use, and an autoscaler or a flapping pod produces them without end.
// So repeats are counted. The first entry of a kind goes into the journal.
// Later entries share an event series, which stores only the latest and a count.
// Each such entry only overwrites what the previous one set, so leaving out the earlier repeats gives the same record.
// An event series is rewritten in place, so it is in no hash chain.
const (
	// verbatimEntries is how many entries a rollout stores in full before repeats are counted. Routine entries are counted from the start.
	verbatimEntries = 200
	// maxEntries is the number of stored entries from which repeats by different actors share one event series.
	maxEntries = 1000
)

// eventSeries has the position of the latest repeat of one kind, and the count. It is zero until the first repeat.
type eventSeries struct {
	Position uint64 `json:"position,omitempty"`
	Count    int64  `json:"count,omitempty"`
}

// kindOf returns the key under which repeats of an entry are counted, or "" if the entry must go into the journal.
func (r *record) kindOf(entry *Entry) string {
	if !entry.Routine && r.Stored < verbatimEntries {
		return ""
	}
	event := &entry.Event
	kind := []string{string(event.Type)}
	switch event.Type {
	case v1.EventProgress, v1.EventJoined, v1.EventUnhealthy, v1.EventHealthy:
	case v1.EventObserved, v1.EventStateChanged, v1.EventAttributed:
		if event.State.Final() || event.Reason == v1.ReasonWorkloadDeleted || event.ID == r.ID {
			return ""
		}
		kind = append(kind, event.Reason)
	case v1.EventProblemAppeared, v1.EventProblemCleared:
		kind = append(kind, string(event.Problem.Type), event.Problem.Container)
		if event.Problem.Type == v1.ProblemSetting {
			kind = append(kind, event.Problem.Reason)
		}
	default:
		return ""
	}
	if event.Actor != nil && r.Stored < maxEntries {
		kind = append(kind, event.Actor.Username)
	}
	return strings.Join(kind, "/")
}

// repeats returns the event series that an entry belongs to, if the entry is a repeat.
func (r *record) repeats(entry *Entry) (kind string, series eventSeries, repeat bool) {
	kind = r.kindOf(entry)
	series, repeat = r.Series[kind]
	return kind, series, repeat
}

// inSeries returns the positions of the record's event series, oldest first.
func (r *record) inSeries() []uint64 {
	var positions []uint64
	for _, t := range r.Series {
		if t.Position != 0 {
			positions = append(positions, t.Position)
		}
	}
	slices.Sort(positions)
	return positions
}
