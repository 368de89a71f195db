// Package report works out delivery figures from records, and lays them out. docs/report.md defines each figure.
package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	day           = 24 * time.Hour
	shownProblems = 5
)

// Report has the figures of a period. Its JSON fields must stay compatible across releases.
type Report struct {
	From time.Time `json:"from"`
	To   time.Time `json:"to"`
	// Scope describes in words what the report covers. Notes say what the history may be missing.
	Scope  string     `json:"scope"`
	Notes  []string   `json:"notes,omitempty"`
	Gaps   []v1.Gap   `json:"gaps,omitempty"`
	Total  *Figures   `json:"total"`
	Groups []*Figures `json:"groups"`
	// Days are those that had a rollout, in the zone of From.
	Days []*Day `json:"days"`

	byWorkload bool
	asked      Period
	lanes      map[group]*lane
}

// Figures are the statistics of a namespace, a workload or the total. A figure with no rollouts to compute it from is omitted.
type Figures struct {
	// Cluster is set when a database was read.
	Cluster   string  `json:"cluster,omitempty"`
	Namespace string  `json:"namespace,omitempty"`
	Workload  string  `json:"workload,omitempty"`
	Rollouts  int     `json:"rollouts"`
	PerDay    float64 `json:"perDay"`
	// Judged are the rollouts of which it is known whether they failed or were rolled back.
	Judged             int      `json:"judged"`
	FailedOrRolledBack int      `json:"failedOrRolledBack"`
	FailureShare       *float64 `json:"failureShare,omitempty"`
	Restored           int      `json:"restored"`
	Unrestored         int      `json:"unrestored"`
	RestoreP50Seconds  *float64 `json:"restoreP50Seconds,omitempty"`
	DurationP50Seconds *float64 `json:"durationP50Seconds,omitempty"`
	DurationP95Seconds *float64 `json:"durationP95Seconds,omitempty"`
	Collisions         int      `json:"collisions"`
	CollisionShare     *float64 `json:"collisionShare,omitempty"`
	// Problems are the commonest few.
	Problems []Problem `json:"problems"`

	durations, restores []time.Duration
	problems            map[v1.ProblemType]int
}

// Problem is how many rollouts met one type of problem.
type Problem struct {
	Type     v1.ProblemType `json:"type"`
	Rollouts int            `json:"rollouts"`
}

// Day counts the rollouts that started on a date.
type Day struct {
	Date               string `json:"date"`
	Rollouts           int    `json:"rollouts"`
	FailedOrRolledBack int    `json:"failedOrRolledBack"`
}

// Builder takes records newest first, and keeps little of each.
type Builder struct {
	report    Report
	groups    map[group]*Figures
	days      map[string]*Day
	workloads map[identity]*workloadHistory
}

// identity identifies a workload. It includes the cluster, since a cloned cluster has the same UIDs.
type identity struct {
	cluster string
	uid     types.UID
}

// workloadHistory is what a workload's later rollouts say about the one before them.
type workloadHistory struct {
	counted []*Figures
	next    successor
	returns []pendingReturn
	// healthy is when a rollout next succeeded.
	healthy time.Time
	// failed and restored are the start and end of the current incident, a run of failures.
	// Records come newest first, so failed may still move earlier.
	failed, restored time.Time
}

// NewBuilder begins a report.
func NewBuilder(p Period, byWorkload bool, gaps []v1.Gap) *Builder {
	return &Builder{
		report: Report{From: p.From, To: p.To, asked: p, Total: newFigures(group{}), byWorkload: byWorkload, Gaps: gaps, lanes: map[group]*lane{}},
		groups: map[group]*Figures{}, days: map[string]*Day{}, workloads: map[identity]*workloadHistory{},
	}
}

type group struct{ cluster, namespace, workload string }

func newFigures(of group) *Figures {
	return &Figures{Cluster: of.cluster, Namespace: of.namespace, Workload: of.workload, Problems: []Problem{}, problems: map[v1.ProblemType]int{}}
}

func (b *Builder) historyOf(r *v1.RolloutRecord) *workloadHistory {
	id := identity{r.Spec.Cluster, r.Spec.Workload.UID}
	if h := b.workloads[id]; h != nil {
		return h
	}
	key := group{cluster: r.Spec.Cluster, namespace: r.Namespace}
	if b.report.byWorkload {
		key.workload = wording.WorkloadName(r)
	}
	if b.groups[key] == nil {
		b.groups[key] = newFigures(key)
	}
	h := &workloadHistory{counted: []*Figures{b.report.Total, b.groups[key]}}
	b.workloads[id] = h
	return h
}

