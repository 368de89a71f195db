package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"golang.org/x/term"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const barWidth = 20

// terminalSize returns nil for a pipe, and for a user who wants plain output.
func terminalSize(out io.Writer) func() (int, int) {
	file, ok := out.(*os.File)
	if !ok || !term.IsTerminal(int(file.Fd())) || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return nil
	}
	return func() (int, int) {
		width, height, _ := term.GetSize(int(file.Fd()))
		return cmp.Or(width, 80), cmp.Or(height, 24)
	}
}

func eraseLines(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf("\x1b[%dA\x1b[J", n)
}

// liveView returns a row for each rollout. Rows are cut to fit the terminal, since one that wraps or scrolls away cannot be erased.
func liveView(rollouts []*v1.RolloutRecord, now time.Time, width, height int) []string {
	nameWidth := 0
	for _, r := range rollouts {
		nameWidth = max(nameWidth, len(wording.WorkloadName(r)))
	}
	var rows []string
	for _, r := range rollouts {
		pods, end := cmp.Or(r.Status.Pods, &v1.PodCounts{}), now
		if r.Status.FinishedAt != nil {
			end = r.Status.FinishedAt.Time
		}
		progress := fmt.Sprintf("%s  %d/%d", bar(pods), pods.Available, pods.Wanted)
		if r.Status.Pods == nil && (r.Spec.Workload.Group != "" || timeline.Step(r) != "") {
			progress = fmt.Sprintf("%-*s", len([]rune(progress)), timeline.Step(r))
		}
		row := fmt.Sprintf("%-*s  %s  %s  %s", nameWidth, wording.WorkloadName(r), progress,
			wording.StateLabel(r), max(0, end.Sub(r.Spec.StartedAt.Time)).Truncate(time.Second))
		if problem := mainProblem(r.Status.Problems); problem != nil {
			row += "  " + problem.Reason
		}
		rows = append(rows, printable(row))
	}
	if room := max(height-2, 1); len(rows) > room {
		rows = append(rows[:room-1], fmt.Sprintf("and %d more", len(rows)-room+1))
	}
	for i, row := range rows {
		runes := []rune(row)
		rows[i] = string(runes[:min(len(runes), max(width-1, 0))])
	}
	return rows
}

// bar shows available pods as solid, and those that are only updated as shaded.
func bar(pods *v1.PodCounts) string {
	cells := func(n int32) int { return min(barWidth, int(n)*barWidth/max(int(pods.Wanted), 1)) }
	available, updated := cells(pods.Available), cells(max(pods.Available, pods.Updated))
	return strings.Repeat("█", available) + strings.Repeat("▒", updated-available) + strings.Repeat("·", barWidth-updated)
}
