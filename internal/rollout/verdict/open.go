package verdict

import (
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// progressInterval keeps a large rollout from recording every pod.
const progressInterval = time.Second

// confirmation identifies a view for which a live read was requested, so that the same view does not request reads in a loop.
type confirmation struct {
	version string
	counts  v1.PodCounts
	second  int64
}

func (d *Decision) judgeOpen(c *podSummary) {
	r := &d.Rollout
	d.allowForOutage(c)
	if d.proves(c) {
		d.succeed(c)
		return
	}

	r.advance(c.counts, d.now)
	held := c.holding()
	if r.ActedOn = c.actedOn(); !c.awaitsController {
		r.awaitedSince = time.Time{}
	} else if r.awaitedSince.IsZero() {
		r.awaitedSince = d.now
	}
	running := held == nil && !c.awaitsController && !c.awaitsOnlyShutdown()
	if r.Clock.setRunning(running, d.now); running {
		d.backdate(c)
	}
	if c.Confirmed {
		r.backdateTo = time.Time{} // a later outage has to restart the deadline
	}
	limit, _ := Deadline(c.Workload)
	due := r.Clock.IdleSince.Add(limit)

	reason, message, confirmed := "", "", c.Confirmed
	if i := slices.IndexFunc(c.problems, cannotHeal); i >= 0 {
		reason, message = v1.ReasonInvalidImageName, c.problems[i].Message
	} else if running && !due.After(d.now) && !c.stabilizing(due.Add(maxStableAfter+time.Second)) {
		// A live read confirms a missed deadline only if it began after that deadline.
		// It can be much older, as when a full disk stalled the loop.
		reason, message, confirmed = v1.ReasonDeadlineExceeded, deadlineMessage(limit, c), confirmed && !due.After(d.now.Add(-c.Age))
	} else if held != nil && held.reason == v1.ReasonScaledToZero && (r.AfterFailure || r.Doubtful) {
		reason, message, held = held.reason, "it was scaled to zero, and its template has not recovered from an earlier failure", nil
	}
	// Whoever joins late asks how the change stands now, and a crash loop fails that even if it had once completed.
	doubtful := r.Doubtful && (!r.joinedLate || !c.crashLooping())
	switch {
	case reason != "" && confirmed && doubtful:
		d.noteProblems(c.problems)
		d.enter(v1.StateUnknown, v1.ReasonUnobserved, "it is not complete now, and may have been while it was not being watched", c.counts)
		return
	case reason != "" && confirmed:
		r.Missed = missed(r.Cause, c.Workload.Spec.Shape)
		d.noteProblems(c.causes())
		d.enter(v1.StateFailed, reason, message, c.counts)
		return
	case reason != "":
		d.ask(c)
		d.wakeAt(d.now.Add(time.Second))
	case running:
		d.wakeAt(due)
	}
	d.wakeAt(c.changes)

	// A live read runs ahead of the watches. Recording from both would make the timeline flicker.
	if c.Confirmed {
		d.noteHealed(c)
		return
	}
	d.noteShown(c)
	d.noteHold(held, c)
	d.noteProgress(c.counts)
}

// allowForOutage looks for signs that the rollout was complete while nobody watched.
// Only a live read can rule that out, since cached pods may be from before then.
func (d *Decision) allowForOutage(c *podSummary) {
	r, replaced := &d.Rollout, c.counts.Old == 0
	r.Doubtful = r.Doubtful || (r.unwatched && replaced && c.mayHaveBeenFilled(r.seenUntil))
	// A pod that was created during the outage may have replaced a pod that was ready.
	if r.unwatched && slices.ContainsFunc(c.fresh, func(p *Pod) bool { return p.created.After(r.seenUntil) }) {
		r.RestartClock(d.now)
	}
	if c.Confirmed {
		r.unwatched, r.Doubtful = false, r.Doubtful && replaced
	} else if r.unwatched || (r.Doubtful && !replaced) {
		d.ask(c)
	}
}

func cannotHeal(p v1.Problem) bool { return p.Type == v1.ProblemInvalidImage }

// proves reports whether the summary shows the rollout to be complete. If it only suggests so, proves requests a live read.
func (d *Decision) proves(c *podSummary) bool {
	byStatus := rulesOf(c.Workload).statusProvesSuccess()
	switch {
	case c.Confirmed:
		if !c.complete && !c.Outrun {
			d.Rollout.refuted = c.Workload.ResourceVersion
		}
		return c.complete && (c.reported || !byStatus)
	// A status alone counts a pod that is between two crashes as available.
	case c.reported && c.complete && d.Rollout.trusted():
		return true
	case (c.reported && !c.stabilizing(d.now.Add(2*maxStableAfter))) || (c.complete && !byStatus):
		d.ask(c)
	}
	return false
}

func (d *Decision) ask(c *podSummary) {
	q := confirmation{version: c.Workload.ResourceVersion, counts: c.counts, second: d.now.Unix()}
	if q != d.Rollout.asked {
		d.Rollout.asked, d.Confirm = q, true
	}
}

// holding returns why the rollout is held, or nil.
// A hold normally counts only once the controller has observed the latest write, since that write may lift it.
func (c *podSummary) holding() *hold {
	if c.hold != nil && (c.hold.certain || c.Workload.Observed()) && !c.reported && !c.complete {
		return c.hold
	}
	return nil
}

func (d *Decision) noteHold(held *hold, c *podSummary) {
	switch r := &d.Rollout; {
	case held != nil && r.Reason != held.reason:
		d.enter(v1.StateHeld, held.reason, held.message, c.counts)
	case held == nil && r.State == v1.StateHeld:
		d.enter(v1.StateProgressing, v1.ReasonResumed, "", c.counts)
	}
}

func (d *Decision) noteProgress(counts v1.PodCounts) {
	r := &d.Rollout
	if counts == r.Pods {
		return
	}
	if next := r.PodsAt.Add(progressInterval); next.After(d.now) {
		d.wakeAt(next)
		return
	}
	r.Pods, r.PodsAt = counts, d.now
	d.emit(v1.Event{Type: v1.EventProgress, Pods: &counts})
}

func (d *Decision) succeed(c *podSummary) {
	counts := d.complete(c)
	d.noteProblems(settings(c.problems))
	reason := v1.ReasonComplete
	if counts.Wanted == 0 {
		reason = v1.ReasonNoPods
	}
	d.enter(v1.StateSucceeded, reason, completeMessage(counts), counts)
}

// complete marks the rollout as complete.
// It returns the counts that completion implies, since the cached pods may lag behind the status.
func (d *Decision) complete(c *podSummary) v1.PodCounts {
	d.Completed, d.Confirm, d.Rollout.Completed = true, false, d.now
	for _, p := range slices.Concat(c.old, c.leaving) {
		d.Leaving = append(d.Leaving, p.UID)
	}
	n := c.counts.Wanted
	return v1.PodCounts{Wanted: n, Updated: n, Ready: n, Available: n, Terminating: int32(len(d.Leaving))}
}
