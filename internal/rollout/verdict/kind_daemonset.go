package verdict

import (
	"fmt"
	"hash/crc32"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

type daemonSet struct{ ownsPodsDirectly }

func (daemonSet) String() string    { return "DaemonSet" }
func (daemonSet) ShortName() string { return "ds" }
func (daemonSet) HasReplicas() bool { return false }

func (daemonSet) Resource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("daemonsets")
}

func (daemonSet) Read(w *workload.Workload, object *workload.Object) (err error) {
	var spec struct {
		workload.CommonSpec
		UpdateStrategy appsv1.DaemonSetUpdateStrategy `json:"updateStrategy"`
	}
	var status appsv1.DaemonSetStatus
	w.Spec, err = object.Unmarshal(&spec, &status)
	pod := spec.Template.Spec
	w.Spec.Strategy, w.Spec.NodeSelector, w.Spec.NodeAffinity = string(spec.UpdateStrategy.Type), pod.NodeSelector, pod.Affinity.NodeAffinity
	if rolling := spec.UpdateStrategy.RollingUpdate; rolling != nil {
		surge, _ := intstr.GetScaledValueFromIntOrPercent(rolling.MaxSurge, 100, true) // an unset maxSurge gives zero
		w.Spec.Surges = surge > 0
	}
	w.Revision = object.Metadata.Annotations[appsv1.DeprecatedTemplateGeneration]
	w.Status = workload.Status{
		ObservedGeneration: status.ObservedGeneration, Wanted: status.DesiredNumberScheduled, Misscheduled: status.NumberMisscheduled,
		Current: status.CurrentNumberScheduled, Updated: status.UpdatedNumberScheduled, Available: status.NumberAvailable,
	}
	return err
}

func (daemonSet) standingAtRest(workload.Status) stamp.Standing { return stamp.AtRest }

func (daemonSet) readRevision(revision *Revision, object *workload.Object) error {
	revision.Hash = object.Metadata.Labels[appsv1.ControllerRevisionHashLabelKey]
	var data map[string]any
	if err := kjson.Unmarshal(object.Data, &data); err != nil {
		return err
	}
	field := func(name string) any {
		value, _, _ := unstructured.NestedFieldNoCopy(data, "spec", "template", "spec", name)
		return value
	}
	revision.placement = crc32.ChecksumIEEE(fmt.Append(nil, field("nodeSelector"), field("affinity"), field("tolerations")))
	return kjson.Unmarshal(object.Revision, &revision.Number)
}

func (daemonSet) isCurrent(c *podSummary, revision *Revision) bool {
	w := c.Workload
	return slices.ContainsFunc(c.Pods, func(p *Pod) bool {
		return p.hash == revision.Hash && p.templateGeneration == w.Revision && !p.created.Before(w.Created)
	})
}

func (daemonSet) statusShowsOldPods(status workload.Status) bool {
	return status.Updated < status.Current
}

// countPods takes only the number of nodes from the status, and the rest from the pods.
func (daemonSet) countPods(c *podSummary) {
	w := c.Workload
	matching := c.matching()
	served := map[string]bool{}
	var others []*Pod
	// The DaemonSet controller uses the same two tests.
	// A pod that is older than the DaemonSet is an adopted orphan, whose generation label came from another DaemonSet.
	c.isNew = func(p *Pod) bool {
		return hasHash(matching, p) || (p.templateGeneration == w.Revision && !p.created.Before(w.Created))
	}
	for _, p := range c.Pods {
		isNew := c.isNew(p)
		if isNew && !p.terminating() && p.node != "" {
			if served[p.node] {
				continue // the controller is about to remove this second pod
			}
			served[p.node] = true
		} else if !isNew {
			others = append(others, p)
		}
		c.add(p, isNew)
	}

	// A node that stops answering drops out of the desired number, with the old pod still on it.
	stranded := map[string]bool{}
	for _, p := range others {
		if labels, down := c.DownNodes[p.node]; down && !served[p.node] && c.placesOn(p.node, labels) {
			stranded[p.node] = true
			c.report(nodeProblem(p))
		} else if !down && c.NodesUnwatched && !served[p.node] && p.terminating() && p.node != "" {
			stranded[p.node] = true // only the pod's end shows that its node is up, and no longer wanted
		}
	}
	c.counts.Wanted = max(w.Status.Wanted, c.counts.Updated+int32(len(stranded)))
	c.reported = AtRest(w) && len(stranded) == 0
	// A misscheduled pod could make up the count for a node that lacks its pod, so then the status has to agree.
	c.complete = c.filled() && (w.Status.Misscheduled == 0 || w.Status.Available >= w.Status.Wanted)
	// With no pods, only a revision proves that the status is not left from a deleted DaemonSet of the same name.
	if c.counts.Wanted == 0 && len(c.Revisions) == 0 {
		c.complete = false
	}

	switch {
	case c.counts.Wanted == 0 && !c.rollout.ZeroOK:
		c.hold = &hold{reason: v1.ReasonNoNodes, message: "no node matches its node selector, affinity and tolerations"}
	case c.awaitsDeletion(false):
		c.hold = onDeleteHold(c.counts.Old)
	}
	if c.counts.Updated+c.counts.Old < w.Status.Wanted || w.Spec.Surges && c.counts.Available == c.counts.Updated && c.counts.Old > 0 {
		c.findCreateFailure()
	}
	c.findDeleteFailure()
}

func (daemonSet) statusLags(c *podSummary) bool {
	pods := c.counts.Updated + c.counts.Old
	return pods-c.Workload.Status.Misscheduled >= c.counts.Wanted || c.Workload.Status.Current > pods
}

func (c *podSummary) placesOn(node string, labels map[string]string) bool {
	if labels == nil {
		return true // the controller would have removed a pod from a node that no longer matches
	}
	spec := c.Workload.Spec
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: &corev1.Affinity{NodeAffinity: spec.NodeAffinity}}}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: labels}})
	return matches && err == nil
}
