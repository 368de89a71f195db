package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const templateGenerationLabel = "pod-template-generation"

// Pod is what the rules need of a pod. It holds nothing of the pod's spec but names and images.
type Pod struct {
	UID   types.UID
	Owner types.UID

	name               string
	hash               string
	templateGeneration string
	node               string
	created            time.Time
	deleted, graceEnds time.Time // zero unless terminating
	finalizers         []string  // of a terminating pod
	finished           bool      // refused, evicted or completed
	succeeded          bool      // completed, with every container's exit code 0
	started            bool      // a Job's container has run, not counting init containers
	running            bool      // a container other than a sidecar runs now
	admitted           bool      // the kubelet has taken it on
	settingUp          bool      // no container has been created yet
	ready              bool
	readySince         time.Time
	unreadySince       time.Time
	lostNode           bool // its containers are ready, and the node controller has marked it unready
	wasReady           bool // was ready earlier, and no longer is
	problems           []v1.Problem
	// next is what the pod waits for, if it has no problem and is not ready.
	next      *v1.Problem
	probed    []probed
	crashes   []crash
	lastCrash *v1.Problem
	images    []unique.Handle[Started]
	// asked are the images in its spec. They are kept only for the pod of a custom kind.
	asked []unique.Handle[string]
}

// Name is the pod's name.
func (p *Pod) Name() string { return p.name }

// Node is the name of the pod's node, or empty.
func (p *Pod) Node() string { return p.node }

// Serves reports whether the pod is ready, and not terminating.
func (p *Pod) Serves() bool { return p.ready && !p.terminating() }

// NodeIsDown is what the pod alone tells of its node. known is false if it tells nothing.
func (p *Pod) NodeIsDown() (down, known bool) {
	return p.lostNode, p.node != "" && (p.lostNode || (p.admitted && !p.terminating() && !p.finished))
}

// Finished reports whether none of the pod's containers will run again.
func (p *Pod) Finished() bool { return p.finished }

// Problems returns what the pod alone tells is wrong with it, if it is one that is meant to run to its end.
func (p *Pod) Problems() (problems []v1.Problem) {
	for _, crash := range p.crashes {
		if !crash.sidecar {
			problems = append(problems, crash.Problem)
		}
	}
	if p.succeeded {
		return nil
	} else if p.finished && len(problems) > 0 {
		return problems
	}
	return append(problems, p.problems...)
}

// Shows reports whether the pod has a problem, as far as the pod alone tells.
func (p *Pod) Shows(problem v1.Problem) bool {
	probe := func(probed probed) bool {
		return problem.Type == v1.ProblemProbe && probed.container == problem.Container
	}
	crashed := func(c crash) bool { return c.Same(problem) }
	return !p.ready && !p.terminating() && (slices.ContainsFunc(p.problems, problem.Same) || slices.ContainsFunc(p.crashes, crashed) || slices.ContainsFunc(p.probed, probe) ||
		(p.next != nil && p.next.Same(problem)) ||
		(problem.Type == v1.ProblemPodSetup && p.settingUp) || (problem.Type == v1.ProblemNode && problem.Node == p.node))
}

func (p *Pod) terminating() bool { return !p.graceEnds.IsZero() }

// ReducePod keeps what the rules need of a pod.
func ReducePod(pod *corev1.Pod) *Pod {
	p := &Pod{
		UID:                pod.UID,
		name:               pod.Name,
		hash:               pod.Labels[appsv1.ControllerRevisionHashLabelKey],
		templateGeneration: pod.Labels[templateGenerationLabel],
		node:               pod.Spec.NodeName,
		created:            pod.CreationTimestamp.Time,
		finished:           pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded,
		succeeded:          pod.Status.Phase == corev1.PodSucceeded,
		admitted:           len(pod.Status.ContainerStatuses) > 0,
		settingUp:          pod.Status.Phase == corev1.PodPending,
	}
	containers := pointersTo(pod.Spec.InitContainers, pod.Spec.Containers)
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		if p.Owner = owner.UID; !BuiltinKinds.HasGroupOf(owner.APIVersion) {
			for _, container := range containers {
				p.asked = append(p.asked, unique.Make(Shorten(container.Image)))
			}
		}
	}
	if pod.DeletionTimestamp != nil {
		p.graceEnds, p.finalizers = pod.DeletionTimestamp.Time, pod.Finalizers
		p.deleted = p.graceEnds.Add(-time.Duration(ptr.Deref(pod.DeletionGracePeriodSeconds, 0)) * time.Second)
	}
	p.readConditions(pod)
	p.lostNode = podCondition(pod, corev1.PodReady).Status == corev1.ConditionFalse &&
		podCondition(pod, corev1.ContainersReady).Status == corev1.ConditionTrue && len(pod.Spec.ReadinessGates) == 0
	for _, status := range pointersTo(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		i := slices.IndexFunc(containers, func(c *corev1.Container) bool { return c.Name == status.Name })
		if i >= 0 {
			p.readContainer(containers[i], status, roleOf(pod, i, containers[i]))
			p.readImage(containers[i].Image, status)
		}
	}
	p.readDebuggers(pod)
	if p.finished {
		p.readEnd(pod)
	} else if !p.ready && p.next == nil {
		p.readNextStep(pod)
	}
	return p
}

