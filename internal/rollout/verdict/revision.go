package verdict

import (
	"encoding/json"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// Revision is a ReplicaSet or a ControllerRevision.
type Revision struct {
	Name       string
	UID, Owner types.UID
	Number     int64
	// Hash is what the controller labels this revision's pods with.
	Hash string
	// Template is the digest of its pod template.
	Template string
	// CreateError and DeleteError are why a ReplicaSet cannot create or delete its pods.
	CreateError, DeleteError string
	// Behind is true if a ReplicaSet's controller has neither brought it to its count nor said why not.
	Behind bool
}

// wireRevision is the union of a ReplicaSet and a ControllerRevision.
type wireRevision struct {
	Spec struct {
		wireTemplate
		Replicas int32 `json:"replicas"`
	} `json:"spec"`
	Data struct {
		Spec wireTemplate `json:"spec"`
	} `json:"data"`
	Revision int64                   `json:"revision"`
	Status   appsv1.ReplicaSetStatus `json:"status"`
}

type wireTemplate struct {
	Template json.RawMessage `json:"template"`
}

// ReduceRevision returns nil for one that belongs to no workload. It reads untyped, so that fields newer than our Go types count.
func ReduceRevision(object *unstructured.Unstructured) (*Revision, error) {
	owner := metav1.GetControllerOf(object)
	if owner == nil || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return nil, nil
	}
	raw, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	var wire wireRevision
	if err := json.Unmarshal(raw, &wire); err != nil {
		return nil, err
	}

	revision := &Revision{Name: object.GetName(), UID: object.GetUID(), Owner: owner.UID, Number: wire.Revision}
	template := wire.Data.Spec.Template
	switch workload.Kind(owner.Kind) {
	case workload.Deployment:
		template = wire.Spec.Template
		revision.Number, _ = strconv.ParseInt(object.GetAnnotations()[workload.RevisionAnnotation], 10, 64)
		unexplained := wire.Status.Replicas != wire.Spec.Replicas && len(wire.Status.Conditions) == 0
		revision.Behind = (wire.Status.ObservedGeneration < object.GetGeneration() || unexplained) && object.GetDeletionTimestamp() == nil
	case workload.StatefulSet:
		revision.Hash = object.GetName()
	case workload.DaemonSet:
		revision.Hash = object.GetLabels()[appsv1.ControllerRevisionHashLabelKey]
	}
	for _, condition := range wire.Status.Conditions {
		switch {
		case condition.Type != appsv1.ReplicaSetReplicaFailure:
		case condition.Reason == warningFailedDelete:
			revision.DeleteError = Shorten(condition.Message)
		default:
			revision.CreateError = Shorten(condition.Message)
		}
	}
	shape, err := workload.RevisionShape(template)
	if err != nil {
		return nil, err
	}
	revision.Template = shape.Template
	return revision, nil
}
