package report

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

const none = "-"

func percent(share *float64) string {
	if share == nil {
		return none
	}
	// Rounding must not turn some failures into none, or most into all.
	switch text := fmt.Sprintf("%.0f%%", 100**share); {
	case text == "0%" && *share > 0:
		return "<1%"
	case text == "100%" && *share < 1:
		return ">99%"
	default:
		return text
	}
}

func lasting(seconds *float64) string {
	if seconds == nil {
		return none
	}
	if *seconds < 10 {
		return fmt.Sprintf("%.1fs", *seconds)
	}
	return duration.HumanDuration(time.Duration(*seconds * float64(time.Second)))
}

func moment(t time.Time) string { return t.Format("2006-01-02 15:04 MST") }

// rows are the header, the groups, and the total unless it would only repeat the one group. An unrecorded period has none.
func (r *Report) rows() [][]string {
	if r.asked.Unrecorded {
		return nil
	}
	rows := [][]string{{"Namespace", "Rollouts", "A day", "Failed or rolled back", "Restore p50", "Unrestored", "Duration p50", "Duration p95", "Collided", "Commonest problems"}}
	add := func(name string, f *Figures) {
		var problems []string
		for _, p := range f.Problems[:min(len(f.Problems), 3)] {
			problems = append(problems, fmt.Sprintf("%s (%d)", p.Type, p.Rollouts))
		}
		if problems == nil {
			problems = []string{none}
		}
		rows = append(rows, []string{
			name, fmt.Sprint(f.Rollouts), fmt.Sprintf("%.2f", f.PerDay), fmt.Sprintf("%s (%d of %d)", percent(f.FailureShare), f.FailedOrRolledBack, f.Judged),
			lasting(f.RestoreP50Seconds), fmt.Sprint(f.Unrestored), lasting(f.DurationP50Seconds), lasting(f.DurationP95Seconds),
			fmt.Sprintf("%s (%d)", percent(f.CollisionShare), f.Collisions), strings.Join(problems, ", "),
		})
	}
	if r.byWorkload {
		rows[0][0] = "Workload"
	}
	oneNamespace := !slices.ContainsFunc(r.Groups, func(f *Figures) bool { return f.Namespace != r.Groups[0].Namespace })
	for _, f := range r.Groups {
		if r.byWorkload && oneNamespace {
			add(f.Workload, f)
		} else {
			add(strings.TrimSpace(f.Namespace+" "+f.Workload), f)
		}
	}
	if len(r.Groups) != 1 {
		add("Total", r.Total)
	}
	if r.byCluster() {
		clusters := []string{"Cluster"}
		for _, f := range r.Groups {
			clusters = append(clusters, f.Cluster)
		}
		for i, cluster := range append(clusters, none)[:len(rows)] {
			rows[i] = slices.Insert(rows[i], 0, cluster)
		}
	}
	return rows
}

func (r *Report) byCluster() bool { return len(r.Groups) > 0 && r.Groups[0].Cluster != "" }

// Table writes the report for a terminal, with each cell passed through clean.
func (r *Report) Table(out io.Writer, clean func(string) string) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "Rollouts %s, %s\n\n", clean(r.Scope), r.period())
	if r.asked.Unrecorded {
		fmt.Fprintln(w, r.unrecorded())
	}
	for i, row := range r.rows() {
		for j, cell := range row {
			if row[j] = clean(cell); i == 0 {
				row[j] = strings.ToUpper(cell)
			}
		}
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	return w.Flush()
}

var markup = lazyregexp.New("[\\\\`*_\\[\\]<>|&#~@]")

// Markdown writes the report as Markdown, with each cell passed through clean.
func (r *Report) Markdown(out io.Writer, clean func(string) string) error {
	plain := func(text string) string { return markup().ReplaceAllString(clean(text), `\$0`) }
	var page strings.Builder
	fmt.Fprintf(&page, "# Rollouts %s\n\n%s\n\n", plain(r.Scope), r.period())
	if r.asked.Unrecorded {
		page.WriteString(r.unrecorded() + "\n")
	}
	for i, row := range r.rows() {
		for _, cell := range row {
			page.WriteString("| " + plain(cell) + " ")
		}
		if page.WriteString("|\n"); i == 0 {
			names := 1 + oneIf(r.byCluster())
			page.WriteString(strings.Repeat("| --- ", names) + strings.Repeat("| ---: ", len(row)-names-1) + "| --- |\n")
		}
	}
	for _, note := range r.Notes {
		page.WriteString("\n" + plain(note) + "\n")
	}
	_, err := io.WriteString(out, page.String())
	return err
}
