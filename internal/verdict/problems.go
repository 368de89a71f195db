package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	onDelete        = "OnDelete"
	maxMessageBytes = 600
)

var knownStrategies = []string{"", "RollingUpdate", "Recreate", onDelete}

func (c *census) shows(problem v1.Problem) bool { return slices.ContainsFunc(c.problems, problem.Same) }

// report adds a problem, unless another pod has shown the same one.
func (c *census) report(problem v1.Problem) {
	if !c.shows(problem) {
		problem.Message = Shorten(problem.Message)
		c.problems = append(c.problems, problem)
	}
}

func (c *census) findPodProblems() {
	for _, p := range c.fresh {
		if p.ready {
			continue
		}
		if _, down := c.DownNodes[p.node]; down {
			c.report(nodeProblem(p))
			continue
		}
		for _, problem := range p.problems {
			c.report(problem)
		}
		for _, probed := range p.probed {
			c.findProbeProblem(p, probed)
		}
		if p.settingUp {
			if w := c.latestWarning(p.UID, func(w *Warning) bool { return slices.Contains(setupWarnings, w.Reason) }); w != nil {
				c.report(p.problem(v1.ProblemPodSetup, w.Reason, "", w.Message))
			}
		}
	}
	if c.counts.Updated < c.counts.Wanted {
		for _, p := range c.leaving {
			if _, down := c.DownNodes[p.node]; down && c.passed(p.graceEnds) {
				c.report(nodeProblem(p))
			}
		}
	}
}

func (c *census) findProbeProblem(p *Pod, probed probed) {
	message := fmt.Sprintf("container %s runs and does not pass its %s probe", probed.container, probed.probe)
	warning := c.latestWarning(p.UID, func(w *Warning) bool { return w.Reason == warningUnhealthy && w.Container == probed.container })
	if warning != nil && !probed.private {
		message += ": " + warning.Message
	}
	if warning != nil || c.passed(probed.overdue) {
		c.report(p.problem(v1.ProblemProbe, warningUnhealthy, probed.container, message))
	}
}

// findCreateFailure reads Events, since a StatefulSet's or DaemonSet's status says nothing of refused pods.
func (c *census) findCreateFailure() {
	since := c.rollout.Started.Truncate(time.Second)
	for _, p := range c.fresh {
		if p.created.After(since) {
			since = p.created
		}
	}
	w := c.latestWarning(c.Workload.UID, func(w *Warning) bool { return w.Reason == warningFailedCreate && !w.Time.Before(since) })
	if w != nil && !strings.Contains(w.Message, "already exists") {
		c.report(v1.Problem{Type: v1.ProblemPodCreation, Reason: w.Reason, Message: w.Message})
	}
}

func (c *census) findSettingProblems() {
	if strategy := c.Workload.Spec.Strategy; !slices.Contains(knownStrategies, strategy) {
		c.report(v1.Problem{Type: v1.ProblemSetting, Reason: "UnknownStrategy",
			Message: fmt.Sprintf("the update strategy %q is unfamiliar, so the rollout is judged by its pods alone", strategy)})
	}
	if limit, err := Deadline(c.Workload); err != nil {
		c.report(v1.Problem{Type: v1.ProblemSetting, Reason: "InvalidDeadline", Message: fmt.Sprintf("%v, so %s applies", err, limit)})
	}
}

// settings returns the only problems that outlast success.
func settings(problems []v1.Problem) []v1.Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p v1.Problem) bool { return p.Type != v1.ProblemSetting })
}

func nodeProblem(p *Pod) v1.Problem {
	return p.problem(v1.ProblemNode, "NodeNotReady", "", fmt.Sprintf("node %s is not ready", p.node))
}

// noteShown records the problems of a cached view. One that it no longer shows stays open for
// now, since a write that the watch has yet to bring may be what took its pods away.
func (d *Decision) noteShown(c *census) {
	r := &d.Rollout
	if r.unshown = slices.DeleteFunc(slices.Clone(r.Problems), c.shows); len(r.unshown) > 0 {
		d.ask(c)
		d.wakeAt(d.now.Add(time.Second))
	}
	d.noteProblems(slices.Concat(c.problems, r.unshown))
}

// noteHealed clears the problems that neither the cached view nor a live read shows.
func (d *Decision) noteHealed(live *census) {
	d.noteProblems(slices.DeleteFunc(slices.Clone(d.Rollout.Problems), func(p v1.Problem) bool {
		return slices.ContainsFunc(d.Rollout.unshown, p.Same) && !live.shows(p)
	}))
}

// noteProblems records which problems have appeared and which have cleared.
func (d *Decision) noteProblems(found []v1.Problem) {
	var open []v1.Problem
	for _, problem := range d.Rollout.Problems {
		if slices.ContainsFunc(found, problem.Same) {
			open = append(open, problem)
		} else {
			d.emit(v1.Event{Type: v1.EventProblemCleared, Problem: &problem})
		}
	}
	for _, problem := range found {
		if !slices.ContainsFunc(open, problem.Same) {
			problem.Since = metav1.NewMicroTime(d.now)
			open = append(open, problem)
			d.emit(v1.Event{Type: v1.EventProblemAppeared, Problem: &problem})
		}
	}
	d.Rollout.Problems = open
}

// Shorten makes a message one line of bounded length.
func Shorten(message string) string {
	message = strings.Join(strings.Fields(strings.ToValidUTF8(message, "\uFFFD")), " ")
	if len(message) <= maxMessageBytes {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessageBytes-len("...")], "") + "..."
}
