package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"
	"unique"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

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
	graceEnds          time.Time // zero unless terminating
	finished           bool      // evicted or completed
	settingUp          bool      // no container has been created yet
	ready              bool
	readySince         time.Time
	unreadySince       time.Time
	wasReady           bool // and is not now
	problems           []v1.Problem
	probed             []probed
	lastCrash          *v1.Problem
	images             []unique.Handle[Started]
}

// probed is a container that runs and has yet to pass a probe.
type probed struct {
	container string
	probe     string
	// overdue is when it has had time to fail twice.
	overdue time.Time
	// private is true if the probe's output is a command's, which may hold anything.
	private bool
}

// Finished reports whether none of the pod's containers will run again.
func (p *Pod) Finished() bool { return p.finished }

// Shows reports whether the pod has a problem, as far as the pod alone tells.
func (p *Pod) Shows(problem v1.Problem) bool {
	probe := func(probed probed) bool {
		return problem.Type == v1.ProblemProbe && probed.container == problem.Container
	}
	return !p.ready && !p.terminating() && (slices.ContainsFunc(p.problems, problem.Same) || slices.ContainsFunc(p.probed, probe) ||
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
		settingUp:          pod.Status.Phase == corev1.PodPending,
	}
	if owner := metav1.GetControllerOf(pod); owner != nil {
		p.Owner = owner.UID
	}
	if pod.DeletionTimestamp != nil {
		p.graceEnds = pod.DeletionTimestamp.Time
	}
	for _, condition := range pod.Status.Conditions {
		switch {
		case condition.Type == corev1.PodReady && condition.Status == corev1.ConditionTrue:
			p.ready, p.readySince = true, condition.LastTransitionTime.Time
		case condition.Type == corev1.PodReady:
			p.unreadySince = condition.LastTransitionTime.Time
			// The kubelet first sets the condition when it starts the pod.
			p.wasReady = p.unreadySince.Sub(cmp.Or(pod.Status.StartTime, &pod.CreationTimestamp).Time) > time.Second
		case condition.Type == corev1.PodScheduled && condition.Status == corev1.ConditionFalse:
			p.problems = append(p.problems, p.problem(v1.ProblemUnschedulable, condition.Reason, "",
				cmp.Or(condition.Message, "the pod cannot be scheduled")))
		}
	}
	containers := slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers)
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == status.Name })
		if i >= 0 {
			runsOnce := i < len(pod.Spec.InitContainers) && containers[i].RestartPolicy == nil
			p.readContainer(&containers[i], &status, runsOnce)
			p.readImage(containers[i].Image, &status)
		}
	}
	p.readDebuggers(pod)
	return p
}

func (p *Pod) readContainer(container *corev1.Container, status *corev1.ContainerStatus, runsOnce bool) {
	waiting := status.State.Waiting
	if waiting == nil || (waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing") {
		p.settingUp = false
	}

	var crash *v1.Problem
	if exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated); exit != nil && (!runsOnce || exit.ExitCode != 0) {
		// The termination message is the program's own output, so it is left out.
		problem := p.problem(v1.ProblemCrash, cmp.Or(exit.Reason, "Error"), status.Name,
			fmt.Sprintf("container %s exited with code %d", status.Name, exit.ExitCode))
		problem.Since = metav1.NewMicroTime(exit.FinishedAt.Time)
		crash = &problem
		if p.lastCrash == nil || p.lastCrash.Since.Before(&crash.Since) {
			p.lastCrash = crash
		}
	}
	if status.Ready {
		return
	}

	if waiting != nil {
		if kind, known := waitingProblems[waiting.Reason]; known {
			message := cmp.Or(waiting.Message, fmt.Sprintf("container %s cannot start", status.Name))
			p.problems = append(p.problems, p.problem(kind, waiting.Reason, status.Name, message))
			return
		}
	}
	switch {
	case crash != nil:
		p.problems = append(p.problems, *crash)
	case waiting != nil && slices.Contains(startFailures, waiting.Reason):
		// The runtime's message quotes the command line.
		p.problems = append(p.problems, p.problem(v1.ProblemCrash, waiting.Reason, status.Name,
			fmt.Sprintf("container %s cannot start", status.Name)))
	case status.State.Running != nil:
		p.readProbe(container, status)
	}
}

var (
	waitingProblems = map[string]v1.ProblemType{
		"ErrImagePull":               v1.ProblemImagePull,
		"ImagePullBackOff":           v1.ProblemImagePull,
		"ErrImageNeverPull":          v1.ProblemImagePull,
		"ImageInspectError":          v1.ProblemImagePull,
		"RegistryUnavailable":        v1.ProblemImagePull,
		"SignatureValidationFailed":  v1.ProblemImagePull,
		v1.ReasonInvalidImageName:    v1.ProblemInvalidImage,
		"CreateContainerConfigError": v1.ProblemConfig,
		"CreateContainerError":       v1.ProblemConfig,
	}
	startFailures = []string{"CrashLoopBackOff", "RunContainerError", "PostStartHookError", "PreStartHookError"}
)

func (p *Pod) readProbe(container *corev1.Container, status *corev1.ContainerStatus) {
	name, probe := "readiness", container.ReadinessProbe
	if container.StartupProbe != nil && (status.Started == nil || !*status.Started) {
		name, probe = "startup", container.StartupProbe
	}
	if probe == nil {
		return
	}
	allowed := probe.InitialDelaySeconds + (1+max(probe.SuccessThreshold, 1))*probe.PeriodSeconds + 1
	p.probed = append(p.probed, probed{
		container: container.Name,
		probe:     name,
		overdue:   status.State.Running.StartedAt.Add(time.Duration(allowed) * time.Second),
		private: slices.ContainsFunc([]*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe},
			func(probe *corev1.Probe) bool { return probe != nil && probe.Exec != nil }),
	})
}

func (p *Pod) problem(kind v1.ProblemType, reason, container, message string) v1.Problem {
	return v1.Problem{Type: kind, Reason: Shorten(reason), Message: Shorten(message), Container: container, Pod: p.name, Node: p.node}
}
