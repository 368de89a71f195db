package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// RolloutRecord tells how one write to a workload ended. Its name is the rollout ID, a lower-case ULID.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type RolloutRecord struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Spec is the write that started the rollout. It never changes, except that the actor of a write with no stamp is added a second or so later.
	Spec RolloutRecordSpec `json:"spec"`
	// Status is what became of it.
	Status RolloutRecordStatus `json:"status"`
}

// RolloutRecordList is a page of records, newest first.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type RolloutRecordList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	// Coverage is set if the list selects by time.
	Coverage *Coverage `json:"coverage,omitempty"`

	Items []RolloutRecord `json:"items"`
}

// RolloutLocation names the namespace of a rollout ID. It exists only for callers who may read that record.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type RolloutLocation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// RecordNamespace is the namespace that holds the record.
	RecordNamespace string `json:"recordNamespace"`
}

// RolloutRecordSpec describes a committed write.
type RolloutRecordSpec struct {
	// Cluster is the name under which the history is kept. Only the CLI sets it, when it reads PostgreSQL itself.
	Cluster string `json:"cluster,omitempty"`
	// Workload is the object that was written.
	Workload WorkloadReference `json:"workload"`
	// Cause is Create, Template, Restart, Rollback, Scale or Adopted. A record about a GitOps application has Sync or Application.
	Cause Cause `json:"cause"`
	// Generation is the workload's generation after the write.
	Generation int64 `json:"generation"`
	// Images are the template's distinct images: containers first, then init containers.
	// +listType=atomic
	Images []string `json:"images,omitempty"`
	// TemplateDigest identifies the pod template, which is itself never stored.
	TemplateDigest string `json:"templateDigest,omitempty"`
	// ContainersWithoutProbe are the template's containers that have no readiness probe, and so are ready as soon as they start.
	// +listType=atomic
	ContainersWithoutProbe []string `json:"containersWithoutProbe,omitempty"`
	// Previous is the ID of the workload's rollout before this one.
	Previous string `json:"previous,omitempty"`
	// PreviousImages are that rollout's images.
	// +listType=atomic
	PreviousImages []string `json:"previousImages,omitempty"`
	// ChangedPaths are where the write changed the pod template. They are absent if the recorder did not see the version before it.
	// +listType=atomic
	ChangedPaths []string `json:"changedPaths,omitempty"`
	// ChangeCause is the workload's kubernetes.io/change-cause annotation after the write.
	ChangeCause string `json:"changeCause,omitempty"`
	// Labels are the workload's, when the rollout was recorded. Label selectors go by them.
	Labels map[string]string `json:"labels,omitempty"`
	// Owners are what the workload's labels and annotations then said that it belongs to. They are not authenticated.
	// +listType=atomic
	Owners []Owner `json:"owners,omitempty"`
	// Actor made the write. It is absent unless the write carried a valid stamp, or was observed or went to /scale, and its writer is known for certain.
	Actor *Actor `json:"actor,omitempty"`
	// StartedAt is when the write was admitted or, without a stamp, first seen.
	StartedAt metav1.MicroTime `json:"startedAt"`
}

// WorkloadReference identifies a workload. The same name with another UID is another workload.
type WorkloadReference struct {
	// Kind is as in a manifest, such as Deployment or Job.
	Kind string `json:"kind"`
	// Group is the kind's API group, such as batch. It is absent for the group apps.
	Group string `json:"group,omitempty"`
	// Name is the workload's name.
	Name string `json:"name"`
	// UID is the workload's UID.
	UID types.UID `json:"uid"`
	// NamespaceUID tells apart namespaces that had the same name.
	NamespaceUID types.UID `json:"namespaceUID,omitempty"`
}

// Owner is something that manages a workload.
type Owner struct {
	// Kind is "Helm release", "Argo CD Application", "Flux Kustomization", "Flux HelmRelease" or that of a controlling owner reference.
	Kind string `json:"kind"`
	// Name is the owner's name, after its namespace and a slash where that is known.
	Name string `json:"name"`
}

// RunningImage is an image that a container was started from.
type RunningImage struct {
	// Image is the name in the template or, if it was added, the runtime's.
	Image string `json:"image"`
	// Digest is what the kubelet says that this name resolved to.
	Digest string `json:"digest,omitempty"`
	// FormerDigest is another that the same name meant in this workload, then or just before.
	FormerDigest string `json:"formerDigest,omitempty"`
	// Added is true if the pod's template lacks the image: it was injected, debugs the pod, or was edited into it. Who did that is not known.
	Added bool `json:"added,omitempty"`
	// Inherited is true if the pod is left from an earlier template, of which no rollout is known.
	Inherited bool `json:"inherited,omitempty"`
}

