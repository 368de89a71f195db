package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// leftoverAfter is how long the controller gets to scale down an old ReplicaSet that nothing needs.
const leftoverAfter = 5 * time.Second

const replicaSetCreateError = "ReplicaSetCreateError"

// countDeployment never reads the Progressing condition: it can be a former
// rollout's failure, and for some rollouts it never fires.
func (c *census) countDeployment() {
	w := c.Workload
	current := c.currentReplicaSet()
	c.counts.Wanted = w.Spec.Replicas
	c.isNew = func(p *Pod) bool { return current != nil && p.Owner == current.UID }
	for _, p := range c.Pods {
		c.add(p, c.isNew(p))
	}
	c.complete = c.filled()
	c.reported = AtRest(w)

	// A paused Deployment still scales the ReplicaSet that it has.
	if w.Spec.Paused && (c.rollout.Cause != v1.CauseScale || c.counts.Old > 0 || current == nil) {
		c.hold = &hold{v1.ReasonPaused, "the Deployment is paused"}
	}

	switch {
	case current == nil && w.Status.ReplicaSetError != "":
		c.report(v1.Problem{Type: v1.ProblemPodCreation, Reason: replicaSetCreateError, Message: w.Status.ReplicaSetError})
	case current != nil && current.CreateError != "" && c.counts.Updated < c.counts.Wanted:
		c.report(v1.Problem{Type: v1.ProblemPodCreation, Reason: warningFailedCreate, Message: current.CreateError})
	}
	for _, revision := range c.Revisions {
		if revision.DeleteError != "" && (c.counts.Old > 0 || c.counts.Updated > c.counts.Wanted) {
			c.report(v1.Problem{Type: v1.ProblemOldPod, Reason: warningFailedDelete, Message: revision.DeleteError})
		}
	}
}

// deploymentStatusLags reports whether a controller has yet to notice what the pods have done.
func (c *census) deploymentStatusLags() bool {
	status, n := c.Workload.Status, c.counts
	// Only under Recreate does the controller make the new ReplicaSet in a later step than the first.
	awaitsReplicaSet := c.Workload.Spec.Strategy == recreate && c.currentReplicaSet() == nil
	return c.complete || awaitsReplicaSet || slices.ContainsFunc(c.Revisions, func(r *Revision) bool { return r.Behind }) ||
		status.Current != n.Updated+n.Old || status.Available < c.availablePods()
}

func (c *census) currentReplicaSet() *Revision {
	if matching := c.matching(); len(matching) > 0 {
		c.duplicates = matching
		return matching[0]
	}
	// A webhook can alter a ReplicaSet's template. Then only the controller knows which one it counts as new.
	if w := c.Workload; w.Observed() && w.Status.Updated > 0 {
		for _, revision := range c.Revisions {
			if strconv.FormatInt(revision.Number, 10) == w.Revision {
				return revision
			}
		}
	}
	return nil
}

// findLeftover names an old ReplicaSet that keeps pods though all new ones are available.
func (c *census) findLeftover() {
	if c.Workload.Kind != workload.Deployment || len(c.old) == 0 || c.counts.Available < c.counts.Wanted || c.hold != nil {
		return
	}
	known := slices.ContainsFunc(c.rollout.Problems, func(p v1.Problem) bool { return p.Type == v1.ProblemOldPod })
	settled := c.rollout.Marks != nil && !c.rollout.Marks.beatenBy(c.counts)
	if !c.passed(c.rollout.Clock.IdleSince.Add(leftoverAfter)) && !known || !settled {
		c.passed(c.now.Add(leftoverAfter))
		return
	}
	pod := c.old[0]
	for _, revision := range c.Revisions {
		if revision.UID == pod.Owner {
			c.report(pod.problem(v1.ProblemOldPod, "OldReplicaSet", "",
				fmt.Sprintf("the old ReplicaSet %s is not being scaled down", revision.Name)))
		}
	}
}

// noteDuplicate records, once, that two ReplicaSets carry the rollout's template.
func (d *Decision) noteDuplicate(c *census) {
	if len(c.duplicates) < 2 || d.Rollout.Duplicated {
		return
	}
	d.Rollout.Duplicated = true
	d.emit(v1.Event{
		Type: v1.EventReplicaSetDuplicated,
		Message: fmt.Sprintf("ReplicaSets %s and %s carry the same template, as happens after a control-plane upgrade",
			c.duplicates[1].Name, c.duplicates[0].Name),
	})
}
