package workload

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Unresolved is the kind of a custom resource that a client has come across. Only the installation knows whether that is a workload.
type Unresolved struct {
	// At lacks its resource if the object came from a file, and Name is empty if only a URL is known.
	At   schema.GroupVersionResource
	Name string
}

// builtinGroups are those of Kubernetes' own that have a dot. Asking client-go's scheme would slow each start of the CLI.
var builtinGroups = []string{
	"admissionregistration.k8s.io", "apiextensions.k8s.io", "apiregistration.k8s.io", "authentication.k8s.io", "authorization.k8s.io",
	"certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "events.k8s.io", "flowcontrol.apiserver.k8s.io", "internal.apiserver.k8s.io",
	"lifecycle.k8s.io", "networking.k8s.io", "node.k8s.io", "rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io",
	"storage.k8s.io", "storagemigration.k8s.io",
}

// IsCustomGroup reports whether an API group is not one of Kubernetes' own.
func IsCustomGroup(group string) bool {
	return strings.Contains(group, ".") && !slices.Contains(builtinGroups, group)
}

func (u Unresolved) String() string { return cmp.Or(u.Name, u.At.Resource) }

// ShortName implements [Kind].
func (u Unresolved) ShortName() string { return strings.ToLower(u.String()) }

// Resource implements [Kind].
func (u Unresolved) Resource() schema.GroupVersionResource { return u.At }

// RevisionResource implements [Kind].
func (Unresolved) RevisionResource() schema.GroupVersionResource {
	return schema.GroupVersionResource{}
}

// RevisionTemplatePath implements [Kind].
func (Unresolved) RevisionTemplatePath() []string { return nil }

// HasReplicas implements [Kind].
func (Unresolved) HasReplicas() bool { return false }

// Read keeps the object for [Workload.As].
func (Unresolved) Read(w *Workload, object *Object) error {
	w.unresolved = object
	return nil
}

// As reads a workload of an [Unresolved] kind as the kind that it turned out to have. It returns any other workload as it is.
func (w *Workload) As(kind Kind) (*Workload, error) {
	if w.unresolved == nil {
		return w, nil
	}
	return w.unresolved.Parse(kind)
}

// MayRunPods reports whether a workload is of a known kind, or has a pod template.
func (w *Workload) MayRunPods() bool { return w.unresolved == nil || w.unresolved.HasPodTemplate() }
