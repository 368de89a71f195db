package verdict

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

type statefulSet struct{ ownsPodsDirectly }

func (statefulSet) String() string    { return "StatefulSet" }
func (statefulSet) ShortName() string { return "sts" }
func (statefulSet) HasReplicas() bool { return true }

func (statefulSet) Resource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("statefulsets")
}

func (statefulSet) Read(w *workload.Workload, object *workload.Object) (err error) {
	var spec struct {
		workload.CommonSpec
		Replicas            *int32                           `json:"replicas"`
		PodManagementPolicy appsv1.PodManagementPolicyType   `json:"podManagementPolicy"`
		Ordinals            appsv1.StatefulSetOrdinals       `json:"ordinals"`
		UpdateStrategy      appsv1.StatefulSetUpdateStrategy `json:"updateStrategy"`
	}
	var status appsv1.StatefulSetStatus
	w.Spec, err = object.Unmarshal(&spec, &status)
	w.Spec.Replicas, w.Spec.FirstOrdinal = ptr.Deref(spec.Replicas, 1), spec.Ordinals.Start
	w.Spec.Strategy, w.Spec.Parallel = string(spec.UpdateStrategy.Type), spec.PodManagementPolicy == appsv1.ParallelPodManagement
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		w.Spec.Partition = ptr.Deref(rolling.Partition, 0)
	}
	w.Status = workload.Status{
		ObservedGeneration: status.ObservedGeneration, Wanted: w.Spec.Replicas,
		Current: status.Replicas, Updated: status.UpdatedReplicas, Available: status.AvailableReplicas,
		CurrentRevision: status.CurrentRevision, UpdateRevision: status.UpdateRevision,
	}
	// The controller makes the two revisions equal once it has seen every pod updated and ready. A pod beyond the replicas can delay that.
	w.Status.Rolling = spec.UpdateStrategy.Type == appsv1.RollingUpdateStatefulSetStrategyType && status.CurrentRevision != status.UpdateRevision && status.Replicas <= w.Spec.Replicas
	return err
}

func (statefulSet) readRevision(revision *Revision, object *workload.Object) error {
	revision.Hash = object.Metadata.Name
	return fastjson.Unmarshal(object.Revision, &revision.Number)
}

func (statefulSet) isCurrent(c *podSummary, revision *Revision) bool {
	return c.Workload.Observed() && revision.Hash == c.Workload.Status.UpdateRevision
}

// The controller ends an update by making its revision the current one.
func (statefulSet) standingAtRest(status workload.Status) stamp.Standing {
	if status.UpdateRevision == "" || status.CurrentRevision != status.UpdateRevision {
		return ""
	}
	return stamp.AtRest
}

// While currentRevision equals updateRevision, a pod that is not counted as updated may just be terminating.
func (statefulSet) statusShowsOldPods(status workload.Status) bool {
	return status.Updated < status.Current && status.CurrentRevision != status.UpdateRevision
}

// countPods counts the pods themselves.
// The status counts would mislead, since they include pods that are terminating, below the partition or outside the range of ordinals.
func (statefulSet) countPods(c *podSummary) {
	w := c.Workload
	first, end := w.Spec.FirstOrdinal, w.Spec.FirstOrdinal+w.Spec.Replicas
	partition := c.effectivePartition()
	c.isNew = c.runsUpdateRevision()

	c.counts.Wanted = w.Spec.Replicas - partition
	var kept []*Pod
	for _, p := range c.Pods {
		switch n := ordinal(p); {
		case n < first || n >= end:
			c.add(p, false)
		case n < first+partition:
			kept = append(kept, p)
		default:
			c.add(p, c.isNew(p))
		}
	}
	c.complete = c.filled()
	c.reported = AtRest(w)

	surplus := false
	for _, p := range c.old {
		surplus = surplus || ordinal(p) < first || ordinal(p) >= end
	}
	// Under OrderedReady, the controller creates no further pod while an earlier one is not ready.
	blocked := !w.Spec.Parallel && len(c.leaving) == 0 && slices.ContainsFunc(c.old, func(p *Pod) bool { return !p.ready })
	switch {
	case c.counts.Wanted == 0 && w.Spec.Replicas > 0:
		c.hold = &hold{reason: v1.ReasonPartitioned, message: fmt.Sprintf("partition %d covers none of its %s", w.Spec.Partition, plural(w.Spec.Replicas, "pod"))}
		c.complete, c.reported = false, false
	case c.awaitsDeletion(blocked) && !surplus:
		c.hold = onDeleteHold(c.counts.Old)
	default:
		c.findBlocker(append(kept, c.old...))
	}
	if len(c.Pods) < int(w.Spec.Replicas) {
		c.findCreateFailure()
	}
	c.findDeleteFailure()
}