// pointersTo joins two lists without copying their items, which are large.
func pointersTo[T any](first, second []T) []*T {
	all := make([]*T, 0, len(first)+len(second))
	for _, list := range [][]T{first, second} {
		for i := range list {
			all = append(all, &list[i])
		}
	}
	return all
}

func (p *Pod) readConditions(pod *corev1.Pod) {
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue:
			p.ready, p.readySince = true, condition.LastTransitionTime.Time
		case condition.Type == corev1.PodReady:
			p.unreadySince = condition.LastTransitionTime.Time
			// The kubelet first sets Ready to false when it starts the pod. A later transition means that the pod had been ready.
			p.wasReady = p.unreadySince.Sub(cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time) > time.Second
		case condition.Type == corev1.PodReadyToStartContainers && condition.Status == corev1.ConditionTrue:
			p.settingUp = false
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse && len(pod.Spec.SchedulingGates) == 0:
			problem := p.problem(v1.ProblemUnschedulable, condition.Reason, "", cmp.Or(condition.Message, "the pod cannot be scheduled"))
			// The reason SchedulingGated stays after the last gate is removed, until the scheduler has looked at the pod.
			if condition.Reason != corev1.PodReasonSchedulingGated {
				p.problems = append(p.problems, problem)
			}
		}
	}
}

// readEnd keeps why a pod ended, unless it was only deleted.
func (p *Pod) readEnd(pod *corev1.Pod) {
	if p.problems = nil; pod.Status.Reason == "" && p.terminating() {
		return
	}
	message := cmp.Or(pod.Status.Message, "the pod has ended in phase "+string(pod.Status.Phase))
	p.problems = []v1.Problem{p.problem(v1.ProblemPodFailed, cmp.Or(pod.Status.Reason, "Pod"+string(pod.Status.Phase)), "", message)}
}

// readNextStep records what an unready pod waits for, when no container explains it.
func (p *Pod) readNextStep(pod *corev1.Pod) {
	spec := &pod.Spec
	claims := len(spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	switch gates := unsetReadinessGates(pod); {
	case len(spec.SchedulingGates) > 0:
		var names []string
		for _, gate := range spec.SchedulingGates {
			names = append(names, gate.Name)
		}
		p.awaits(v1.ProblemStarting, corev1.PodReasonSchedulingGated, "", "nothing has removed the scheduling gate "+strings.Join(names, ", "))
	case p.node == "" && spec.SchedulingGroup != nil:
		p.awaits(v1.ProblemStarting, "NotScheduled", "", "the pod has yet to be scheduled with the rest of its group "+ptr.Deref(spec.SchedulingGroup.PodGroupName, ""))
	case p.node == "" && claims:
		p.awaits(v1.ProblemStarting, "NotScheduled", "", "the pod has yet to be scheduled, which includes binding its volume and resource claims")
	case p.node == "" && spec.SchedulerName == corev1.DefaultSchedulerName:
		p.awaits(v1.ProblemController, "NotScheduled", "", "the scheduler has not acted on the new pods")
	case p.node == "":
		p.awaits(v1.ProblemStarting, "NotScheduled", "", fmt.Sprintf("the scheduler %s has not acted on the pod; check that it runs", spec.SchedulerName))
	case !p.admitted:
		p.awaits(v1.ProblemStarting, "NotStarted", "", fmt.Sprintf("the kubelet on node %s has yet to start the pod", p.node))
	case len(gates) > 0:
		p.awaits(v1.ProblemReadinessGate, "ReadinessGatesNotReady", "", "nothing has set the readiness gate "+strings.Join(gates, ", "))
	default:
		ready := podCondition(pod, corev1.PodReady)
		p.awaits(v1.ProblemStarting, cmp.Or(ready.Reason, "NotReady"), "", strings.TrimSuffix("the pod is not ready: "+ready.Message, ": "))
	}
}

// unsetReadinessGates lists the readiness gates that are not true, each with its condition's message or reason.
func unsetReadinessGates(pod *corev1.Pod) (gates []string) {
	for _, gate := range pod.Spec.ReadinessGates {
		condition := podCondition(pod, gate.ConditionType)
		if said := cmp.Or(condition.Message, condition.Reason); said != "" && condition.Status != corev1.ConditionTrue {
			gates = append(gates, fmt.Sprintf("%s (%s)", gate.ConditionType, said))
		} else if condition.Status != corev1.ConditionTrue {
			gates = append(gates, string(gate.ConditionType))
		}
	}
	return gates
}

func podCondition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	if i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind }); i >= 0 {
		return pod.Status.Conditions[i]
	}
	return corev1.PodCondition{}
}

// awaits records what the pod waits for. Only the first call counts, since containers start in order.
func (p *Pod) awaits(kind v1.ProblemType, reason, container, message string) {
	if p.next == nil {
		p.next = new(p.problem(kind, reason, container, message))
		p.next.Waiting = true
	}
}

func (p *Pod) problem(kind v1.ProblemType, reason, container, message string) v1.Problem {
	return v1.Problem{Type: kind, Reason: Shorten(reason), Message: Shorten(message), Container: container, Pod: p.name, Node: p.node}
}
