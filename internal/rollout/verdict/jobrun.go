package verdict

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// reportRun says how a Job stands, whether it has a record of its own or is the run of a CronJob.
// A Job that runs is making progress however long it takes, so the deadline covers only the time until a pod starts.
func (c *podSummary) reportRun(job types.UID, status workload.Report, observed bool) report {
	r := c.rollout
	c.isNew = func(p *Pod) bool { return p.Owner == job }
	r.PodStarted = r.PodStarted || status.PodStarted || slices.ContainsFunc(slices.Concat(c.Pods, c.finished), func(p *Pod) bool { return c.isNew(p) && p.started })
	if status.State == v1.StateHeld {
		r.Clock.restart(c.now) // a Job that is resumed starts over with new pods
	}
	var waiting []*Pod
	for _, p := range c.Pods {
		if c.isNew(p) && !p.terminating() {
			c.fresh = append(c.fresh, p)
			if !c.findRunProblems(p) && !p.started {
				waiting = append(waiting, p)
			}
		}
	}
	running := slices.ContainsFunc(c.fresh, func(p *Pod) bool { return p.running })
	c.findFailedRun(running && status.State != v1.StateFailed)

	refusal := c.latestWarning(job, func(w *Warning) bool { return w.Reason == warningFailedCreate && !w.Time.Before(c.lastCreation()) })
	if refusal != nil && len(c.fresh) == 0 && (!r.PodStarted || status.State == v1.StateFailed) {
		c.report(v1.Problem{Type: v1.ProblemPodCreation, Reason: refusal.Reason, Message: refusal.Message})
	}
	var wait *v1.Problem
	switch i := slices.IndexFunc(waiting, func(p *Pod) bool { return p.next != nil && p.next.Type == v1.ProblemController }); {
	case status.State != v1.StateProgressing || r.PodStarted || c.blocked():
	case i >= 0:
		wait = waiting[i].next
	case len(c.fresh) == 0 && !observed:
		wait = &v1.Problem{Type: v1.ProblemController, Reason: "NotObserved", Message: "the Job controller has not acted on the Job"}
	}
	if status.State == v1.StateProgressing && (wait != nil || len(waiting) > 0) {
		c.findWaits(wait, waiting)
	}
	c.noteAwaitsController(wait != nil)
	return report{Report: status, deadlineRuns: !r.PodStarted && !running && wait == nil}
}

// findRunProblems reports whether it found something wrong with a Job's pod. Such a pod need never be ready.
func (c *podSummary) findRunProblems(p *Pod) bool {
	found := slices.DeleteFunc(c.problemsOf(p), func(problem v1.Problem) bool {
		return problem.Type == v1.ProblemProbe || (problem.Type == v1.ProblemCrash && p.stoppedSidecar(problem.Container))
	})
	for _, problem := range found {
		c.report(problem)
	}
	return len(found) > 0
}

// stoppedSidecar reports whether a container's exit is that of a sidecar, which the kubelet kills once the pod's work is done.
func (p *Pod) stoppedSidecar(container string) bool {
	return slices.ContainsFunc(p.crashes, func(c crash) bool { return c.Container == container && c.sidecar && !c.looping })
}

// findFailedRun reports how the Job's latest failed pod ended. While another pod tries again, that may not be the end.
func (c *podSummary) findFailedRun(retrying bool) {
	var last *Pod
	for _, p := range c.finished {
		if c.isNew(p) && !p.succeeded && len(p.problems) > 0 && (last == nil || !p.created.Before(last.created)) {
			last = p
		}
	}
	if last == nil {
		return
	}
	problem := last.problems[0]
	// An eviction kills the containers too, and says more than their exit codes.
	if i := slices.IndexFunc(last.crashes, func(c crash) bool { return !c.sidecar }); i >= 0 && problem.Reason == "PodFailed" {
		problem = last.crashes[i].Problem
	}
	problem.Waiting = retrying
	c.report(problem)
}

// noteAwaitsController keeps the time since when the rollout has been waiting for the control plane.
func (c *podSummary) noteAwaitsController(awaits bool) {
	if r := c.rollout; !awaits {
		r.awaitedSince = time.Time{}
	} else if r.awaitedSince.IsZero() {
		r.awaitedSince = c.now
	}
}
