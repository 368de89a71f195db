// Package workload reduces a workload, such as a Deployment, to the facts
// that Rollstamp needs, in one shape for every kind. Nothing of the pod
// template survives but its images, its placement and a digest.
package workload

import (
	"cmp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Kind says where the API serves one kind of workload, and how to read it. Package verdict has each kind, with its rules.
type Kind interface {
	// String is the kind as a manifest spells it, and ShortName as kubectl abbreviates it.
	String() string
	ShortName() string
	Resource() schema.GroupVersionResource
	// RevisionResource is where the kind's controller keeps its pod templates, and RevisionTemplatePath where a template is in such an object.
	// The resource is empty if the kind has no revisions, and the path is nil if they cannot be restored from.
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
	// Writer is not part of it either. A client with no server sets it to the field manager that made this version.
	Writer *v1.Actor
	// Unreadable is the parse error, if there was one. In that case only the fields above are set.
	Unreadable error
	// OptedOut is true if the workload has the label that keeps its writes from the webhook.
	OptedOut bool
	// LeftOut is true for an object of a judged kind that gets no record, such as a Job that a CronJob has scheduled.
	LeftOut bool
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
	// SpecWritten and StatusWritten are the same for the spec and the status. They are set only if the report is Undated.
	SpecWritten, StatusWritten time.Time
	// templateManager is the field manager that wrote at TemplateWritten.
	templateManager string
	// zeroManagers are the field managers that ask for zero replicas.
	zeroManagers []string

	// unresolved is the whole object, if its kind is [Unresolved].
	unresolved *Object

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
	Suspended        bool // what Paused is for a kind outside apps, whose controller reports it
	Strategy         string
	Surges           bool // a DaemonSet that starts a node's new pod beside its old one
	Parallel         bool // a StatefulSet that does not wait for each pod in turn
	MinReady         time.Duration
	ProgressDeadline time.Duration // zero if the spec has none

	// These say which nodes its pods may run on.
	NodeSelector map[string]string
	NodeAffinity *corev1.NodeAffinity

	// PodTemplate is the digest of a CronJob's pod template, which its Jobs share.
	PodTemplate string
	// WorkloadRef names the Deployment from which an Argo Rollout takes its template.
	WorkloadRef string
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
	// Rolling is true if the controller says that it has yet to complete, and Stalled if a Deployment's says that it will not.
	Rolling, Stalled bool
	// ReplicaSetError is why a Deployment's ReplicaSet could not be created.
	ReplicaSetError string
	// Report is set for a kind whose controller itself says how a rollout ends, such as a Job.
	Report *Report
}

// Report is what a controller says of the rollout that it is working on.
type Report struct {
	// State, Reason and Message are as in a record.
	State           v1.State
	Reason, Message string
	// Step is how far it has come, as in "step 2 of 5 (setWeight: 20)".
	Step string
	// Problems are what the controller says is wrong.
	Problems []v1.Problem
	// Evidence identifies the part of the status that State rests on, to tell whether it is left from before a write.
	Evidence string

	// PodStarted is true if a Job's status proves that one of its pods has run.
	PodStarted bool
	// PodHash is the hash of an Argo Rollout's current ReplicaSet, and RefGeneration the generation of its workloadRef that it has observed.
	PodHash       string
	RefGeneration int64
	// Undated is true if a custom kind's status has nothing to say which generation it is about.
	Undated bool
	// Jobs is set for a CronJob.
	Jobs *JobHistory
}

// JobHistory is when a CronJob last scheduled a Job, and which of its finished Jobs it keeps.
type JobHistory struct {
	LastScheduled                time.Time
	SuccessfulLimit, FailedLimit int32
	// TTL is the Jobs' ttlSecondsAfterFinished.
	TTL *int32
}

// GroupOf returns a kind's API group as a record has it, which is empty for apps.
func GroupOf(kind Kind) string {
	if group := kind.Resource().Group; group != appsv1.GroupName {
		return group
	}
	return ""
}

// Reference identifies the workload as a record does.
func (w *Workload) Reference() v1.WorkloadReference {
	return v1.WorkloadReference{Kind: w.Kind.String(), Group: GroupOf(w.Kind), Name: w.Name, UID: w.UID}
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
