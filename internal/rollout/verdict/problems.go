package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	onDelete = "OnDelete"
	recreate = "Recreate"
	// waitingNamedAfter is how long a wait must last to be recorded. It keeps the normal start-up of every pod out of the record.
	waitingNamedAfter = 5 * time.Second
)

var knownStrategies = []string{"", "RollingUpdate", recreate, onDelete}

// Blocks reports whether a problem keeps pods down, as opposed to a wait or a notice about a setting.
func Blocks(p v1.Problem) bool { return !p.Waiting && p.Type != v1.ProblemSetting }

func (c *podSummary) blocked() bool { return slices.ContainsFunc(c.problems, Blocks) }

func (c *podSummary) shows(problem v1.Problem) bool {
	return slices.ContainsFunc(c.problems, problem.Same)
}

// report adds a problem. If several pods show the same problem, it prefers a pod that is blocked
// to one that is waiting, and then the pod that is already on record.
func (c *podSummary) report(problem v1.Problem) {
	problem.Message = Shorten(problem.Message)
	onRecord := func(open v1.Problem) bool { return open.Same(problem) && open.Pod == problem.Pod }
	switch i := slices.IndexFunc(c.problems, problem.Same); {
	case i < 0:
		c.problems = append(c.problems, problem)
	case c.problems[i].Waiting != problem.Waiting:
		if !problem.Waiting {
			c.problems[i] = problem
		}
	case c.problems[i].Pod != problem.Pod && slices.ContainsFunc(c.rollout.Problems, onRecord):
		c.problems[i] = problem
	}
}

// reportWaiting adds a problem that may only need more time, once it has lasted for waitingNamedAfter.
func (c *podSummary) reportWaiting(problem v1.Problem, since time.Time) {
	problem.Waiting = true
	after := waitingNamedAfter
	if problem.Type == v1.ProblemStarting && c.Workload.Kind.Resource() == Job.Resource() {
		after = jobStartNamedAfter
	}
	if slices.ContainsFunc(c.rollout.Problems, problem.Same) || c.passed(since.Add(after)) {
		c.report(problem)
	} else if !slices.ContainsFunc(c.recent, problem.Same) {
		c.recent = append(c.recent, problem)
	}
}

// findProblems adds the problems that are common to all kinds, after the kind's own rules have run.
func (c *podSummary) findProblems() {
	var unexplained []*Pod
	for _, p := range c.fresh {
		if !c.available(p) && !c.findPodProblems(p) {
			unexplained = append(unexplained, p)
		}
	}
	c.findFailedPods()
	c.findTerminatingPods()

	wait := c.controlPlaneWait()
	if c.awaitsController = wait != nil; !c.awaitsController {
		rulesOf(c.Workload).findLeftovers(c)
	}
	if c.ReadError != "" {
		// The view may be out of date, so report no waits: what seems to be missing may already have happened.
		c.report(readFailed(c.ReadError))
	} else if !c.complete || c.awaitsController {
		c.findWaits(wait, unexplained)
	}
	c.findSettingProblems()
}

// findWaits names what the rollout is merely waiting for.
func (c *podSummary) findWaits(controller *v1.Problem, pods []*Pod) {
	if controller != nil {
		c.reportWaiting(*controller, cmp.Or(c.rollout.awaitedSince, c.now))
	}
	for _, p := range pods {
		switch minReady := c.Workload.Spec.MinReady; {
		case p.next != nil && p.next.Type != v1.ProblemController:
			c.reportWaiting(*p.next, p.created)
		case p.ready:
			c.reportWaiting(p.problem(v1.ProblemStarting, "MinReadySeconds", "", fmt.Sprintf("a new pod has yet to stay ready for the %s of minReadySeconds", minReady)), p.created)
		}
	}
	if len(pods) > 0 {
		c.findOtherWarnings(pods, slices.MinFunc(pods, func(a, b *Pod) int { return a.created.Compare(b.created) }).created)
	} else if c.hold == nil && !c.blocked() {
		c.findOtherWarnings(c.terminatingInTheWay(), c.lastCreation())
	}
}

