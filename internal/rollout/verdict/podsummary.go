package verdict

import (
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// podSummary sorts a workload's pods into new and old, and says what they add up to.
type podSummary struct {
	Observation
	rollout *Rollout
	now     time.Time

	counts v1.PodCounts
	// fresh are the wanted pods that run this template, old those that must go, and leaving those that are going.
	fresh, old, leaving []*Pod
	// finished are the pods that have been refused or evicted, or have ended. They are not in fresh, old, leaving or Pods.
	finished []*Pod
	// isNew reports whether a pod has this template.
	isNew func(*Pod) bool
	// graceEnds is the last moment at which a pod that predates this rollout may still be shutting down.
	graceEnds time.Time

	// complete is what the pods say, and reported what the workload's status says.
	complete, reported bool
	// hold is why the rollout cannot move until someone acts, or nil.
	hold *hold
	// awaitsController is true if nothing is wrong with the change, and the control plane has yet to take its next step.
	awaitsController bool
	problems         []v1.Problem
	// recent are the waiting problems that are too young to be worth naming.
	recent     []v1.Problem
	duplicates []*Revision
	// changes is the next time at which this summary would differ even with no new event.
	changes time.Time
}

type hold struct {
	reason, message string
	// certain is true if the controller cannot lift the hold, and so need not have seen the latest write.
	certain bool
}

func newPodSummary(r *Rollout, o Observation, now time.Time) *podSummary {
	c := &podSummary{Observation: o, rollout: r, now: now}
	c.lookAt(o)
	return c
}

// lookAt starts over with the pods of a workload, which may be another than the rollout's own.
func (c *podSummary) lookAt(o Observation) {
	c.Workload, c.Revisions, c.Warnings = o.Workload, o.Revisions, o.Warnings
	c.Pods, c.finished, c.fresh, c.old, c.leaving, c.counts = nil, nil, nil, nil, nil, v1.PodCounts{}
	for _, p := range slices.SortedFunc(slices.Values(o.Pods), func(a, b *Pod) int { return strings.Compare(a.name, b.name) }) {
		if p.finished {
			c.finished = append(c.finished, p)
		} else {
			c.Pods = append(c.Pods, p)
		}
	}
}

func summarizePods(r *Rollout, o Observation, now time.Time) *podSummary {
	c := newPodSummary(r, o, now)
	rulesOf(o.Workload).countPods(c)
	if c.counts.Wanted == 0 && !r.ZeroOK {
		c.complete, c.reported = false, false
		if r.Untried {
			c.hold = untriedHold
		} else if c.hold == nil {
			c.hold = scaledToZeroHold
		}
	}
	if !o.Workload.Observed() {
		c.complete, c.reported = false, false
	}
	c.findProblems()
	return c
}

// started is the second in which the rollout began. Kubernetes dates pods and events by the second.
func (c *podSummary) started() time.Time { return c.rollout.Started.Truncate(time.Second) }

// add counts one pod.
func (c *podSummary) add(p *Pod, isNew bool) {
	switch {
	case p.terminating():
		c.leaving = append(c.leaving, p)
		c.counts.Terminating++
		if (!isNew || p.created.Before(c.rollout.Started)) && p.graceEnds.After(c.graceEnds) {
			c.graceEnds = p.graceEnds
		}
	case !isNew:
		c.old = append(c.old, p)
		c.counts.Old++
	default:
		c.fresh = append(c.fresh, p)
		c.counts.Updated++
		if p.ready && c.stable(p) {
			c.counts.Ready++
		}
		if c.available(p) {
			c.counts.Available++
		}
	}
}

func (c *podSummary) available(p *Pod) bool {
	minReady := c.Workload.Spec.MinReady
	// A ready time far in the future means clock skew. In that case rely on the workload's status for minReadySeconds.
	skewed := p.readySince.After(c.now.Add(time.Minute)) && AtRest(c.Workload)
	return p.ready && c.stable(p) && (minReady == 0 || skewed || c.passed(p.readySince.Add(minReady)))
}

// stable reports whether each container that has crashed has since stayed up for long enough.
func (c *podSummary) stable(p *Pod) bool { return !slices.ContainsFunc(p.crashes, c.unresolved) }

func (c *podSummary) unresolved(crash crash) bool {
	// A stableAt further ahead than the rules allow means clock skew.
	skewed := crash.stableAt.After(c.now.Add(2 * maxStableAfter))
	return crash.stableAt.IsZero() || (!skewed && !c.passed(crash.stableAt))
}

// crashing reports whether a new pod has yet to get over a crash.
func (c *podSummary) crashing() bool {
	return slices.ContainsFunc(c.fresh, func(p *Pod) bool { return !c.stable(p) })
}

// stabilizing reports whether the new pods only need to stay up a little longer
// after a crash, and will be stable by the given time.
func (c *podSummary) stabilizing(by time.Time) bool {
	tooLate := func(crash crash) bool { return crash.stableAt.IsZero() || crash.stableAt.After(by) }
	return c.crashing() && !slices.ContainsFunc(c.fresh, func(p *Pod) bool { return !p.ready || slices.ContainsFunc(p.crashes, tooLate) })
}

// passed reports whether a time has come. If not, it schedules another judgement for that time.
func (c *podSummary) passed(moment time.Time) bool {
	c.changes = soonest(c.now, c.changes, moment)
	return !moment.After(c.now)
}

// filled reports whether the wanted pods, and only those, are there and available.
func (c *podSummary) filled() bool {
	n := c.counts
	return n.Old == 0 && n.Updated == n.Wanted && n.Available == n.Wanted
}

// mayHaveBeenFilled reports whether the rollout may have been complete at some point after a time: all wanted
// pods exist, at least one has lost readiness since then, and the others are ready.
func (c *podSummary) mayHaveBeenFilled(after time.Time) bool {
	lost := func(p *Pod) bool { return p.wasReady && !p.unreadySince.Before(after.Truncate(time.Second)) }
	return c.counts.Updated == c.counts.Wanted && slices.ContainsFunc(c.fresh, lost) &&
		!slices.ContainsFunc(c.fresh, func(p *Pod) bool { return !p.ready && !lost(p) })
}

// awaitsDeletion reports whether an OnDelete workload has done all that it will do by itself.
// blocked is true if an old pod keeps its controller from creating the pods that are missing.
func (c *podSummary) awaitsDeletion(blocked bool) bool {
	n := c.counts
	return c.Workload.Spec.Strategy == onDelete && n.Old > 0 && n.Available == n.Updated && (n.Updated+n.Old >= n.Wanted || blocked)
}

// awaitsOnlyShutdown reports whether the one thing awaited is an old pod within its grace period.
func (c *podSummary) awaitsOnlyShutdown() bool {
	if c.passed(c.graceEnds) {
		return false
	}
	// An old pod can hold what a new one needs: its share of a quota, its room on a node, its volume.
	for _, problem := range c.problems {
		if problem.Type == v1.ProblemPodCreation && !strings.Contains(problem.Message, "exceeded quota") {
			return false
		}
	}
	return !slices.ContainsFunc(c.fresh, func(p *Pod) bool {
		attaching := p.settingUp && c.latestWarning(p.UID, func(w *Warning) bool { return w.Reason == warningFailedAttach }) != nil
		return !c.available(p) && !attaching && !p.Shows(v1.Problem{Type: v1.ProblemUnschedulable})
	})
}

// matching returns the revisions that hold the workload's template, newest first.
func (c *podSummary) matching() []*Revision {
	var found []*Revision
	for _, revision := range c.Revisions {
		if revision.Template == c.Workload.Spec.Template {
			found = append(found, revision)
		}
	}
	slices.SortFunc(found, func(a, b *Revision) int { return int(b.Number - a.Number) })
	return found
}

func hasHash(revisions []*Revision, p *Pod) bool {
	return slices.ContainsFunc(revisions, func(r *Revision) bool { return r.Hash == p.hash })
}
