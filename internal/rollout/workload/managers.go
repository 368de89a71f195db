package workload

import (
	"bytes"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const clientSideApply = "kubectl-client-side-apply"

func owns(entry metav1.ManagedFieldsEntry, field string) bool {
	return entry.FieldsV1 != nil && bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:`+field+`"`))
}

// replicasSetBy reports whether spec.replicas was last set in the workload itself or through /scale.
// Field ownership shows that, since a write that changes a field takes it from all other managers.
func replicasSetBy(entries []metav1.ManagedFieldsEntry) (spec, scale bool) {
	for _, entry := range entries {
		if !owns(entry, "replicas") {
			continue
		}
		switch entry.Subresource {
		case "scale":
			return false, true
		case "":
			spec = true
		}
	}
	return spec, false
}

// zeroManagers returns the field managers that ask for zero replicas, for a workload that is scaled to zero.
func zeroManagers(meta *metav1.ObjectMeta) (managers []string) {
	for _, entry := range meta.ManagedFields {
		if entry.Subresource == "" && owns(entry, "replicas") {
			managers = append(managers, entry.Manager)
		}
	}
	// kubectl apply sends only what differs, so it does not come to own a zero that was there already.
	var applied struct {
		Spec struct {
			Replicas *int32 `json:"replicas"`
		} `json:"spec"`
	}
	if json.Unmarshal([]byte(meta.Annotations[corev1.LastAppliedConfigAnnotation]), &applied) == nil && applied.Spec.Replicas != nil && *applied.Spec.Replicas == 0 {
		managers = append(managers, clientSideApply)
	}
	return managers
}

func lastWriter(entries []metav1.ManagedFieldsEntry, field string) (manager string, at time.Time) {
	for _, entry := range entries {
		if entry.Time != nil && entry.Time.After(at) && owns(entry, field) {
			manager, at = entry.Manager, entry.Time.UTC()
		}
	}
	return manager, at
}
