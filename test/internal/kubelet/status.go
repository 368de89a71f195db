package kubelet

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// crashBackOff is a second or two, since a status holds whole seconds.
const crashBackOff = 2 * time.Second

// advance updates a pod's status, and reports whether the pod is ready.
func (k kubelet) advance(pod *corev1.Pod) bool {
	status := &pod.Status
	if pod.Spec.RestartPolicy == corev1.RestartPolicyNever && pod.Annotations[Dead] != "" {
		status.Phase = corev1.PodFailed
		return false
	}
	if status.ContainerStatuses == nil {
		status.ContainerStatuses = make([]corev1.ContainerStatus, len(pod.Spec.Containers))
	}
	ready := corev1.ConditionTrue
	for i, container := range pod.Spec.Containers {
		s := &status.ContainerStatuses[i]
		s.Name, s.Image = container.Name, container.Image
		k.advanceContainer(pod, container, s)
		if s.State.Running != nil || s.RestartCount > 0 {
			status.Phase = corev1.PodRunning
		}
		if ended := s.State.Terminated; ended != nil {
			status.Phase = map[bool]corev1.PodPhase{true: corev1.PodSucceeded, false: corev1.PodFailed}[ended.ExitCode == 0]
		}
		if !s.Ready {
			ready = corev1.ConditionFalse
		}
	}
	i := slices.IndexFunc(status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	if condition := (corev1.PodCondition{Type: corev1.PodReady, Status: ready, LastTransitionTime: metav1.Now()}); i < 0 {
		status.Conditions = append(status.Conditions, condition)
	} else if status.Conditions[i].Status != ready {
		status.Conditions[i] = condition
	}
	return ready == corev1.ConditionTrue
}

func (k kubelet) advanceContainer(pod *corev1.Pod, container corev1.Container, s *corev1.ContainerStatus) {
	s.Ready = false
	if waiting := k.obstacle(pod.Namespace, container); waiting != nil && s.State.Running == nil {
		s.State = corev1.ContainerState{Waiting: waiting}
		return
	}
	if s.ImageID == "" {
		s.ImageID = fmt.Sprintf("%s@sha256:%x", container.Image, sha256.Sum256([]byte(container.Image+pod.Annotations[Build])))
	}
	if last := s.LastTerminationState.Terminated; last != nil && s.State.Running == nil && time.Since(last.FinishedAt.Time) < crashBackOff {
		return
	}
	if crashes, _ := strconv.Atoi(pod.Annotations[Crashes]); int(s.RestartCount) < crashes || pod.Annotations[Dead] != "" {
		s.RestartCount++
		s.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: metav1.Now()}
		s.State = corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}
		return
	}
	if code, err := strconv.Atoi(pod.Annotations[Exit]); err == nil && s.State.Running != nil {
		ended := &corev1.ContainerStateTerminated{ExitCode: int32(code), Reason: "Error", StartedAt: s.State.Running.StartedAt, FinishedAt: metav1.Now()}
		if s.State = (corev1.ContainerState{Terminated: ended}); code == 0 {
			ended.Reason = "Completed"
		}
		return
	}
	if s.State.Running == nil {
		s.State = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	}
	probe := container.ReadinessProbe
	s.Ready = probe == nil || ((probe.Exec == nil || probe.Exec.Command[0] != "false") &&
		time.Since(s.State.Running.StartedAt.Time) >= time.Duration(probe.InitialDelaySeconds)*time.Second)
}

func (k kubelet) obstacle(namespace string, container corev1.Container) *corev1.ContainerStateWaiting {
	if _, err := reference.ParseNormalizedNamed(container.Image); err != nil {
		return &corev1.ContainerStateWaiting{Reason: "InvalidImageName", Message: fmt.Sprintf("couldn't parse image name %q: %v", container.Image, err)}
	}
	if strings.Contains(container.Image, "broken") {
		return &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: fmt.Sprintf("failed to pull image %q: not found", container.Image)}
	}
	for _, from := range container.EnvFrom {
		if from.ConfigMapRef == nil {
			continue
		}
		if _, err := k.configMaps.ConfigMaps(namespace).Get(from.ConfigMapRef.Name); err != nil {
			return &corev1.ContainerStateWaiting{Reason: "CreateContainerConfigError", Message: err.Error()}
		}
	}
	return nil
}