// Actor is who made a write, as the API server authenticated them.
type Actor struct {
	// Username is the authenticated user or service account.
	Username string `json:"username"`
	// Groups are the user's groups, as far as they fit into 1 KiB.
	// +listType=atomic
	Groups []string `json:"groups,omitempty"`
	// CredentialID identifies the token or certificate that was used.
	CredentialID string `json:"credentialID,omitempty"`
	// FieldManager is the name that the tool gave itself. It is not authenticated.
	FieldManager string `json:"fieldManager,omitempty"`
}

// IsNamed reports whether name is the actor's user name, or NAMESPACE:NAME for a service account. A nil actor has no name.
func (a *Actor) IsNamed(name string) bool {
	return a != nil && (a.Username == name || a.Username == "system:serviceaccount:"+name)
}

// RolloutRecordStatus is the sum of a rollout's timeline.
type RolloutRecordStatus struct {
	// State is Progressing or Held while the rollout is open. Succeeded, Failed, Superseded, Deleted and Unknown never change.
	State State `json:"state"`
	// Reason is one word for why the rollout is in this state.
	Reason string `json:"reason,omitempty"`
	// Message says the same in plain words. Its wording may change.
	Message string `json:"message,omitempty"`
	// SupersededBy is the ID of the rollout that overtook this one.
	SupersededBy string `json:"supersededBy,omitempty"`
	// FinishedAt is when the state became final.
	FinishedAt *metav1.MicroTime `json:"finishedAt,omitempty"`
	// RecoveredAt is when a Failed rollout completed after all, with at least one pod.
	RecoveredAt *metav1.MicroTime `json:"recoveredAt,omitempty"`
	// DrainedAt is when the last old pod was gone, after success or recovery.
	DrainedAt *metav1.MicroTime `json:"drainedAt,omitempty"`
	// DegradedAt is when a pod of a completed rollout first went wrong.
	DegradedAt *metav1.MicroTime `json:"degradedAt,omitempty"`
	// Unhealthy is what keeps the pods down now, though their template had rolled out. It stays as it was once another rollout starts.
	// If it is waiting, a container has crashed once and has yet to stay up.
	Unhealthy *Problem `json:"unhealthy,omitempty"`
	// WorkloadDeletedAt is when the workload was deleted, if this record was still being followed.
	WorkloadDeletedAt *metav1.MicroTime `json:"workloadDeletedAt,omitempty"`
	// WorkloadDeletedBy is who deleted it, if that is known for certain.
	WorkloadDeletedBy *Actor `json:"workloadDeletedBy,omitempty"`
	// Claims are what the actor says about the rollout, such as its CI job. Unlike spec.actor, they are not authenticated.
	Claims Claims `json:"claims,omitempty"`
	// Source is the GitOps application and the commit that the write was made for. It is added a moment after the write, and only if that is certain.
	Source *Source `json:"source,omitempty"`
	// Rollouts is set for a sync. It has the IDs of the rollouts that the sync made or, if it changed nothing, of those that were running.
	// +listType=atomic
	Rollouts []string `json:"rollouts,omitempty"`
	// Pods are the latest recorded counts.
	Pods *PodCounts `json:"pods,omitempty"`
	// Running is what the pods of its template run now or, in a list by runningAt, ran then. A Scale rollout has no template of its own.
	// +listType=atomic
	Running []RunningImage `json:"running,omitempty"`
	// RunningUncertain is true if those pods came and went so often that Running only says what may have run.
	RunningUncertain bool `json:"runningUncertain,omitempty"`
	// Ran is all that those pods have ever run.
	// +listType=atomic
	Ran []RunningImage `json:"ran,omitempty"`
	// Problems are what is wrong now or, once the state is final, what was wrong then.
	// +listType=atomic
	Problems []Problem `json:"problems,omitempty"`
	// ObservedGeneration is the last generation of the workload that belongs to this rollout.
	ObservedGeneration int64 `json:"observedGeneration"`
	// SpecDigest identifies the workload's whole spec at observedGeneration.
	SpecDigest string `json:"specDigest,omitempty"`
	// Gaps are generations that passed unobserved, of which this record says nothing.
	// +listType=atomic
	Gaps []GenerationRange `json:"gaps,omitempty"`
	// Timeline is what happened, oldest first. A long one is thinned; see the events' sequence numbers.
	// +listType=atomic
	Timeline []Event `json:"timeline,omitempty"`
}

// PodCounts is how far a rollout has come.
type PodCounts struct {
	// Wanted is how many pods must run this template.
	Wanted int32 `json:"wanted"`
	// Updated is how many do.
	Updated int32 `json:"updated"`
	// Ready is how many of those are ready.
	Ready int32 `json:"ready"`
	// Available is how many of those have been ready for minReadySeconds.
	Available int32 `json:"available"`
	// Old is how many pods have yet to be replaced or removed.
	Old int32 `json:"old"`
	// Terminating is how many pods are on their way out.
	Terminating int32 `json:"terminating"`
}

// GenerationRange is a run of generations, both ends included.
type GenerationRange struct {
	// From is the first generation.
	From int64 `json:"from"`
	// To is the last generation. After a deletion that was not seen, it is 2147483647.
	To int64 `json:"to"`
}
