package store

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
)

const (
	// maxTimeline bounds the journal's entries that a record shows.
	maxTimeline = 200
	// maxGaps bounds status.gaps. The oldest two are merged, which only widens what counts as unknown.
	maxGaps = 20
	maxRan  = 512
)

// record is the sum of a rollout's entries. It can be rebuilt from the journal.
type record struct {
	// These three are read from its first entry.
	ID        string               `json:"-"`
	Namespace string               `json:"-"`
	Spec      v1.RolloutRecordSpec `json:"-"`

	Status v1.RolloutRecordStatus `json:"status"`
	// LateActor is the actor of the unstamped write that started the rollout, if that was found only after the first entry was stored.
	LateActor *v1.Actor `json:"scaledBy,omitempty"`
	// Events counts all of the rollout's events. Stored counts those that have their own journal entry.
	Events int64 `json:"events"`
	Stored int64 `json:"stored"`
	// Series are the rollout's event series, by the kind that kindOf returns.
	Series map[string]eventSeries `json:"tallies,omitempty"`
	// Major and Minor are the journal positions of the timeline's entries.
	// When the timeline is too long, positions move to Thinned, minor ones first.
	Major   []uint64 `json:"major"`
	Minor   []uint64 `json:"minor,omitempty"`
	Thinned []uint64 `json:"thinned,omitempty"`
	// Version is the position of its latest entry, and Touched the latest time among those in the journal.
	Version uint64 `json:"version"`
	Touched uint64 `json:"touched"`
	// RunningSince is the entry that says what its pods run, if they run anything.
	RunningSince mark `json:"runningSince,omitzero"`
}

type mark struct {
	Position uint64 `json:"position"`
	Time     uint64 `json:"time"`
}

func (r *record) chain() string { return journal.ChainOf(r.Namespace, r.Spec.Workload.NamespaceUID) }

// start is the position of the record's first entry, which is also its key.
func (r *record) start() uint64 { return r.Major[0] }

func (r *record) object() *v1.RolloutRecord {
	spec := r.Spec
	spec.Actor = cmp.Or(spec.Actor, r.LateActor)
	return &v1.RolloutRecord{
		ObjectMeta: metav1.ObjectMeta{
			Name:              r.ID,
			Namespace:         r.Namespace,
			ResourceVersion:   strconv.FormatUint(r.Version, 10),
			CreationTimestamp: metav1.NewTime(r.Spec.StartedAt.Time),
		},
		Spec:   spec,
		Status: r.Status,
	}
}

func (r *record) timeline() []uint64 {
	positions := slices.Concat(r.Major, r.Minor, r.inSeries())
	slices.Sort(positions)
	return positions
}

// positions returns the positions of all of the record's entries and event series, in order.
func (r *record) positions() []uint64 {
	positions := slices.Concat(r.timeline(), r.Thinned)
	slices.Sort(positions)
	return positions
}

// accepts returns an error if the event contradicts the record.
func (r *record) accepts(event *v1.Event) error {
	if event.Type == v1.EventStateChanged && r.Status.State.Final() {
		return fmt.Errorf("rollout %s is %s, and cannot become %s", r.ID, r.Status.State, event.State)
	}
	if len(event.Claims) == 0 {
		return nil
	}
	for key := range event.Claims {
		if _, taken := r.Status.Claims[key]; taken {
			return fmt.Errorf("rollout %s already has another claim %s", r.ID, key)
		}
	}
	return r.claimsWith(event.Claims).Validate()
}

func (r *record) claimsWith(added v1.Claims) v1.Claims {
	all := v1.Claims{}
	maps.Copy(all, r.Status.Claims)
	maps.Copy(all, added)
	return all
}

// add applies a journal entry to the record, and returns the index changes.
func (r *record) add(position uint64, entry *Entry) []row {
	event := &entry.Event
	rows := r.rows(position, event)
	if kind := r.kindOf(entry); kind != "" {
		if r.Series == nil {
			r.Series = map[string]eventSeries{}
		}
		r.Series[kind] = eventSeries{}
	}
	// Claims do not count towards the age, or a late claim would keep a rollout from being pruned before its successors.
	if r.Stored++; event.Type != v1.EventClaimed {
		r.Touched = max(r.Touched, moment(event.Time.Time))
	}
	r.apply(position, event)
	r.remember(position, event.Type)
	if event.Source != nil || event.Claims[v1.ClaimCommit] != "" {
		rows = append(rows, r.commitRows()...)
	}
	return rows
}

