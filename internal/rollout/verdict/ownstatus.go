package verdict

import (
	"slices"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// believesStatus reports whether a StatefulSet's or a DaemonSet's status proves success, where its pods can no longer be read.
func (r *Rollout) believesStatus(w *workload.Workload) bool {
	return r.OwnStatus && r.trusted() && showsAllPodsAtRest(w)
}

// showsAllPodsAtRest is [AtRest] for those two kinds, unless the counts do not say which pods they cover.
func showsAllPodsAtRest(w *workload.Workload) bool {
	return !rulesOf(w).statusProvesSuccess() && w.Status.Wanted > 0 && w.Spec.Partition == 0 && w.Status.Misscheduled == 0 && AtRest(w)
}

// ownsStatus returns what [Rollout.OwnStatus] becomes.
func (c *podSummary) ownsStatus() bool {
	w := c.Workload
	switch {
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
