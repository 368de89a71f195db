package verdict

import (
	"cmp"
	"encoding/json"
	"slices"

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
	// Behind is true if the ReplicaSet controller has neither reached the replica count nor reported why not.
	Behind bool
}

// ReduceRevision keeps what the rules need of a revision. It returns nil if no workload owns the revision.
// The object is unstructured, so that fields newer than our Go types count in the digest.
func ReduceRevision(object *unstructured.Unstructured) (*Revision, error) {
	owner := metav1.GetControllerOf(object)
	i := slices.IndexFunc(Kinds, func(kind workload.Kind) bool {
		return owner != nil && owner.Kind == kind.String() && owner.APIVersion == kind.Resource().GroupVersion().String()
	})
	if i < 0 {
		return nil, nil
	}
	template, _, errPath := unstructured.NestedFieldNoCopy(object.Object, Kinds[i].RevisionTemplatePath()...)
	raw, errJSON := json.Marshal(template)
	shape, errShape := workload.RevisionShape(raw)
	revision := &Revision{Name: object.GetName(), UID: object.GetUID(), Owner: owner.UID, Template: shape.Template}
	if err := cmp.Or(errPath, errJSON, errShape, Kinds[i].(kind).readRevision(revision, object)); err != nil {
		return nil, err
	}
	return revision, nil
}
