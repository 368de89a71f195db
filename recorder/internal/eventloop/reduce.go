package eventloop

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

func reduceRevision(object *unstructured.Unstructured) (owned[*verdict.Revision], error) {
	revision, err := verdict.ReduceRevision(object)
	if revision == nil {
		return owned[*verdict.Revision]{uid: object.GetUID()}, err
	}
	return owned[*verdict.Revision]{uid: revision.UID, owner: revision.Owner, value: revision}, nil
}

func reducePod(pod *corev1.Pod) owned[*verdict.Pod] {
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return owned[*verdict.Pod]{uid: pod.UID}
	}
	reduced := verdict.ReducePod(pod)
	return owned[*verdict.Pod]{uid: pod.UID, owner: reduced.Owner, value: reduced}
}

func reduceEvent(event *corev1.Event) owned[*verdict.Warning] {
	warning := verdict.ReduceEvent(event)
	if warning == nil {
		return owned[*verdict.Warning]{uid: event.UID}
	}
	return owned[*verdict.Warning]{uid: event.UID, owner: warning.Object, value: warning}
}

type node struct {
	name   string
	labels map[string]string
	down   bool
}

func reduceNode(object *corev1.Node) node {
	ready := slices.ContainsFunc(object.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
	return node{name: object.Name, labels: object.Labels, down: !ready}
}
