package store

import (
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// A rollout lasts for as long as its template, and an autoscaler or a flapping
// pod never tires. So repeats are counted. The first entry of a kind goes into
// the journal, and all later ones share a tally: the latest of them, with a count.
// Each of these kinds only overwrites what the one before it set, so a record
// is the same sum with the others left out. Being rewritten, a tally is in no chain.
const (
	// verbatimEntries is how many entries of a rollout are stored before any but routine ones are counted.
	verbatimEntries = 200
	// maxEntries is where entries that differ only by their actor become one kind.
	maxEntries = 1000
)

// eventSeries is where the repeats of one kind are. It is zero until there is one.
type eventSeries struct {
	Position uint64 `json:"position,omitempty"`
	Count    int64  `json:"count,omitempty"`
}

// kindOf names what an entry would be a repeat of, or nothing if it has to be stored.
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

// repeats returns the tally that an entry belongs in, if it is a repeat.
func (r *record) repeats(entry *Entry) (kind string, so eventSeries, repeat bool) {
	kind = r.kindOf(entry)
	so, repeat = r.Series[kind]
	return kind, so, repeat
}

// inSeries returns the positions of the record's tallies, oldest first.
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
