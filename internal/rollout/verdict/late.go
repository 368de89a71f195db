package verdict

import (
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// JoinLate tells the next judgements that the rollout has been under way since some time after notBefore, with nobody watching.
// A client with no server would otherwise wait a whole deadline for a rollout that has been stuck for days.
func (r *Rollout) JoinLate(w *workload.Workload, revisions []*Revision, notBefore time.Time) {
	r.joinedLate, r.backdateTo = true, notBefore
	r.Resume()
	moved := func(revision *Revision) bool { return revision.placement != revisions[0].placement }
	switch {
	case r.Cause != v1.CauseAdopted:
	case w.ScaledToZero() && !w.ZeroOwnedBy(""):
		// Someone else has scaled it to zero, and nothing shows that its template ever ran.
		r.ZeroOK, r.Untried = false, true
	case w.Kind == DaemonSet && (w.Status.Wanted > 0 || slices.ContainsFunc(revisions, moved)):
		// Matching no node is fine only for a DaemonSet that never matched one.
		r.ZeroOK = false
	}
}

// MayHaveCompleted tells the next judgements that a past status showed the rollout complete, and that its pods of that time are gone.
func (r *Rollout) MayHaveCompleted() { r.joinedLate, r.Doubtful = true, true }

// backdate starts the deadline at the last progress that the objects' own timestamps allow.
// It does so only if the rollout is blocked, and either never completed or is crashing.
// Otherwise it may have completed long ago, and lost a pod since.
func (d *Decision) backdate(c *podSummary) {
	r := &d.Rollout
	if r.backdateTo.IsZero() || !c.blocked() || (!c.neverCompleted() && !c.crashLooping()) {
		return
	}
	moments := []time.Time{r.backdateTo}
	for _, revision := range c.Revisions {
		moments = append(moments, time.Unix(revision.Created, 0))
	}
	for _, p := range c.fresh {
		if moments = append(moments, p.created); c.available(p) {
			moments = append(moments, p.readySince.Add(c.Workload.Spec.MinReady))
		} else if p.wasReady && len(p.crashes) == 0 {
			moments = append(moments, p.unreadySince)
		}
	}
	for _, p := range c.leaving {
		moments = append(moments, p.deleted)
	}
	// These times are whole seconds.
	if last := slices.MaxFunc(moments, time.Time.Compare).Add(time.Second); last.Before(r.Clock.IdleSince) {
		r.Clock.restart(last)
	}
}

// neverCompleted reports whether the objects prove that the rollout has not been complete at any time.
func (c *podSummary) neverCompleted() bool {
	spec, status := c.Workload.Spec, c.Workload.Status
	// A StatefulSet's currentRevision catches up only when a rolling update has replaced every pod.
	catchesUp := spec.Partition == 0 && spec.Strategy != onDelete
	// A pod of this template is among the old ones if a later scale down has yet to remove it.
	otherTemplate := func(p *Pod) bool { return !c.isNew(p) }
	return status.Stalled || (catchesUp && status.CurrentRevision != status.UpdateRevision) || slices.ContainsFunc(c.old, otherTemplate)
}

// crashLooping reports whether a new pod keeps crashing.
func (c *podSummary) crashLooping() bool {
	return slices.ContainsFunc(c.fresh, func(p *Pod) bool {
		return slices.ContainsFunc(p.crashes, func(crash crash) bool { return crash.looping && c.unresolved(crash) })
	})
}
