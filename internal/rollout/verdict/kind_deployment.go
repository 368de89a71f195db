package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// leftoverAfter is how long the controller gets to scale down an old ReplicaSet that nothing needs.
const leftoverAfter = 5 * time.Second

const replicaSetCreateError = "ReplicaSetCreateError"

type deployment struct{}

func (deployment) String() string    { return "Deployment" }
func (deployment) ShortName() string { return "deploy" }
func (deployment) HasReplicas() bool { return true }

func (deployment) Resource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("deployments")
}

func (deployment) RevisionResource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("replicasets")
}

func (deployment) RevisionTemplatePath() []string { return []string{"spec", "template"} }

func (deployment) Read(w *workload.Workload, object *workload.Object) (err error) {
	var spec struct {
		workload.CommonSpec
		Replicas                *int32                    `json:"replicas"`
		Paused                  bool                      `json:"paused"`
		ProgressDeadlineSeconds int32                     `json:"progressDeadlineSeconds"`
		Strategy                appsv1.DeploymentStrategy `json:"strategy"`
	}
	var status appsv1.DeploymentStatus
	w.Spec, err = object.Unmarshal(&spec, &status)
	w.Spec.Replicas, w.Spec.Paused, w.Spec.Strategy = ptr.Deref(spec.Replicas, 1), spec.Paused, string(spec.Strategy.Type)
	w.Spec.ProgressDeadline = time.Duration(spec.ProgressDeadlineSeconds) * time.Second
	w.Revision = object.Metadata.Annotations[workload.RevisionAnnotation]
	w.Status = workload.Status{
		ObservedGeneration: status.ObservedGeneration, Wanted: w.Spec.Replicas,
		Current: status.Replicas, Updated: status.UpdatedReplicas, Available: status.AvailableReplicas,
	}
	for _, condition := range status.Conditions {
		if condition.Reason == replicaSetCreateError {
			w.Status.ReplicaSetError = condition.Message
		}
		if condition.Type == appsv1.DeploymentProgressing {
			w.Status.Rolling = slices.Contains([]string{"NewReplicaSetCreated", "FoundNewReplicaSet", "ReplicaSetUpdated"}, condition.Reason)
			w.Status.Stalled = condition.Reason == v1.ReasonDeadlineExceeded
		}
	}
	return err
}

func (deployment) readRevision(revision *Revision, object *workload.Object) error {
	var spec struct {
		Replicas int32 `json:"replicas"`
	}
	var status appsv1.ReplicaSetStatus
	if err := object.DecodeTyped(&spec, &status); err != nil {
		return err
	}
	revision.Number, _ = strconv.ParseInt(object.Metadata.Annotations[workload.RevisionAnnotation], 10, 64)
	revision.wantsPods = spec.Replicas > 0
	unexplained := status.Replicas != spec.Replicas && len(status.Conditions) == 0
	revision.Behind = (status.ObservedGeneration < object.Metadata.Generation || unexplained) && object.Metadata.DeletionTimestamp == nil
	for _, condition := range status.Conditions {
		switch {
		case condition.Type != appsv1.ReplicaSetReplicaFailure:
		case condition.Reason == warningFailedDelete:
			revision.DeleteError = Shorten(condition.Message)
		default:
			revision.CreateError = Shorten(condition.Message)
		}
	}
	return nil
}

func (deployment) isCurrent(c *podSummary, revision *Revision) bool {
	return revision == c.currentReplicaSet()
}

// The status counts by ReplicaSet, and leaves out terminating pods.
func (deployment) statusProvesSuccess() bool { return true }

func (deployment) standingAtRest(workload.Status) stamp.Standing { return stamp.Complete }

func (deployment) statusShowsOldPods(status workload.Status) bool {
	return status.Updated < status.Current
}

func (deployment) terminatingInTheWay(c *podSummary) []*Pod {
	if c.Workload.Spec.Strategy == recreate && c.counts.Updated == 0 {
		return c.leaving
	}
	return nil
}

