package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/severity"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	// columns is how many equal parts the timeline cuts the period into. Each shows its worst rollout, so that no bar can cover another at any width.
	columns = 60
	// maxLanes keeps the page small enough to send by mail.
	maxLanes = 60
)

// lane is a workload's row in the timeline.
type lane struct {
	Place, Workload string

	rollouts int
	worst    severity.Level
	cells    map[int]cell
}

// cell is one column of a lane: its worst rollout, and how many started in it.
type cell struct {
	id, about string
	level     severity.Level
	started   int
}

// bar is a run of cells that show the same rollout. Column counts from 1, as a CSS grid does.
type bar struct {
	Column, Span, Rollouts int
	Level                  severity.Level
	About                  string
}

func (r *Report) column(t time.Time) int {
	return min(int(r.share(t)*columns), columns-1)
}

// share returns how much of the period lies before a time, from 0 to 1.
func (r *Report) share(t time.Time) float64 {
	return min(1, max(0, float64(t.Sub(r.From))/float64(max(r.To.Sub(r.From), time.Second))))
}

func (r *Report) addToLane(record *v1.RolloutRecord) {
	key, level := group{record.Spec.Cluster, record.Namespace, wording.WorkloadName(record)}, severity.Of(record)
	l := r.lanes[key]
	if l == nil {
		l = &lane{Place: strings.TrimPrefix(key.cluster+" / "+key.namespace, " / "), Workload: key.workload, worst: level, cells: map[int]cell{}}
		r.lanes[key] = l
	}
	if l.rollouts++; level.Rank() < l.worst.Rank() {
		l.worst = level
	}
	first, last := r.column(record.Spec.StartedAt.Time), columns-1
	if end := record.Status.FinishedAt; end != nil {
		last = max(first, r.column(end.Time))
	}
	for n := first; n <= last; n++ {
		c, taken := l.cells[n]
		if !taken || level.Rank() < c.level.Rank() {
			c.id, c.level, c.about = record.Name, level, about(record)
		}
		c.started += oneIf(n == first)
		l.cells[n] = c
	}
}

func about(r *v1.RolloutRecord) string {
	return fmt.Sprintf("%s: %s by %s at %s, rollout %s", wording.StateLabel(r), strings.Join(r.Spec.Images[:min(len(r.Spec.Images), 2)], ", "),
		wording.ActorName(r.Spec.Actor), moment(r.Spec.StartedAt.Local()), r.Name)
}

// Bars returns the lane's bars from left to right.
func (l *lane) Bars() (bars []bar) {
	for _, n := range slices.Sorted(maps.Keys(l.cells)) {
		c := l.cells[n]
		if before, adjoins := l.cells[n-1]; !adjoins || before.id != c.id {
			bars = append(bars, bar{Column: n + 1, Level: c.level, About: c.about})
		}
		b := &bars[len(bars)-1]
		b.Span, b.Rollouts = b.Span+1, b.Rollouts+c.started
	}
	return bars
}

// shownLanes returns the lanes by name. If there are too many, it keeps those that went worst, and then the busiest.
func (r *Report) shownLanes() []*lane {
	byName := func(a, b *lane) int {
		return cmp.Or(cmp.Compare(a.Place, b.Place), cmp.Compare(a.Workload, b.Workload))
	}
	lanes := slices.SortedFunc(maps.Values(r.lanes), func(a, b *lane) int {
		return cmp.Or(a.worst.Rank()-b.worst.Rank(), b.rollouts-a.rollouts, byName(a, b))
	})
	lanes = lanes[:min(len(lanes), maxLanes)]
	slices.SortFunc(lanes, byName)
	return lanes
}
