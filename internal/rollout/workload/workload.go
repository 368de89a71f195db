// Package workload reduces a workload, such as a Deployment, to the facts
// that Rollstamp needs, in one shape for every kind. Nothing of the pod
// template survives but its images, its placement and a digest.
package workload

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Kind says where the API serves one kind of workload, and how to read it. Package verdict has each kind, with its rules.
type Kind interface {
	// String is the kind as a manifest spells it, and ShortName as kubectl abbreviates it.
	String() string
	ShortName() string
	Resource() schema.GroupVersionResource
	// RevisionResource is where the kind's controller keeps its pod templates, and RevisionTemplatePath where a template is in such an object.
	RevisionResource() schema.GroupVersionResource
	RevisionTemplatePath() []string
	// HasReplicas is false if something other than the spec, such as the nodes, decides how many pods there are.
	HasReplicas() bool
	// Read fills in the Spec, Status and Revision of a workload.
	Read(w *Workload, object *Object) error
}

// Workload is one version of a workload.
type Workload struct {
	Kind         Kind
	Namespace    string
	Name         string
	GenerateName string
	UID          types.UID
	// NamespaceUID is not part of the object. A caller that needs it has to look it up and set it.
	NamespaceUID    types.UID
	ResourceVersion string
	Generation      int64
	Created         time.Time
	Deleting        bool
	// Unreadable is the parse error, if there was one. In that case only the fields above are set.
	Unreadable error
	// OptedOut is true if the workload has the label that keeps its writes from the webhook.
	OptedOut bool
	// ObserveOnly is true if a write to it may go unstamped on purpose, because of its label or of one of its field managers.
	ObserveOnly bool

	// ID, Stamp and Deadline are Rollstamp's annotations, unchecked.
	ID, Stamp, Deadline string
	Override            Override
	// Revision is the controller's own counter: a Deployment's revision or a DaemonSet's template generation.
	Revision string
	// ReplicasSetInSpec is true if the replica count was last set by a write to the workload itself, not to /scale.
	ReplicasSetInSpec bool
	// ReplicasSetByScale is true if it was last set through /scale. Without managedFields, neither is.
	ReplicasSetByScale bool
	// TemplateWritten is the latest managedFields time, in whole seconds, of any manager that owns part of the template, or zero.
	TemplateWritten time.Time
	// templateManager is the field manager that wrote at TemplateWritten.
	templateManager string
	// zeroManagers are the field managers that ask for zero replicas.
	zeroManagers []string

	Provenance Provenance
	Spec       Spec
	Status     Status
}

// Spec is what the workload asks for.
type Spec struct {
	Shape
	Images []string
	// WithoutProbe names the containers that have no readiness probe.
	WithoutProbe     []string
	Selector         *metav1.LabelSelector
	Paused           bool
	Strategy         string
	Surges           bool // a DaemonSet that starts a node's new pod beside its old one
	Parallel         bool // a StatefulSet that does not wait for each pod in turn
	MinReady         time.Duration
	ProgressDeadline time.Duration // zero if the spec has none

	// These say which nodes its pods may run on.
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeAffinity

	// raw is kept to compare the next version with. It must never be stored.
	raw []byte
}

// Status is what the controller last reported.
type Status struct {
	ObservedGeneration int64
	// Wanted is the spec's replicas or, for a DaemonSet, the nodes that should run a pod.
	Wanted, Current, Updated, Available int32
	// Misscheduled counts nodes that run a DaemonSet's pod and would not be given one now.
	Misscheduled int32
	// A StatefulSet's revisions.
	CurrentRevision, UpdateRevision string
	// Rolling is true if a Deployment's controller says that it has yet to complete, and Stalled if it says that it will not.
	Rolling, Stalled bool
	// ReplicaSetError is why a Deployment's ReplicaSet could not be created.
	ReplicaSetError string
}

// Observed reports whether the controller has observed the current generation.
func (w *Workload) Observed() bool {
	return w.Status.ObservedGeneration >= w.Generation
}

// ScaledToZero reports whether the spec asks for no pods.
func (w *Workload) ScaledToZero() bool {
	return w.Kind.HasReplicas() && w.Spec.Replicas == 0
}

// ZeroOwnedBy reports whether a field manager itself asks for zero replicas, as opposed to leaving alone what
// an autoscaler has set. If manager is empty, the last writer of the template is used. A stamp has no field
// manager when a client that names none writes twice within a second.
func (w *Workload) ZeroOwnedBy(manager string) bool {
	return slices.Contains(w.zeroManagers, cmp.Or(manager, w.templateManager))
}

// ValidName reports whether a workload could have this name.
func ValidName(name string) bool {
	return len(validation.IsDNS1123Subdomain(name)) == 0
}
