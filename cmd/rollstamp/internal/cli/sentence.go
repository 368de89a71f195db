package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
)

const (
	// lineWidth is that of the narrowest terminal in common use.
	lineWidth = 80
	// presentFor is how long a success is worded as the present.
	presentFor = 5 * time.Second
)

// heading is the answer in a word or two.
func (a *answer) heading() string {
	switch {
	case a.ruling != nil:
		return a.ruling.heading
	case a.record.Status.RecoveredAt != nil && !a.byID:
		return "Recovered"
	}
	return string(a.record.Status.State)
}

// sentence says in plain words what happened.
func (a *answer) sentence() string { return sentenceOf(answers{a}, false) }

// sentenceOf is one sentence for answers whose details are the same. A brief one gives only the reasons of problems.
func sentenceOf(alike answers, brief bool) string {
	a, r := alike[0], alike[0].record
	subject := query.WorkloadName(r)
	switch {
	case len(alike) > 1:
		var names []string
		for _, a := range alike {
			names = append(names, query.WorkloadName(a.record))
		}
		// An explanation has named them all.
		if subject = joinUpTo(names, maxSharers); brief {
			subject = joinSome(names)
		}
		subject += " to " + imageList(r)
	case r.Spec.Workload.Name == "":
		subject = "rollout " + r.Name
	case r.Name != "":
		subject = fmt.Sprintf("%s to %s (rollout %s)", subject, imageList(r), r.Name)
	}
	return fmt.Sprintf("%s: %s: %s.", a.heading(), subject, strings.TrimRight(strings.Join(a.details(brief), "; "), "."))
}

func (a *answer) details(brief bool) []string {
	status := a.record.Status
	details, problems := a.ending(), status.Problems
	if a.found != nil || a.takenBack {
		problems = a.problems()
	}
	for _, problem := range problems {
		if strings.Contains(details[0], problem.Message) && problem.Message != "" {
			continue
		}
		switch {
		case !brief:
			details = append(details, problemLabel(problem)+": "+describeProblem(problem))
		case problem.Type == v1.ProblemCrash:
			details = append(details, "a container crashes") // its reason is mostly just Error
		default:
			details = append(details, problem.Reason)
		}
	}
	if a.ruling != nil {
		return append(details, a.remarks...)
	}
	if status.DegradedAt != nil {
		details = append(details, fmt.Sprintf("warning: a pod went wrong later, at %s (%s)", formatTime(status.DegradedAt), degradation(a.record).Message))
	}
	if status.WorkloadDeletedAt != nil && status.State != v1.StateDeleted {
		details = append(details, "the workload was deleted at "+formatTime(status.WorkloadDeletedAt))
	}
	if status.WorkloadDeletedBy != nil {
		details = append(details, status.WorkloadDeletedBy.Username+" deleted it")
	}
	return append(details, a.remarks...)
}

// ending says how the rollout ended or stands, without its problems.
func (a *answer) ending() []string {
	status := a.record.Status
	switch {
	case a.ruling != nil:
		return []string{a.ruling.reason}
	case status.RecoveredAt != nil:
		return []string{fmt.Sprintf("it failed at %s (%s), and completed after all at %s", formatTime(status.FinishedAt), status.Message, formatTime(status.RecoveredAt))}
	case status.State == v1.StateFailed:
		return []string{briefFailure(status.Reason, status.Message)}
	case status.State == v1.StateProgressing && status.Pods != nil:
		return []string{"it has not ended yet", describePods(status.Pods)}
	case status.State == v1.StateProgressing:
		return []string{"it has not ended yet"}
	case status.State != v1.StateSucceeded || status.Pods == nil || status.Reason == v1.ReasonNoPods:
		return []string{status.Message}
	}
	outcome, leaving, _ := strings.Cut(status.Message, "; ")
	if status.DegradedAt != nil || a.scale != nil || a.cluster.clock.Now().Sub(status.FinishedAt.Time) > presentFor {
		outcome = fmt.Sprintf("%s updated and available at %s", count(int(status.Pods.Wanted), "pod was", "pods were"), formatTime(status.FinishedAt))
	}
	switch {
	case leaving == "":
		return []string{outcome}
	case status.DrainedAt != nil:
		return []string{outcome, "the old pods are gone"}
	}
	return []string{outcome, leaving}
}

// sentences has one on each rollout, and one for all that failed alike. Causes that have been explained are not told again.
func (all answers) sentences() (said []string) {
	var groups []answers
	for _, a := range all {
		i := slices.IndexFunc(groups, func(group answers) bool { return a.failedLike(group[0]) })
		if i < 0 {
			groups = append(groups, answers{a})
		} else {
			groups[i] = append(groups[i], a)
		}
	}
	for _, group := range groups {
		said = append(said, sentenceOf(group, group[0].explained))
	}
	return said
}

func (a *answer) failedLike(other *answer) bool {
	sameCause := func(p, q v1.Problem) bool { return causeOf(a.record, p) == causeOf(other.record, q) }
	return len(a.problems()) > 0 && !a.aside && !other.aside && a.heading() == other.heading() && (a.ruling != nil || !a.completed()) &&
		slices.Equal(a.record.Spec.Images, other.record.Spec.Images) && slices.Equal(a.ending(), other.ending()) &&
		slices.Equal(a.remarks, other.remarks) && slices.EqualFunc(a.problems(), other.problems(), sameCause)
}

// lastLine gives the exit code and its cause within a terminal's width. deciding are the answers that have that code.
func lastLine(deciding answers, code exitCode) string {
	a := deciding[len(deciding)-1]
	more, exit := "", fmt.Sprintf(" (exit %d)", int(code))
	if len(deciding) > 1 {
		a, more = deciding[0], fmt.Sprintf(" and %d more", len(deciding)-1)
	}
	name := query.WorkloadName(a.record)
	if a.record.Spec.Workload.Name == "" {
		name = "rollout " + a.record.Name
	}
	start := a.heading() + ": " + truncate(name, lineWidth-len(a.heading()+": "+more+exit)) + more

	var causes []string
	switch status, problem := a.record.Status, mainProblem(a.problems()); {
	case code == exitSucceeded && a.completed():
	case problem != nil && (code == exitFailed || code == exitProgressing):
		causes = []string{problem.Message, problem.Reason}
	case status.Reason == v1.ReasonUntried && code != exitSucceeded:
		causes = []string{"untried; see --ok untried", status.Reason}
	case a.ruling == nil && status.State == v1.StateSuperseded:
		replacer, _, _ := strings.Cut(status.Message, " with ")
		causes = []string{replacer}
	case a.ruling == nil && status.State != v1.StateProgressing:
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
func (all answers) probeNote() string {
	var first string
	n := 0
	for _, a := range all {
		if names := a.record.Spec.ContainersWithoutProbe; len(names) > 0 && !a.aside && a.ruling == nil && a.completed() && a.record.Status.Reason != v1.ReasonNoPods {
			first, n = cmp.Or(first, names[0]+" of "+query.WorkloadName(a.record)), n+len(names)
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