// findPodProblems reports whether it found what keeps a new pod from being available.
func (c *podSummary) findPodProblems(p *Pod) bool {
	found := c.problemsOf(p)
	for _, problem := range found {
		c.report(problem)
	}
	return len(found) > 0
}

func (c *podSummary) problemsOf(p *Pod) []v1.Problem {
	if _, down := c.DownNodes[p.node]; down && !p.ready {
		return []v1.Problem{nodeProblem(p)}
	}
	found := slices.Clone(p.problems)
	for _, crash := range p.crashes {
		if c.unresolved(crash) {
			// A container that is running again may yet stay up, so its crash counts as waiting.
			crash.Waiting = !crash.stableAt.IsZero()
			found = append(found, c.withKiller(p, crash.Problem))
		}
	}
	for _, probed := range p.probed {
		found = append(found, c.probeProblem(p, probed)...)
	}
	if p.settingUp {
		if w := c.latestWarning(p.UID, (*Warning).blocksSetup); w != nil {
			found = append(found, p.problem(v1.ProblemPodSetup, w.Reason, "", w.Message))
		}
	}
	return found
}

// findFailedPods reports the last pod that the kubelet refused or evicted.
// The problem blocks only until a kubelet admits a later pod.
func (c *podSummary) findFailedPods() {
	var failed *v1.Problem
	var at time.Time
	// Start from the problem on record: only a Deployment's controller leaves failed pods in place, and the others delete them.
	if i := slices.IndexFunc(c.rollout.Problems, func(p v1.Problem) bool { return p.Type == v1.ProblemPodFailed }); i >= 0 {
		failed, at = &c.rollout.Problems[i], c.rollout.Problems[i].Since.Truncate(time.Second)
	}
	for _, p := range c.finished {
		if len(p.problems) > 0 && c.isNew(p) && !p.created.Before(c.started()) && (failed == nil || p.created.After(at)) {
			failed, at = &p.problems[0], p.created
		}
	}
	if failed == nil || c.counts.Available >= c.counts.Wanted {
		return
	}
	problem, replaced := *failed, func(p *Pod) bool { return p.admitted && !p.created.Before(at) }
	if problem.Waiting = slices.ContainsFunc(c.fresh, replaced); !problem.Waiting || c.counts.Available < c.counts.Updated {
		c.report(problem)
	}
}

// terminatingInTheWay returns the terminating pods whose place new ones have to wait for.
func (c *podSummary) terminatingInTheWay() []*Pod {
	if c.complete || (c.counts.Updated >= c.counts.Wanted && c.counts.Old == 0) {
		return nil
	}
	return rulesOf(c.Workload).terminatingInTheWay(c)
}

func (c *podSummary) findTerminatingPods() {
	for _, p := range c.leaving {
		if _, down := c.DownNodes[p.node]; down && c.counts.Updated < c.counts.Wanted && c.passed(p.graceEnds) {
			c.report(nodeProblem(p))
		}
	}
	if c.counts.Available < c.counts.Updated || c.blocked() {
		return
	}
	for _, p := range c.terminatingInTheWay() {
		message := fmt.Sprintf("pod %s has to go first, and is still terminating", p.name)
		if len(p.finalizers) > 0 {
			message += ", with the finalizer " + strings.Join(p.finalizers, ", ")
		}
		// The pod must also have been seen terminating for a while, since a clock that
		// jumps ahead would end every grace period at once.
		seen := func(known v1.Problem) bool {
			return known.Type == v1.ProblemOldPod && known.Pod == p.name && (!known.Waiting || c.passed(known.Since.Add(waitingNamedAfter)))
		}
		if c.passed(p.graceEnds.Add(waitingNamedAfter)) && slices.ContainsFunc(c.rollout.Problems, seen) {
			c.report(p.problem(v1.ProblemOldPod, "StuckTerminating", "", message+", after its grace period"))
		} else {
			c.reportWaiting(p.problem(v1.ProblemOldPod, "Terminating", "", message), p.deleted)
		}
	}
}

