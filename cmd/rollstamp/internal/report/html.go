package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// These keep the page small enough to send by mail.
const (
	maxBars  = 3000
	maxLanes = 60
)

// Sizes in the plots' SVG units.
const (
	plotWidth, plotHeight = 1000.0, 150.0
	laneNames, laneHeight = 280.0, 22.0
	markWidth             = 12.0
)

var (
	//go:embed page.html
	pageSource string
	page       = template.Must(template.New("").Funcs(template.FuncMap{"percent": percent, "lasting": lasting}).Parse(pageSource))

	marks = map[v1.State]string{
		v1.StateSucceeded: "✓", v1.StateFailed: "✕", v1.StateSuperseded: "»", v1.StateDeleted: "−", v1.StateHeld: "‖", v1.StateProgressing: "…", v1.StateUnknown: "?",
	}
)

type bar struct {
	lane, about string
	state       v1.State
	from, to    time.Time
}

func barOf(r *v1.RolloutRecord) bar {
	b := bar{lane: strings.TrimSpace(r.Spec.Cluster + " " + r.Namespace + " " + wording.WorkloadName(r)), state: r.Status.State, from: r.Spec.StartedAt.Time}
	b.about = fmt.Sprintf("%s: %s by %s at %s, rollout %s", b.state, strings.Join(r.Spec.Images[:min(len(r.Spec.Images), 2)], ", "), wording.ActorName(r.Spec.Actor), moment(b.from.Local()), r.Name)
	if r.Status.FinishedAt != nil {
		b.to = r.Status.FinishedAt.Time
	}
	return b
}

// shape is a rectangle or a label in a plot.
type shape struct {
	X, Y, Width, Height float64
	Class, Text, About  string
}

// Middle returns the shape's horizontal centre, where its state mark is drawn.
func (s shape) Middle() float64 { return s.X + s.Width/2 }

type plot struct {
	Height         float64
	Shapes, Labels []shape
	Caption        string
}

// HTML writes one page that has no script and loads nothing.
func (r *Report) HTML(out io.Writer) error {
	return page.Execute(out, struct {
		*Report
		Period                    string
		ByCluster                 bool
		Rows                      [][]string
		Daily, Troubles, Timeline plot
		Marks                     map[v1.State]string
	}{r, r.period(), r.byCluster(), r.rows(), r.daily(), r.troubles(), r.timeline(), marks})
}

// across returns the x coordinate of a time on the timeline.
func (r *Report) across(t time.Time) float64 {
	return laneNames + (plotWidth-markWidth-laneNames)*min(1, max(0, float64(t.Sub(r.From))/float64(max(r.To.Sub(r.From), time.Second))))
}

func (r *Report) daily() plot {
	const left, top = 36.0, 10.0
	midnight := func(t time.Time) time.Time { return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC) }
	first, most := midnight(r.From), 1
	days := int(midnight(r.To).Sub(first)/day) + 1
	for _, d := range r.Days {
		most = max(most, d.Rollouts)
	}
	p, step := plot{Height: top + plotHeight + 22}, (plotWidth-left)/float64(days)
	width := min(0.8*step, 60)
	p.Labels = []shape{{X: left - 8, Y: top + 4, Class: "end", Text: fmt.Sprint(most)}, {X: left - 8, Y: top + plotHeight + 4, Class: "end", Text: "0"}}
	p.Shapes = []shape{{X: left, Y: top, Width: plotWidth, Height: 1, Class: "rule"}, {X: left, Y: top + plotHeight, Width: plotWidth, Height: 1, Class: "rule"}}
	for n := 0; n < days; n += (days + 9) / 10 {
		p.Labels = append(p.Labels, shape{X: left + (float64(n)+0.5)*step, Y: p.Height - 4, Class: "middle", Text: first.AddDate(0, 0, n).Format("Jan 2")})
	}
	for _, d := range r.Days {
		date, _ := time.Parse(time.DateOnly, d.Date) // it was formatted so
		about := fmt.Sprintf("%s: %d rollouts, %d failed or rolled back", d.Date, d.Rollouts, d.FailedOrRolledBack)
		for i, n := range []int{d.Rollouts, d.FailedOrRolledBack} {
			height := plotHeight * float64(n) / float64(most)
			p.Shapes = append(p.Shapes, shape{
				X: left + (float64(date.Sub(first)/day)+0.5)*step - width/2, Y: top + plotHeight - height, Width: width, Height: height, Class: []string{"all", "Failed"}[i], About: about,
			})
		}
	}
	return p
}

func (r *Report) troubles() (p plot) {
	const left = 120
	for _, problem := range r.Total.Problems {
		width := (plotWidth - 2*left) * float64(problem.Rollouts) / float64(r.Total.Problems[0].Rollouts)
		p.Shapes = append(p.Shapes, shape{X: left, Y: p.Height + 3, Width: width, Height: laneHeight - 6, Class: "all"})
		p.Labels = append(p.Labels, shape{Y: p.Height + 15, Text: string(problem.Type)}, shape{X: left + width + 8, Y: p.Height + 15, Text: fmt.Sprint(problem.Rollouts)})
		p.Height += laneHeight
	}
	return p
}

func (r *Report) timeline() (p plot) {
	lanes := map[string][]bar{}
	for _, b := range slices.Backward(r.bars) {
		lanes[b.lane] = append(lanes[b.lane], b)
	}
	names := slices.SortedFunc(maps.Keys(lanes), func(a, b string) int { return cmp.Or(len(lanes[b])-len(lanes[a]), cmp.Compare(a, b)) })
	if len(names) > maxLanes || len(r.bars) < r.Total.Rollouts {
		p.Caption = fmt.Sprintf("Of the newest %d rollouts, those of the %d busiest workloads.", len(r.bars), min(len(names), maxLanes))
	}
	names = names[:min(len(names), maxLanes)]
	slices.Sort(names)
	p.Height = laneHeight * float64(len(names)+1)
	for n := range 5 {
		at := r.From.Add(r.To.Sub(r.From) / 5 * time.Duration(n))
		p.Labels = append(p.Labels, shape{X: r.across(at) + 4, Y: 12, Text: at.Format("Jan 2 15:04")})
		p.Shapes = append(p.Shapes, shape{X: r.across(at), Width: 1, Height: p.Height, Class: "rule"})
	}
	for _, gap := range r.Gaps {
		from := laneNames
		if began := cmp.Or(gap.From, gap.KeptUntil); began != nil {
			from = r.across(began.Time)
		}
		p.Shapes = append(p.Shapes, shape{X: from, Y: laneHeight, Width: max(2, r.across(gap.To.Time)-from), Height: p.Height, Class: "gap", About: "A gap in the record"})
	}
	for i, name := range names {
		y, free := laneHeight*float64(i+1), 0.0
		p.Labels = append(p.Labels, shape{Y: y + 15, Text: fmt.Sprintf("%.44s", name)})
		for _, b := range lanes[name] {
			// A bar is shifted right of the previous bar, by at most three marks, so that rollouts that collided are both visible.
			x, end := r.across(b.from), r.across(cmp.Or(b.to, r.To))
			x = min(max(x, min(free, x+3*markWidth)), plotWidth-markWidth)
			s := shape{X: x, Y: y + 3, Width: max(markWidth, end-x), Height: laneHeight - 6, Class: string(b.state), Text: marks[b.state], About: b.about}
			p.Shapes, free = append(p.Shapes, s), s.X+s.Width+1
		}
	}
	return p
}
