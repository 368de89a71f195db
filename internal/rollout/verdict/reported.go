package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// report is how a rollout stands whose end a controller decides: a Job's, a canary's, or a custom kind's.
type report struct {
	workload.Report
	// counted is true if the summary's pod counts are worth recording.
	counted bool
	// serves is true if the summary's new pods are meant to stay up after success.
	serves bool
	// deadlineRuns is true while time counts towards the progress deadline.
	deadlineRuns bool
	// confirm is true if a final state has to wait for a live read.
	// If confirmsOnlyCause is set too, the state is certain without one.
	confirm, confirmsOnlyCause bool
	// unsure is true if the rollout may have ended though its state is open, and only a live read can tell.
	unsure bool
}

var progressing = workload.Report{State: v1.StateProgressing}

// reporterOf returns the function that says how a rollout stands, or nil if it is judged by counting its pods.
func reporterOf(r *Rollout, o Observation) func(*podSummary) report {
	if kind, ok := o.Workload.Kind.(reportingKind); ok {
		return kind.report
	}
	switch {
	case r.Cause == v1.CauseScale:
		return nil
	case o.Canary != nil:
		return reportFlagger
	case o.Referrer != nil:
		return reportWorkloadRef
	case o.DelegateError != "":
		return func(c *podSummary) report {
			c.ReadError = o.DelegateError
			return report{Report: progressing}
		}
	}
	return nil
}

// readReport asks a reporter, and adds what holds for every kind.
func (d *Decision) readReport(o Observation, reporter func(*podSummary) report) (*podSummary, report) {
	r, c := &d.Rollout, newPodSummary(&d.Rollout, o, d.now)
	rep := reporter(c)
	if rep.counted && c.counts.Wanted > 0 {
		r.ZeroOK, r.Untried = false, false
	} else if rep.counted && rep.State == v1.StateSucceeded {
		rep.Report = withoutPods(r)
	}
	for _, problem := range rep.Problems {
		c.report(problem)
	}
	if c.ReadError != "" {
		c.report(readFailed(c.ReadError))
	}
	c.findSettingProblems()
	return c, rep
}

// withoutPods is how a rollout stands whose controller has nothing to do, since no pods are wanted.
func withoutPods(r *Rollout) workload.Report {
	switch {
	case r.ZeroOK:
		return workload.Report{State: v1.StateSucceeded, Reason: v1.ReasonNoPods, Message: completeMessage(v1.PodCounts{})}
	case r.Untried:
		return workload.Report{State: v1.StateHeld, Reason: untriedHold.reason, Message: untriedHold.message}
	}
	return workload.Report{State: v1.StateHeld, Reason: scaledToZeroHold.reason, Message: scaledToZeroHold.message}
}

func (d *Decision) judgeReport(c *podSummary, rep report) {
	r := &d.Rollout
	if rep.serves && (!r.Completed.IsZero() || r.Cause == v1.CauseScale) {
		d.noteHealth(c)
	}
	switch {
	case !r.State.Final():
		d.followReport(c, rep)
	case r.Unrecovered() && rep.State == v1.StateSucceeded && rep.Reason != v1.ReasonNoPods && r.Missed.ReachedBy(c.Workload.Spec.Shape):
		if d.confirmed(c, rep.confirm) {
			counts := d.complete(c)
			d.emit(v1.Event{Type: v1.EventRecovered, Message: rep.Message, Pods: &counts})
		}
	case rep.serves && !r.Completed.IsZero():
		d.judgeCompleted(c)
	}
	d.dropCountsUnless(rep.counted)
}