// countPods never reads the Progressing condition: it can be a former
// rollout's failure, and for some rollouts it never fires.
func (deployment) countPods(c *podSummary) {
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
		// The controller makes no ReplicaSet while paused. So it cannot act on a new template that has never been unpaused.
		r := c.rollout
		neverUnpaused := current == nil && w.Spec.Replicas > 0 && r.Cause == v1.CauseTemplate && !r.Returned && r.Generation == w.Generation
		c.hold = &hold{reason: v1.ReasonPaused, message: "the Deployment is paused", certain: neverUnpaused || r.Reason == v1.ReasonPaused}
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

func (deployment) statusLags(c *podSummary) bool {
	status, n := c.Workload.Status, c.counts
	// Only under Recreate does the controller make the new ReplicaSet in a later step than the first.
	awaitsReplicaSet := c.Workload.Spec.Strategy == recreate && c.currentReplicaSet() == nil && !c.recreateIsStuck()
	return c.complete || awaitsReplicaSet || slices.ContainsFunc(c.Revisions, func(r *Revision) bool { return r.Behind }) ||
		status.Current != n.Updated+n.Old || status.Available < c.availablePods()
}

// recreateIsStuck reports whether several ReplicaSets still want pods under Recreate, whose first step should have scaled the old ones to zero.
// The controller stops for good if the replicas change then, since it can share those out only for a rolling update.
func (c *podSummary) recreateIsStuck() bool {
	w, active := c.Workload, 0
	for _, revision := range c.Revisions {
		if revision.wantsPods {
			active++
		}
	}
	return w.Spec.Strategy == recreate && !w.Spec.Paused && w.Observed() && active > 1
}

func (c *podSummary) currentReplicaSet() *Revision {
	if matching := c.matching(); len(matching) > 0 {
		c.duplicates = matching
		return matching[0]
	}
	// A webhook can alter a ReplicaSet's template, so that no digest matches.
	// Then use the revision number that the controller put on the Deployment.
	if w := c.Workload; w.Observed() && w.Status.Updated > 0 {
		for _, revision := range c.Revisions {
			if strconv.FormatInt(revision.Number, 10) == w.Revision {
				return revision
			}
		}
	}
	return nil
}

// findLeftovers names an old ReplicaSet that keeps pods though all new ones are available, or under Recreate.
func (deployment) findLeftovers(c *podSummary) {
	why := ""
	if c.recreateIsStuck() {
		why = "; under Recreate the controller stops if the replicas change while several ReplicaSets have pods, so scale the old ones to 0"
	} else if c.counts.Available < c.counts.Wanted {
		return
	}
	if len(c.old) == 0 || c.hold != nil {
		return
	}
	known := slices.ContainsFunc(c.rollout.Problems, func(p v1.Problem) bool { return p.Type == v1.ProblemOldPod })
	settled := c.rollout.Marks != nil && !c.rollout.Marks.beatenBy(c.counts)
	if !c.passed(c.rollout.Clock.IdleSince.Add(leftoverAfter)) && !known || !settled {
		c.passed(c.now.Add(leftoverAfter))
		return
	}
	current := c.currentReplicaSet()
	for _, pod := range c.old {
		i := slices.IndexFunc(c.Revisions, func(revision *Revision) bool { return revision.UID == pod.Owner })
		// A higher number belongs to a write that the watch has yet to deliver.
		if i >= 0 && (current == nil || c.Revisions[i].Number <= current.Number) {
			c.report(pod.problem(v1.ProblemOldPod, "OldReplicaSet", "",
				fmt.Sprintf("the old ReplicaSet %s is not being scaled down%s", c.Revisions[i].Name, why)))
			return
		}
	}
}

// noteDuplicate records, once, that two ReplicaSets carry the rollout's template.
func (d *Decision) noteDuplicate(c *podSummary) {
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
