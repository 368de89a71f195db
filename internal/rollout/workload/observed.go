package workload

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

// ObservedManagers matches the field managers that break on an annotation which they did not write, so that their writes
// are observed and not stamped. The chart's observing webhook has the same expression.
//
//   - Terraform is kubernetes_manifest, which fails if the reply differs from its plan.
//   - HashiCorp is the same provider's other resources, which plan to remove the annotation.
//   - postgres-operator is Zalando's, which replaces the StatefulSet.
var ObservedManagers = lazyregexp.New(`^(Terraform|HashiCorp|postgres-operator)$`)

// HasObservedManager reports whether a field manager that matches [ObservedManagers] has written an object.
func HasObservedManager(entries []metav1.ManagedFieldsEntry) bool {
	return slices.ContainsFunc(entries, func(entry metav1.ManagedFieldsEntry) bool { return ObservedManagers().MatchString(entry.Manager) })
}
