package verdict

import (
	"slices"

	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// believesStatus reports whether a status that shows success proves it, where the pods can no longer be read.
func (r *Rollout) believesStatus(w *workload.Workload) bool {
	return r.trusted() && (rulesOf(w).statusProvesSuccess() || (r.OwnStatus && showsAllPodsAtRest(w)))
}

// believesStanding reports whether the status that the next write found proves success.
func (r *Rollout) believesStanding(standing stamp.Standing, ending Ending) bool {
	// A status does not show a crash loop, and that is a common reason to roll back.
	return standing == stamp.Complete || (standing == stamp.AtRest && r.OwnStatus && r.trusted() && !ending.Rollback)
}

// showsAllPodsAtRest is [AtRest] where the counts can prove anything.
func showsAllPodsAtRest(w *workload.Workload) bool {
	return countsCoverAllPods(w) && AtRest(w)
}

// ownsStatus returns what [Rollout.OwnStatus] becomes.
func (c *podSummary) ownsStatus() bool {
	w := c.Workload
	switch {
	case rulesOf(w).statusProvesSuccess():
		return false
	// A controller can take an adopted orphan for updated, by a label from its former owner.
	case slices.ContainsFunc(c.Pods, func(p *Pod) bool { return p.created.Before(w.Created) }):
		return false
	case !showsAllPodsAtRest(w):
		return c.rollout.OwnStatus
	case c.complete:
		return c.rollout.OwnStatus || w.Status.ObservedGeneration == w.Generation
	}
	return c.rollout.OwnStatus && (!c.Confirmed || c.Outrun)
}
