package report

import (
	"cmp"
	_ "embed"
	"fmt"
	"html/template"
	"io"
	"sync"
	"time"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/severity"
)

const (
	// maxDayBars is the most bars that the chart of days has. Over a longer period, each bar stands for several days.
	maxDayBars = 92
	// axisLabels is how many dates fit side by side on a phone.
	axisLabels = 4
)

var (
	//go:embed page.html
	pageSource string
	page       = sync.OnceValue(func() *template.Template {
		return template.Must(template.New("").Funcs(template.FuncMap{"percent": percent, "lasting": lasting, "of": percentOf}).Parse(pageSource))
	})
)

// percentOf is a length in CSS. The charts are HTML laid out in percent, since the text of a scaled picture would shrink with the screen.
func percentOf(part, whole int) string {
	return fmt.Sprintf("%.2f%%", 100*float64(part)/float64(max(whole, 1)))
}

// stretch is a part of a chart's width, in percent.
type stretch struct {
	Left, Width float64
	Text        string
}

type dayChart struct {
	// Days is how many days each bar stands for, and Most is the height of the tallest.
	Days, Most int
	Bars       []Day
	Labels     []stretch
}

type timelineChart struct {
	Columns, Workloads int
	Lanes              []*lane
	Labels, Gaps       []stretch
	Legend             []severity.Symbol
}

// HTML writes one page that has no script and loads nothing.
func (r *Report) HTML(out io.Writer) error {
	return page().Execute(out, struct {
		*Report
		Period, Unrecorded string
		ByCluster          bool
		Rows               [][]string
		Daily              dayChart
		Timeline           timelineChart
	}{r, r.period(), r.unrecorded(), r.byCluster(), r.rows(), r.daily(), r.timeline()})
}

func (r *Report) daily() (chart dayChart) {
	if len(r.Days) == 0 {
		return chart
	}
	midnight := func(t time.Time) time.Time { return time.Date(t.Year(), t.Month(), t.Day(), 0, 0, 0, 0, time.UTC) }
	first := midnight(r.From)
	days := int(midnight(r.To).Sub(first)/day) + 1
	chart.Days = (days + maxDayBars - 1) / maxDayBars
	chart.Bars = make([]Day, (days+chart.Days-1)/chart.Days)
	for i := range chart.Bars {
		date := first.AddDate(0, 0, i*chart.Days)
		chart.Bars[i].Date = date.Format(time.DateOnly)
		if width := 100 / float64(len(chart.Bars)); i%((len(chart.Bars)+axisLabels)/(axisLabels+1)) == 0 {
			chart.Labels = append(chart.Labels, stretch{Left: (float64(i) + 0.5) * width, Text: date.Format("Jan 2")})
		}
	}
	for _, d := range r.Days {
		date, _ := time.Parse(time.DateOnly, d.Date) // it was formatted so
		b := &chart.Bars[min(int(date.Sub(first)/day)/chart.Days, len(chart.Bars)-1)]
		b.Rollouts, b.FailedOrRolledBack = b.Rollouts+d.Rollouts, b.FailedOrRolledBack+d.FailedOrRolledBack
		chart.Most = max(chart.Most, b.Rollouts)
	}
	return chart
}

func (r *Report) timeline() timelineChart {
	chart := timelineChart{Columns: columns, Workloads: len(r.lanes), Lanes: r.shownLanes(), Legend: severity.Legend}
	layout, length := "Jan 2 15:04", r.To.Sub(r.From)
	if length < axisLabels*time.Minute {
		layout = time.TimeOnly
	}
	for n := range axisLabels {
		at := r.From.Add(length / axisLabels * time.Duration(n))
		chart.Labels = append(chart.Labels, stretch{Left: 100 * float64(n) / axisLabels, Text: at.Format(layout)})
	}
	for _, gap := range r.Gaps {
		var left float64
		if began := cmp.Or(gap.From, gap.KeptUntil); began != nil {
			left = 100 * r.share(began.Time)
		}
		chart.Gaps = append(chart.Gaps, stretch{Left: left, Width: 100*r.share(gap.To.Time) - left})
	}
	return chart
}
