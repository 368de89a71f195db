package admission

import (
	"cmp"
	"context"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// onlyObserves reports whether a write is to get no stamp, because the tool that writes it breaks on foreign annotations.
// The writer controls labels and the field manager, so neither exempts a write in a strict namespace.
func (s stamper) onlyObserves(ctx context.Context, req admission.Request, object, stored *objectJSON) bool {
	namespace := s.namespaceLabels(ctx, req.Namespace)
	if req.SubResource != "" || namespace[v1.LabelStrict] == v1.GuardEnabled {
		return false
	} else if namespace[v1.LabelStamping] == v1.StampingObserve || object.Metadata.Labels[v1.LabelStamping] == v1.StampingObserve {
		return true
	} else if manager := fieldManager(req, object, stored); manager != "" {
		return workload.ObservedManagers().MatchString(manager)
	}
	// A write that only removes fields leaves no trace of its manager. That is how Terraform takes a stamp off.
	return workload.HasObservedManager(stored.Metadata.ManagedFields) || removesOnlyTheStamp(object, stored)
}

// removesOnlyTheStamp reports whether a write removes Rollstamp's annotations and changes no other annotation and no spec.
// A manifest that is sent again lacks the stamp too, but it also lacks the annotations that Kubernetes and kubectl have added.
func removesOnlyTheStamp(object, stored *objectJSON) bool {
	others := maps.Clone(stored.Metadata.Annotations)
	maps.DeleteFunc(others, func(key, _ string) bool { return slices.Contains(ownKeys, key) })
	added := cmp.Or(others[workload.RevisionAnnotation], others[appsv1.DeprecatedTemplateGeneration], others[corev1.LastAppliedConfigAnnotation])
	return added != "" && object.sameSpec(stored) && maps.Equal(object.Metadata.Annotations, others)
}

// keptWhenObserving returns the stamp annotations to keep after an observed write.
// The writer may remove the stored stamp, but cannot supply a different one.
func keptWhenObserving(req admission.Request, object, stored *objectJSON) map[string]string {
	manager := namedManager(req)
	applies := slices.ContainsFunc(object.Metadata.ManagedFields, func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == manager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
	// An old ID on a new spec would mislead. But after a server-side apply, Terraform demands the annotations that it had planned with.
	if len(object.ownAnnotations()) == 0 || (!object.sameSpec(stored) && !applies) {
		return nil
	}
	return stored.ownAnnotations()
}