// causes returns the problems that explain a failed rollout. It always returns at least one.
func (c *podSummary) causes() []v1.Problem {
	found := slices.Clone(c.problems)
	if !c.blocked() {
		found = append(found, slices.DeleteFunc(slices.Clone(c.recent), c.shows)...)
	}
	found = slices.DeleteFunc(found, func(p v1.Problem) bool { return p.Type == v1.ProblemRecorder })
	if len(found) > len(settings(found)) {
		return found
	}
	if c.counts.Wanted == 0 {
		return append(found, v1.Problem{Type: v1.ProblemStarting, Reason: v1.ReasonScaledToZero, Message: "it was scaled to zero before any of its pods was available"})
	}
	n := c.counts
	return append(found, v1.Problem{Type: v1.ProblemPodCreation, Reason: "NoReasonGiven",
		Message: fmt.Sprintf("the %s controller stays at %d new and %d old pods, and gives no reason", c.Workload.Kind, n.Updated, n.Old)})
}

func (c *podSummary) probeProblem(p *Pod, probed probed) []v1.Problem {
	message := fmt.Sprintf("container %s runs and does not pass its %s probe", probed.container, probed.probe)
	warning := c.latestWarning(p.UID, func(w *Warning) bool { return w.Reason == warningUnhealthy && w.Container == probed.container })
	if warning != nil && !probed.private {
		message += ": " + warning.Message
	}
	if warning != nil || c.passed(probed.overdue) {
		return []v1.Problem{p.problem(v1.ProblemProbe, warningUnhealthy, probed.container, message)}
	}
	return nil
}

// findCreateFailure reads Events, since a StatefulSet's or DaemonSet's status says nothing of refused pods.
func (c *podSummary) findCreateFailure() {
	if w := c.workloadWarning(warningFailedCreate); w != nil && !strings.Contains(w.Message, "already exists") {
		c.report(v1.Problem{Type: v1.ProblemPodCreation, Reason: w.Reason, Message: w.Message})
	}
}

// findDeleteFailure reads Events for old pods that the API server refuses to delete.
func (c *podSummary) findDeleteFailure() {
	w := c.workloadWarning(warningFailedDelete)
	// An Event from before every old pod is about an earlier one. Both times are whole seconds.
	concerns := func(p *Pod) bool { return !c.isNew(p) && p.created.Before(w.Time.Add(time.Second)) }
	if w != nil && c.counts.Old > 0 && len(c.leaving) == 0 && !strings.Contains(w.Message, "not found") && slices.ContainsFunc(c.Pods, concerns) {
		c.report(v1.Problem{Type: v1.ProblemOldPod, Reason: w.Reason, Message: w.Message})
	}
}

func (c *podSummary) findSettingProblems() {
	if strategy := c.Workload.Spec.Strategy; !slices.Contains(knownStrategies, strategy) {
		c.report(v1.Problem{Type: v1.ProblemSetting, Reason: "UnknownStrategy",
			Message: fmt.Sprintf("the update strategy %q is unfamiliar, so the rollout is judged by its pods alone", strategy)})
	}
	if limit, err := Deadline(c.Workload); err != nil {
		c.report(v1.Problem{Type: v1.ProblemSetting, Reason: "InvalidDeadline", Message: fmt.Sprintf("%v, so %s applies", err, limit)})
	}
}

// settings returns the problems of type ProblemSetting, the only ones that stay open after success.
func settings(problems []v1.Problem) []v1.Problem {
	return slices.DeleteFunc(slices.Clone(problems), func(p v1.Problem) bool { return p.Type != v1.ProblemSetting })
}

func readFailed(why string) v1.Problem {
	return v1.Problem{Type: v1.ProblemRecorder, Reason: "ReadFailed", Message: "Rollstamp's recorder " + why, Waiting: true}
}

func nodeProblem(p *Pod) v1.Problem {
	return p.problem(v1.ProblemNode, "NodeNotReady", "", fmt.Sprintf("node %s is not ready", p.node))
}

// MerelyWaiting reports whether a problem is only a wait. A crash never is, even while its container runs again.
func MerelyWaiting(p v1.Problem) bool { return p.Waiting && p.Type != v1.ProblemCrash }
