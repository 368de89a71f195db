package main

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// podHistory is all that one pod has ever shown. A StatefulSet's next pod of that name has its own.
type podHistory struct {
	name, image string
	// created and ready are when the account first heard of that.
	created, ready time.Time
	// These are true if it was ever so.
	couldNotPull, unschedulable, ranUnready, failed, terminated bool
}

func (l *life) notePod(pod *corev1.Pod, now time.Time) {
	h := l.podHistories[pod.UID]
	if h == nil {
		h = &podHistory{name: pod.Name, image: pod.Spec.Containers[0].Image, created: now}
		l.podHistories[pod.UID] = h
	}
	if h.ready.IsZero() && hasCondition(pod, corev1.PodReady, corev1.ConditionTrue) {
		h.ready = now
	}
	h.terminated = h.terminated || pod.DeletionTimestamp != nil
	h.failed = h.failed || pod.Status.Phase == corev1.PodFailed
	h.couldNotPull = h.couldNotPull || cannotPull(pod)
	h.unschedulable = h.unschedulable || hasCondition(pod, corev1.PodScheduled, corev1.ConditionFalse)
	h.ranUnready = h.ranUnready || (pod.Status.Phase == corev1.PodRunning && hasCondition(pod, corev1.PodReady, corev1.ConditionFalse))
}

func (l *life) hadPod(is func(*podHistory) bool) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(l.podHistories)), is)
}

func cannotPull(pod *corev1.Pod) bool {
	statuses := pod.Status.ContainerStatuses
	return len(statuses) > 0 && statuses[0].State.Waiting != nil && statuses[0].State.Waiting.Reason == "ErrImagePull"
}

func hasCondition(pod *corev1.Pod, kind corev1.PodConditionType, status corev1.ConditionStatus) bool {
	return slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind && c.Status == status })
}
