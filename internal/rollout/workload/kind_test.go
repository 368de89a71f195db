package workload

import (
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// plainKind reads only what every kind has, and a number of replicas.
type plainKind struct{ Kind }

var (
	deployment Kind = plainKind{}
	kinds           = []Kind{deployment}
)

func (plainKind) String() string    { return "Deployment" }
func (plainKind) HasReplicas() bool { return true }

func (plainKind) Resource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("deployments")
}

func (plainKind) RevisionResource() schema.GroupVersionResource {
	return appsv1.SchemeGroupVersion.WithResource("replicasets")
}

func (plainKind) Read(w *Workload, object *Object) (err error) {
	var spec struct {
		CommonSpec
		Replicas int32 `json:"replicas"`
	}
	w.Spec, err = object.Unmarshal(&spec, &struct{}{})
	w.Spec.Replicas = spec.Replicas
	return err
}
