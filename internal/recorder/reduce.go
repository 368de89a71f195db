package recorder

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/verdict"
	"github.com/rollstamp/rollstamp/internal/workload"
)

// Whatever holds a pod template is read untyped, so that fields newer than our Go types count.

// wireRevision is the union of a ReplicaSet and a ControllerRevision.
type wireRevision struct {
	Spec wireTemplate `json:"spec"`
	Data struct {
		Spec wireTemplate `json:"spec"`
	} `json:"data"`
	Revision int64                   `json:"revision"`
	Status   appsv1.ReplicaSetStatus `json:"status"`
}

type wireTemplate struct {
	Template json.RawMessage `json:"template"`
}

func reduceRevision(object *unstructured.Unstructured) (owned[*verdict.Revision], error) {
	item := owned[*verdict.Revision]{uid: object.GetUID()}
	owner := metav1.GetControllerOf(object)
	if owner == nil || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return item, nil
	}
	raw, err := object.MarshalJSON()
	if err != nil {
		return item, err
	}
	var wire wireRevision
	if err := json.Unmarshal(raw, &wire); err != nil {
		return item, err
	}

	revision := &verdict.Revision{Name: object.GetName(), UID: object.GetUID(), Number: wire.Revision}
	template := wire.Data.Spec.Template
	switch workload.Kind(owner.Kind) {
	case workload.Deployment:
		template = wire.Spec.Template
		revision.Number, _ = strconv.ParseInt(object.GetAnnotations()[workload.RevisionAnnotation], 10, 64)
	case workload.StatefulSet:
		revision.Hash = object.GetName()
	case workload.DaemonSet:
		revision.Hash = object.GetLabels()[appsv1.ControllerRevisionHashLabelKey]
	}
	for _, condition := range wire.Status.Conditions {
		if condition.Type == appsv1.ReplicaSetReplicaFailure && condition.Reason == "FailedCreate" {
			revision.CreateError = verdict.Shorten(condition.Message)
		}
	}
	shape, err := workload.RevisionShape(template)
	if err != nil {
		return item, err
	}
	revision.Template = shape.Template
	item.owner, item.value = owner.UID, revision
	return item, nil
}

func reducePod(pod *corev1.Pod) owned[*verdict.Pod] {
	if owner := metav1.GetControllerOf(pod); owner == nil || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return owned[*verdict.Pod]{uid: pod.UID}
	}
	reduced := verdict.ReducePod(pod)
	return owned[*verdict.Pod]{uid: pod.UID, owner: reduced.Owner, value: reduced}
}

func reduceEvent(event *corev1.Event) owned[*verdict.Warning] {
	if !slices.Contains(verdict.WarningReasons(), event.Reason) {
		return owned[*verdict.Warning]{uid: event.UID}
	}
	// A container is named as in "spec.containers{app}".
	_, container, _ := strings.Cut(strings.TrimSuffix(event.InvolvedObject.FieldPath, "}"), "{")
	return owned[*verdict.Warning]{uid: event.UID, owner: event.InvolvedObject.UID, value: &verdict.Warning{
		Object:    event.InvolvedObject.UID,
		Container: container,
		Reason:    event.Reason,
		Message:   verdict.Shorten(event.Message),
		Time:      cmp.Or(event.LastTimestamp.Time, event.EventTime.Time),
	}}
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

type namespace struct {
	name     string
	uid      types.UID
	optedOut bool
}

func reduceNamespace(object *corev1.Namespace) namespace {
	return namespace{name: object.Name, uid: object.UID, optedOut: object.Labels[v1.LabelStamping] == v1.StampingDisabled}
}
