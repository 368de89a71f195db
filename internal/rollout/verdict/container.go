package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// A container with no readiness probe is ready for a moment at each restart. So one
// that has crashed counts only once it has stayed up longer than it last did, within these bounds.
const (
	minStableAfter = 10 * time.Second
	maxStableAfter = time.Minute
	// exitDelay is how long an exit may take to show in the pod's status, whose times are whole seconds.
	exitDelay = 3 * time.Second
)

const (
	crashLoopBackOff = "CrashLoopBackOff"
	// restartingAll is the reason of every container in a pod whose restart rule has restarted them all.
	restartingAll = "RestartingAllContainers"
)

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
	startFailures = []string{crashLoopBackOff, restartingAll, "RunContainerError", "PostStartHookError", "PreStartHookError"}
	// creatingReasons are the waiting reasons of a container that is starting normally.
	creatingReasons = []string{"ContainerCreating", "PodInitializing", ""}
)

// crash is the last exit of a container that should not have exited.
type crash struct {
	v1.Problem
	// stableAt is when the container will have stayed up for long enough. It is zero while the container is down.
	stableAt time.Time
	// looping is false for what may be a single crash.
	looping bool
	sidecar bool
}

// probed is a container that runs and has yet to pass a probe.
type probed struct {
	container string
	probe     string
	// overdue is when the probe has had time to fail twice.
	overdue time.Time
	// private is true if the container has an exec probe. Its output may hold secrets, so it is not recorded.
	private bool
}

// containerRole says what is expected of a container.
type containerRole int

const (
	// server is never to exit, and task, in a Job's pod, is to exit with 0.
	server containerRole = iota
	task
	initContainer
	sidecar
)

// roleOf takes a container's place among the pod's init containers and then its others.
func roleOf(pod *corev1.Pod, place int, container *corev1.Container) containerRole {
	switch isInit := place < len(pod.Spec.InitContainers); {
	case isInit && ptr.Deref(container.RestartPolicy, "") == corev1.ContainerRestartPolicyAlways:
		return sidecar
	case isInit:
		return initContainer
	case pod.Spec.RestartPolicy == corev1.RestartPolicyNever || pod.Spec.RestartPolicy == corev1.RestartPolicyOnFailure:
		return task
	}
	return server
}

func (p *Pod) readContainer(container *corev1.Container, status *corev1.ContainerStatus, role containerRole) {
	p.running = p.running || (status.State.Running != nil && role != sidecar)
	p.started = p.started || (role == task && (status.State.Running != nil || cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated) != nil))
	waiting := status.State.Waiting
	creating := waiting != nil && slices.Contains(creatingReasons, waiting.Reason)
	p.settingUp = p.settingUp && creating
	crashed := p.readCrash(status, role)

	switch {
	case status.Ready:
	case waiting != nil && !creating && !slices.Contains(startFailures, waiting.Reason):
		kind := cmp.Or(waitingProblems[waiting.Reason], v1.ProblemConfig)
		message := cmp.Or(waiting.Message, fmt.Sprintf("container %s cannot start", status.Name))
		p.problems = append(p.problems, p.problem(kind, waiting.Reason, status.Name, message))
	case crashed && status.State.Running == nil:
	case creating:
		p.awaits(v1.ProblemStarting, "ContainerCreating", status.Name,
			fmt.Sprintf("container %s is being created, which includes pulling %s", status.Name, container.Image))
	case waiting != nil:
		// The runtime's message is left out, since it quotes the command line.
		p.problems = append(p.problems, p.problem(v1.ProblemCrash, waiting.Reason, status.Name, fmt.Sprintf("container %s cannot start", status.Name)))
	case status.State.Running != nil && role == initContainer:
		p.awaits(v1.ProblemInitContainer, "PodInitializing", status.Name, fmt.Sprintf("init container %s has not finished", status.Name))
	case status.State.Running != nil:
		p.readProbe(container, status)
	}
}

// readCrash records a container's last exit, and reports whether it was a crash.
// An init container or a task that has since completed does not count.
func (p *Pod) readCrash(status *corev1.ContainerStatus, role containerRole) bool {
	exit := cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated)
	if exit == nil || ((role == initContainer || role == task) && exit.ExitCode == 0) {
		return false
	}
	// The termination message is the program's own output, so it is left out.
	c := crash{sidecar: role == sidecar, Problem: p.problem(v1.ProblemCrash, cmp.Or(exit.Reason, "Error"), status.Name,
		fmt.Sprintf("container %s exited with code %d", status.Name, exit.ExitCode))}
	if exit.Reason == restartingAll {
		c.Message = fmt.Sprintf("container %s was restarted with all others, by a restart rule that one's exit code matched", status.Name)
	}
	// The kubelet sets no finish time on an exit that it synthesised itself.
	if c.Since = metav1.NewMicroTime(exit.FinishedAt.Time); c.Since.IsZero() && status.State.Running != nil {
		c.Since.Time = status.State.Running.StartedAt.Time
	} else if c.Since.IsZero() {
		c.Since.Time = p.unreadySince
	}

	var lastRun time.Duration
	// A container that never started has no start time, or that of the epoch.
	if exit.StartedAt.Unix() > 0 {
		lastRun = exit.FinishedAt.Sub(exit.StartedAt.Time)
	}
	exits := status.RestartCount + 1
	if running := status.State.Running; running != nil {
		exits--
		c.stableAt = running.StartedAt.Add(time.Second + min(max(lastRun+exitDelay, minStableAfter), maxStableAfter))
	}
	c.looping = (exits > 1 && lastRun < maxStableAfter) || (status.State.Waiting != nil && status.State.Waiting.Reason == crashLoopBackOff)

	if p.lastCrash == nil || p.lastCrash.Since.Before(&c.Since) {
		p.lastCrash = &c.Problem
	}
	p.crashes = append(p.crashes, c)
	return true
}

func (p *Pod) readProbe(container *corev1.Container, status *corev1.ContainerStatus) {
	name, probe := "readiness", container.ReadinessProbe
	if container.StartupProbe != nil && (status.Started == nil || !*status.Started) {
		name, probe = "startup", container.StartupProbe
	}
	if probe == nil {
		return
	}
	p.awaits(v1.ProblemStarting, "ContainersNotReady", container.Name, fmt.Sprintf("container %s has yet to pass its %s probe", container.Name, name))
	allowed := probe.InitialDelaySeconds + (1+max(probe.SuccessThreshold, 1))*probe.PeriodSeconds + 1
	p.probed = append(p.probed, probed{
		container: container.Name,
		probe:     name,
		overdue:   status.State.Running.StartedAt.Add(time.Duration(allowed) * time.Second),
		private: slices.ContainsFunc([]*corev1.Probe{container.StartupProbe, container.ReadinessProbe, container.LivenessProbe},
			func(probe *corev1.Probe) bool { return probe != nil && probe.Exec != nil }),
	})
}