func (statefulSet) statusLags(c *podSummary) bool {
	status, pods := c.Workload.Status, int32(len(c.Pods))
	return (pods >= c.Workload.Spec.Replicas && c.availablePods() == pods) || status.Current != pods+int32(len(c.finished)) || status.Available < c.availablePods()
}

// effectivePartition returns how many pods may stay on another template.
// It is zero if no other template is in use, as on creation, since every pod then has to run the new one.
func (c *podSummary) effectivePartition() int32 {
	w := c.Workload
	if w.Spec.Partition == 0 || w.Spec.Strategy == onDelete {
		return 0
	}
	isNew := c.runsUpdateRevision()
	mixed := w.Status.CurrentRevision != w.Status.UpdateRevision
	anyOld := false
	for _, p := range c.Pods {
		anyOld = anyOld || (!isNew(p) && !p.terminating())
	}
	if !anyOld && (!mixed || w.Spec.Partition >= w.Spec.Replicas && len(c.Pods) > 0) {
		return 0
	}
	return min(w.Spec.Partition, w.Spec.Replicas)
}

func (c *podSummary) runsUpdateRevision() func(*Pod) bool {
	if w := c.Workload; w.Observed() {
		return func(p *Pod) bool { return p.hash == w.Status.UpdateRevision }
	}
	matching := c.matching()
	return func(p *Pod) bool { return hasHash(matching, p) }
}

// ReasonOldPodNotReady is the problem reason for an unready old pod that blocks the update until someone deletes it.
const ReasonOldPodNotReady = "OldPodNotReady"

// findBlocker names an old pod that is not ready: the controller waits for it, and never replaces it.
func (c *podSummary) findBlocker(old []*Pod) {
	w := c.Workload
	if w.Spec.Strategy == recreate || !w.Observed() || c.complete || c.counts.Available < c.counts.Updated || len(c.leaving) > 0 {
		return
	}
	for _, p := range old {
		if p.ready || p.terminating() || c.ofLaterWrite(p) {
			continue
		}
		problem := p.problem(v1.ProblemOldPod, ReasonOldPodNotReady, "", fmt.Sprintf("the old pod %s is not ready and blocks the update; delete that pod", p.name))
		if !w.Spec.Parallel {
			c.report(problem)
		} else if c.counts.Old > 0 {
			// A Parallel StatefulSet normally moves on at once.
			// It waits only under the feature gate MaxUnavailableStatefulSet, which 1.35.0 to 1.35.3 turn on.
			problem.Message = fmt.Sprintf("the old pod %s is not ready, and the controller is replacing no pod; delete that pod", p.name)
			c.reportWaiting(problem, c.rollout.Clock.IdleSince)
		}
	}
}

// ofLaterWrite reports whether a pod was created for a write that the watch has yet to deliver.
func (c *podSummary) ofLaterWrite(p *Pod) bool {
	w := c.Workload
	// A pod past the last ordinal that the status has not counted was created by a scale up.
	if ordinal(p) >= w.Spec.FirstOrdinal+w.Spec.Replicas && w.Status.Current <= w.Spec.Replicas {
		return true
	}
	numbers := map[string]int64{}
	for _, revision := range c.Revisions {
		numbers[revision.Hash] = revision.Number
	}
	own, its := numbers[w.Status.UpdateRevision], numbers[p.hash]
	if own == 0 || its == 0 {
		// The watch of revisions may be behind too, but not for long.
		return p.hash != w.Status.CurrentRevision && c.now.Sub(p.created) < time.Minute
	}
	return its > own
}

func ordinal(p *Pod) int32 {
	n, err := strconv.ParseInt(p.name[strings.LastIndex(p.name, "-")+1:], 10, 32)
	if err != nil {
		return -1
	}
	return int32(n)
}