// Add takes the next record.
func (b *Builder) Add(r *v1.RolloutRecord) {
	if b.report.asked.Unrecorded || r.Spec.StartedAt.Time.Before(b.report.From) {
		return
	}
	h, state := b.historyOf(r), r.Status.State
	if h.settleReturns(r); r.Spec.Cause == v1.CauseScale {
		return
	}
	next := h.next
	if h.next = successorOf(r); r.Spec.Cause == v1.CauseAdopted {
		return
	}
	h.noteEnd(r)
	date := r.Spec.StartedAt.In(b.report.From.Location()).Format(time.DateOnly)
	if b.days[date] == nil {
		b.days[date] = &Day{Date: date}
	}
	b.days[date].Rollouts++
	for _, f := range h.counted {
		f.Rollouts++
		if ranPods(r) {
			f.durations = append(f.durations, max(0, r.Status.FinishedAt.Sub(r.Spec.StartedAt.Time)))
		}
		for problem := range problemsMet(r) {
			f.problems[problem]++
		}
	}
	b.report.addToLane(r)

	collided := state == v1.StateSuperseded && !next.restarts && next.writer.differsFrom(h.next.writer)
	count := func(rolledBack bool) {
		bad := state == v1.StateFailed || rolledBack
		b.days[date].FailedOrRolledBack += oneIf(bad)
		for _, f := range h.counted {
			f.Judged += oneIf(bad || (state.Final() && state != v1.StateUnknown))
			f.FailedOrRolledBack += oneIf(bad)
			f.Collisions += oneIf(collided && !rolledBack)
		}
	}
	if next.returns {
		h.returns = append(h.returns, pendingReturn{next.template, count})
	} else {
		count(false)
	}
}

// problemsMet returns the types of problem that a rollout had.
// A problem that only means waiting is left out, unless it is a crash or the rollout failed with it.
func problemsMet(r *v1.RolloutRecord) map[v1.ProblemType]bool {
	met := map[v1.ProblemType]bool{}
	for _, event := range r.Status.Timeline {
		if p := event.Problem; event.Type == v1.EventProblemAppeared && p != nil &&
			(!p.Waiting || p.Type == v1.ProblemCrash || (r.Status.State == v1.StateFailed && slices.ContainsFunc(r.Status.Problems, p.Same))) {
			met[p.Type] = true
		}
	}
	return met
}

func ranPods(r *v1.RolloutRecord) bool {
	return r.Status.State == v1.StateSucceeded && r.Status.Reason != v1.ReasonNoPods
}

func oneIf(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

func (h *workloadHistory) noteEnd(r *v1.RolloutRecord) {
	if ranPods(r) {
		h.closeIncident()
		h.healthy = r.Status.FinishedAt.Time
	} else if r.Status.RecoveredAt != nil {
		h.closeIncident()
		h.healthy = r.Status.RecoveredAt.Time
	}
	if r.Status.State == v1.StateFailed {
		h.failed, h.restored = r.Status.FinishedAt.Time, h.healthy
	}
}

func (h *workloadHistory) closeIncident() {
	for _, f := range h.counted {
		if !h.failed.IsZero() && h.restored.IsZero() {
			f.Unrestored++
		} else if !h.failed.IsZero() {
			f.restores = append(f.restores, max(0, h.restored.Sub(h.failed)))
		}
	}
	h.failed = time.Time{}
}

// Finish works the figures out.
func (b *Builder) Finish() *Report {
	for _, h := range b.workloads {
		h.closeIncident()
		// A rollback that is still undecided returned to a template from before the period, and is counted as one.
		for _, pending := range h.returns {
			pending.count(true)
		}
	}
	r := &b.report
	// An unrecorded period may have been asked for with only one end.
	if r.From.IsZero() {
		r.From = r.To
	} else if r.To.IsZero() {
		r.To = r.From
	}
	r.Groups, r.Days = []*Figures{}, slices.AppendSeq([]*Day{}, maps.Values(b.days))
	for _, f := range b.groups {
		if f.Rollouts > 0 {
			r.Groups = append(r.Groups, f)
		}
	}
	slices.SortFunc(r.Days, func(a, b *Day) int { return cmp.Compare(a.Date, b.Date) })
	slices.SortFunc(r.Groups, func(a, b *Figures) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Workload, b.Workload))
	})
	for _, f := range append([]*Figures{r.Total}, r.Groups...) {
		f.finish(max(r.To.Sub(r.From), day))
	}
	return r
}

func (f *Figures) finish(period time.Duration) {
	f.PerDay, f.Restored = rounded(float64(f.Rollouts)*float64(day)/float64(period)), len(f.restores)
	f.FailureShare, f.CollisionShare = share(f.FailedOrRolledBack, f.Judged), share(f.Collisions, f.Rollouts)
	f.RestoreP50Seconds, f.DurationP50Seconds, f.DurationP95Seconds = percentile(f.restores, 50), percentile(f.durations, 50), percentile(f.durations, 95)
	for kind, n := range f.problems {
		f.Problems = append(f.Problems, Problem{kind, n})
	}
	slices.SortFunc(f.Problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(b.Rollouts, a.Rollouts), cmp.Compare(a.Type, b.Type))
	})
	f.Problems = f.Problems[:min(len(f.Problems), shownProblems)]
}

func rounded(x float64) float64 { return math.Round(x*1000) / 1000 }

func share(part, whole int) *float64 {
	if whole == 0 {
		return nil
	}
	if part > 0 && part < whole {
		// Rounding must not turn one in many into none.
		return new(min(max(rounded(float64(part)/float64(whole)), 0.001), 0.999))
	}
	return new(float64(part) / float64(whole))
}

// percentile goes by the nearest rank, so that it is a time that some rollout really took.
func percentile(times []time.Duration, p int) *float64 {
	if len(times) == 0 {
		return nil
	}
	slices.Sort(times)
	return new(rounded(times[(len(times)*p+99)/100-1].Seconds()))
}