func (d *Decision) followReport(c *podSummary, rep report) {
	r := &d.Rollout
	if rep.State.Final() {
		if d.confirmed(c, rep.confirm) {
			d.endAsReported(c, rep)
		}
		return
	}
	d.confirmed(c, rep.unsure)
	r.advance(c.counts, d.now)
	running := rep.deadlineRuns && rep.State == v1.StateProgressing && c.ReadError == ""
	r.Clock.setRunning(running, d.now)
	limit, _ := Deadline(c.Workload)
	due := r.Clock.IdleSince.Add(limit)

	var failure workload.Report
	if i := slices.IndexFunc(c.problems, cannotHeal); i >= 0 && rep.State == v1.StateProgressing {
		failure = workload.Report{State: v1.StateFailed, Reason: v1.ReasonInvalidImageName, Message: c.problems[i].Message}
	} else if running && !due.After(d.now.Add(-c.Age)) {
		failure = workload.Report{State: v1.StateFailed, Reason: v1.ReasonDeadlineExceeded, Message: fmt.Sprintf("no progress for %s", limit) + r.atStep()}
	} else if running {
		d.wakeAt(due)
	}
	if failure.State != "" && d.confirmed(c, true) {
		d.endAsReported(c, report{Report: failure})
		return
	}

	d.wakeAt(c.changes)
	if c.Confirmed {
		return // a live read runs ahead of the watches, and recording from both would make the timeline flicker
	}
	d.noteProblems(c.withLostProblems())
	if rep.Step != "" && rep.Step != r.Step {
		r.Step, r.Pods, r.PodsAt = rep.Step, c.counts, d.now
		d.emit(v1.Event{Type: v1.EventProgress, Message: rep.Step, Pods: new(c.counts)})
	}
	var held *hold
	if rep.State == v1.StateHeld {
		held = &hold{reason: rep.Reason, message: rep.Message}
	}
	if d.noteHold(held, c); rep.counted {
		d.noteProgress(c.counts)
	}
}

// confirmed reports whether a final state may be entered. If it needs a live read first, it asks for one.
func (d *Decision) confirmed(c *podSummary, needed bool) bool {
	if needed && !c.Confirmed {
		d.ask(c)
		d.wakeAt(d.now.Add(time.Second))
	}
	return !needed || c.Confirmed
}

func (d *Decision) endAsReported(c *podSummary, rep report) {
	r := &d.Rollout
	if rep.State == v1.StateSucceeded {
		counts := d.complete(c)
		d.noteProblems(settings(c.problems))
		d.enter(rep.State, rep.Reason, rep.Message, counts)
		return
	}
	if rep.State == v1.StateUnknown {
		d.enter(rep.State, rep.Reason, rep.Message, c.counts)
		return
	}
	causes := slices.DeleteFunc(c.withLostProblems(), func(p v1.Problem) bool { return p.Type == v1.ProblemRecorder })
	if len(causes) == len(settings(causes)) {
		causes = append(causes, c.recent...)
	}
	if len(causes) == len(settings(causes)) {
		causes = append(causes, v1.Problem{Type: v1.ProblemCondition, Reason: rep.Reason, Message: rep.Message})
	}
	message := rep.Message
	for _, cause := range causes {
		if cause.Message != rep.Message {
			message += "; " + cause.Message
		}
	}
	r.Missed = missed(r.Cause, c.Workload.Spec.Shape)
	d.noteProblems(causes)
	d.enter(rep.State, rep.Reason, message, c.counts)
}

// withLostProblems returns the summary's problems and, while there is no new pod to look at, those that earlier pods had.
// A controller that gives up removes the pods that show why.
func (c *podSummary) withLostProblems() []v1.Problem {
	found := slices.Clone(c.problems)
	for _, known := range c.rollout.Problems {
		if len(c.fresh) == 0 && known.Pod != "" && !MerelyWaiting(known) && !c.shows(known) {
			found = append(found, known)
		}
	}
	return found
}

// dropCountsUnless takes the pod counts out of the events, for a kind where they would mislead.
func (d *Decision) dropCountsUnless(counted bool) {
	if counted {
		return
	}
	d.Leaving = nil
	for i := range d.Events {
		d.Events[i].Pods = nil
	}
}

// findNewPodProblems reports what keeps the new pods from being available.
func (c *podSummary) findNewPodProblems() {
	var waiting []*Pod
	for _, p := range c.fresh {
		if !c.available(p) && !c.findPodProblems(p) {
			waiting = append(waiting, p)
		}
	}
	if c.findFailedPods(); len(waiting) > 0 {
		c.findWaits(nil, waiting)
	}
}

// awaitController names the wait for a controller that is not Kubernetes' own.
func (c *podSummary) awaitController(message string) {
	c.reportWaiting(v1.Problem{Type: v1.ProblemStarting, Reason: "NotObserved", Message: message}, c.rollout.Started)
}

// atStep returns the last step on record, as the end of a sentence. A controller that aborts resets its own.
func (r *Rollout) atStep() string {
	if r.Step == "" {
		return ""
	}
	return " at " + r.Step
}

// written is when the rollout's write was admitted, which can be a while before the watch delivered it.
func (r *Rollout) written() time.Time { return cmp.Or(r.Written, r.Started) }