// count applies a repeated event, and makes it the latest of its event series.
func (r *record) count(position uint64, kind string, event *v1.Event) {
	r.Series[kind] = eventSeries{Position: position, Count: event.Count}
	r.apply(position, event)
}

func (r *record) apply(position uint64, event *v1.Event) {
	r.Events, r.Version = event.Sequence, position
	s := &r.Status
	at := event.Time.DeepCopy()
	if event.Pods != nil {
		s.Pods = event.Pods
	}
	if event.Generation != 0 {
		s.ObservedGeneration, s.SpecDigest = event.Generation, event.SpecDigest
	}
	if event.Source != nil {
		s.Source = event.Source
	}
	if event.State.Final() {
		s.Rollouts = event.Rollouts
	} else if event.Rollouts != nil {
		s.Rollouts = slices.Concat(s.Rollouts, event.Rollouts)
	}
	switch event.Type {
	case v1.EventStarted, v1.EventStateChanged:
		s.State, s.Reason, s.Message = event.State, event.Reason, event.Message
		if event.State.Final() {
			s.FinishedAt = at
		}
		if event.State == v1.StateSuperseded {
			s.SupersededBy = event.ID
		}
	case v1.EventProblemAppeared:
		s.Problems = append(slices.DeleteFunc(s.Problems, event.Problem.Same), *event.Problem)
	case v1.EventProblemCleared:
		if s.Problems = slices.DeleteFunc(s.Problems, event.Problem.Same); len(s.Problems) == 0 {
			s.Problems = nil // as in a record that is read from JSON
		}
	case v1.EventRecovered:
		s.RecoveredAt = at
	case v1.EventDrained:
		s.DrainedAt = at
	case v1.EventDegraded:
		s.DegradedAt = at
	case v1.EventUnhealthy, v1.EventHealthy:
		s.Unhealthy = event.Problem
	case v1.EventWorkloadDeleted:
		s.WorkloadDeletedAt = at
	case v1.EventAttributed:
		if event.Reason == v1.ReasonWorkloadDeleted {
			s.WorkloadDeletedBy = event.Actor
		} else if event.ID == r.ID {
			r.LateActor = event.Actor
		}
	case v1.EventClaimed:
		s.Claims = r.claimsWith(event.Claims)
	case v1.EventRunning:
		r.run(position, event)
	case v1.EventGap:
		if event.Gap == nil {
			break
		}
		s.Gaps = append(s.Gaps, *event.Gap)
		if len(s.Gaps) > maxGaps {
			s.Gaps[1].From = s.Gaps[0].From
			s.Gaps = s.Gaps[1:]
		}
	}
	completed := event.State == v1.StateSucceeded || event.Type == v1.EventRecovered
	if completed && !r.Spec.Cause.IsGitOps() && (event.Pods == nil || event.Pods.Terminating == 0) {
		s.DrainedAt = at
	}
}

func (r *record) run(position uint64, event *v1.Event) {
	s := &r.Status
	s.Running, s.RunningUncertain, r.RunningSince = event.Running, event.Reason == v1.ReasonUncertain, mark{}
	for _, image := range event.Running {
		if r.RunningSince = (mark{Position: position, Time: moment(event.Time.Time)}); !slices.Contains(s.Ran, image) && len(s.Ran) < maxRan {
			s.Ran = append(s.Ran, image)
		}
	}
}

func (r *record) remember(position uint64, kind v1.EventType) {
	if kind == v1.EventProgress || kind == v1.EventObserved || kind == v1.EventRunning {
		r.Minor = append(r.Minor, position)
	} else {
		r.Major = append(r.Major, position)
	}
	if len(r.Major)+len(r.Minor) <= maxTimeline {
		return
	}
	from, i := &r.Minor, len(r.Minor)/2-1
	if i < 0 {
		from, i = &r.Major, len(r.Major)/2
	}
	r.Thinned = append(r.Thinned, (*from)[i])
	*from = slices.Delete(*from, i, i+1)
}
