package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

const (
	// lineWidth is that of the narrowest terminal in common use.
	lineWidth = 80
)

// sentence is one sentence for results whose details are the same. A brief one gives only the reasons of problems.
func sentence(alike query.Results, brief bool) string {
	a, r := alike[0], alike[0].Record
	subject := wording.WorkloadName(r)
	switch {
	case len(alike) > 1:
		var names []string
		for _, a := range alike {
			names = append(names, wording.WorkloadName(a.Record))
		}
		// A brief sentence names only a few workloads, since the explanation above it has listed them.
		if subject = joinUpTo(names, maxSharers); brief {
			subject = joinSome(names)
		}
		subject += " to " + wording.Images(r)
	case r.Spec.Workload.Name == "":
		subject = "rollout " + r.Name
	case r.Spec.Cause.IsGitOps():
		subject = wording.Images(r) + " in " + subject
	case r.Status.Source != nil:
		subject = fmt.Sprintf("%s to %s (rollout %s, %s)", subject, wording.Images(r), r.Name, wording.Commit(r.Status.Source.Commit))
	case r.Name != "":
		subject = fmt.Sprintf("%s to %s (rollout %s)", subject, wording.Images(r), r.Name)
	}
	problems := a.Problems
	if a.Completed && !a.Overruled {
		problems = r.Status.Problems // a remark tells of what went wrong later
	}
	return fmt.Sprintf("%s: %s: %s.", a.Heading, subject, wording.Details(a.Message, problems, a.Remarks, brief))
}

// sentences returns a sentence for each rollout, with a shared one for rollouts that failed in the same way.
// Causes that were already explained are not repeated.
func sentences(all query.Results, explained []string) (said []string) {
	var groups []query.Results
	for _, a := range all {
		i := slices.IndexFunc(groups, func(group query.Results) bool { return failedAlike(a, group[0]) })
		if i < 0 {
			groups = append(groups, query.Results{a})
		} else {
			groups[i] = append(groups[i], a)
		}
	}
	for _, group := range groups {
		said = append(said, sentence(group, slices.Contains(explained, group[0].Record.Name)))
	}
	return said
}

func failedAlike(a, other query.Result) bool {
	sameCause := func(p, q v1.Problem) bool { return causeOf(a.Record, p) == causeOf(other.Record, q) }
	return len(a.Problems) > 0 && !a.Aside && !other.Aside && a.Heading == other.Heading && (a.Overruled || !a.Completed) &&
		slices.Equal(a.Record.Spec.Images, other.Record.Spec.Images) && a.Message == other.Message &&
		slices.Equal(a.Remarks, other.Remarks) && slices.EqualFunc(a.Problems, other.Problems, sameCause)
}

// lastLine gives the exit code and its cause within a terminal's width. deciding are the results that have that code.
func lastLine(deciding query.Results, code query.ExitCode) string {
	a := deciding[len(deciding)-1]
	more, exit := "", fmt.Sprintf(" (exit %d)", int(code))
	if len(deciding) > 1 {
		a, more = deciding[0], fmt.Sprintf(" and %d more", len(deciding)-1)
	}
	name := wording.WorkloadName(a.Record)
	if a.Record.Spec.Workload.Name == "" {
		name = "rollout " + a.Record.Name
	}
	start := a.Heading + ": " + truncate(name, lineWidth-len(a.Heading+": "+more+exit)) + more

	var causes []string
	switch status, problem := a.Record.Status, mainProblem(a.Problems); {
	case code == query.ExitSucceeded && a.Completed:
	case problem != nil && (code == query.ExitFailed || code == query.ExitProgressing):
		causes = []string{problem.Message, problem.Reason}
	case status.Reason == v1.ReasonUntried && code != query.ExitSucceeded:
		causes = []string{"untried; see --ok untried", status.Reason}
	case a.Record.Spec.Cause.IsGitOps():
		causes = []string{status.Message, status.Reason}
	case !a.Overruled && status.State == v1.StateSuperseded:
		replacer, _, _ := strings.Cut(status.Message, " with ")
		causes = []string{replacer}
	case !a.Overruled && status.State != v1.StateProgressing:
		causes = []string{status.Message, status.Reason}
	}
	for _, cause := range causes {
		if line := printable(start + ": " + cause + exit); len([]rune(line)) <= lineWidth && cause != "" {
			return line
		}
	}
	return printable(start + exit)
}

func truncate(text string, width int) string {
	if runes := []rune(text); len(runes) > width {
		return string(runes[:max(width-3, 0)]) + "..."
	}
	return text
}

// probeNote is one line on the containers that pass as soon as they start, or empty.
func probeNote(all query.Results) string {
	var first string
	n := 0
	for _, a := range all {
		if names := a.Record.Spec.ContainersWithoutProbe; len(names) > 0 && !a.Aside && !a.Overruled && a.Completed && a.Record.Status.Reason != v1.ReasonNoPods {
			first, n = cmp.Or(first, names[0]+" of "+wording.WorkloadName(a.Record)), n+len(names)
		}
	}
	switch n {
	case 0:
		return ""
	case 1:
		return "Container " + first + " has no readiness probe, so it passes as soon as it starts; add one, or use --settle 30s."
	}
	return fmt.Sprintf("Container %s and %d more have no readiness probe, so they pass as soon as they start; add probes, or use --settle 30s.", first, n-1)
}
