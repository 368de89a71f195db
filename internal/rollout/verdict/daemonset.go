package verdict

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// countDaemonSet takes only the number of nodes from the status, and the rest from the pods.
func (c *census) countDaemonSet() {
	w := c.Workload
	matching := c.matching()
	served := map[string]bool{}
	var others []*Pod
	// These are the controller's own two tests. An adopted orphan's generation is another DaemonSet's.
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
		}
	}
	c.counts.Wanted = max(w.Status.Wanted, c.counts.Updated+int32(len(stranded)))
	c.reported = AtRest(w) && len(stranded) == 0
	// A pod on a node that no longer wants one could stand in for a node that lacks its own.
	c.complete = c.filled() && (w.Status.Misscheduled == 0 || w.Status.Available >= w.Status.Wanted)
	// With no pod to show it, only a revision shows that the status is not a deleted namesake's.
	if c.counts.Wanted == 0 && len(c.Revisions) == 0 {
		c.complete = false
	}

	switch {
	case c.counts.Wanted == 0 && !c.rollout.ZeroOK:
		c.hold = &hold{v1.ReasonNoNodes, "no node matches its node selector, affinity and tolerations"}
	case c.awaitsDeletion():
		c.hold = onDeleteHold(c.counts.Old)
	}
	if c.counts.Updated+c.counts.Old < w.Status.Wanted || w.Spec.Surges && c.counts.Available == c.counts.Updated && c.counts.Old > 0 {
		c.findCreateFailure()
	}
	c.findDeleteFailure()
}

// daemonSetStatusLags reports whether the controller has yet to notice that a pod has gone, or to replace an old one.
func (c *census) daemonSetStatusLags() bool {
	pods := c.counts.Updated + c.counts.Old
	return pods-c.Workload.Status.Misscheduled >= c.counts.Wanted || c.Workload.Status.Current > pods
}

func (c *census) placesOn(node string, labels map[string]string) bool {
	spec := c.Workload.Spec
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeSelector: spec.NodeSelector, Affinity: &corev1.Affinity{NodeAffinity: spec.NodeAffinity}}}
	matches, err := nodeaffinity.GetRequiredNodeAffinity(pod).Match(&corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node, Labels: labels}})
	return matches && err == nil
}
