package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// StatusName is the name of a cluster's one [RollstampStatus].
const StatusName = "cluster"

// RollstampStatus is how the installation itself stands. Any authenticated user may get it, and it says nothing of any tenant.
//
// +k8s:deepcopy-gen:interfaces=k8s.io/apimachinery/pkg/runtime.Object
type RollstampStatus struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Installation says where Rollstamp runs.
	Installation Installation `json:"installation"`
	// Kinds are the kinds of workload that the installation judges. If absent, they are Deployment, StatefulSet and DaemonSet.
	// +listType=atomic
	Kinds []WorkloadKind `json:"kinds,omitempty"`
	// Presets are those that the chart's kinds.presets turns on.
	// +listType=atomic
	Presets []string `json:"presets,omitempty"`
	// Webhook is the replica that answered.
	Webhook ServerStatus `json:"webhook"`
	// Unregistered names the chart's webhook configurations and APIService, if any is missing or incomplete.
	// +listType=atomic
	Unregistered []string `json:"unregistered,omitempty"`
	// Recorder is absent if that replica could not reach it.
	Recorder *RecorderStatus `json:"recorder,omitempty"`
	// RecorderError is why not.
	RecorderError string `json:"recorderError,omitempty"`
}

// Installation identifies the chart's objects.
type Installation struct {
	// Namespace holds the servers.
	Namespace string `json:"namespace"`
	// Name starts the name of each object.
	Name string `json:"name"`
	// Certificates is self-managed, cert-manager or existing.
	Certificates string `json:"certificates"`
}

// WorkloadKind says where the cluster serves a kind of workload.
type WorkloadKind struct {
	// APIVersion is as in a manifest, such as batch/v1.
	APIVersion string `json:"apiVersion"`
	// Kind is as in a manifest, such as Job.
	Kind string `json:"kind"`
	// Resource is the plural name in its URLs, such as jobs.
	Resource string `json:"resource"`
	// Template is the path of a custom kind's pod template, such as spec.template.
	Template string `json:"template,omitempty"`
	// Selector, if set, is a label selector for the objects that are judged.
	Selector string `json:"selector,omitempty"`
}

// ServerStatus is what both servers tell.
type ServerStatus struct {
	// Version is that of the program.
	Version string `json:"version"`
	// CertificateExpiresAt is when its certificate runs out.
	CertificateExpiresAt metav1.Time `json:"certificateExpiresAt"`
}

// RecorderStatus is how the recorder stands.
type RecorderStatus struct {
	ServerStatus `json:",inline"`

	// CaughtUp is true once it has recorded every workload as that stood when it started.
	CaughtUp bool `json:"caughtUp"`
	// LagSeconds is how long ago it last had all its watches open and all their events on disk.
	LagSeconds int64 `json:"lagSeconds"`
	// WriteError is why it cannot write the history, for as long as that is so.
	WriteError string `json:"writeError,omitempty"`
	// ReadError is a read from the cluster that keeps failing, and so holds up verdicts.
	ReadError string `json:"readError,omitempty"`
	// GitOpsAccounts are the users whose writes can be tied to a commit.
	// +listType=atomic
	GitOpsAccounts []string `json:"gitOpsAccounts,omitempty"`
	// KindErrors are the reads of custom resources that keep failing. Each holds up only the verdicts of its own kind.
	// +listType=atomic
	KindErrors []string `json:"kindErrors,omitempty"`
	// AwaitingController is how many open rollouts are waiting for Kubernetes' controllers or scheduler.
	AwaitingController int32 `json:"awaitingController,omitempty"`
	// Storage is the history's volume.
	Storage StorageStatus `json:"storage"`
	// Gaps are the latest 100 periods of which the history may be incomplete, and the latest loss, oldest first.
	// +listType=atomic
	Gaps []Gap `json:"gaps,omitempty"`
	// PrunedBefore is the time before which retention has removed rollouts.
	PrunedBefore *metav1.Time `json:"prunedBefore,omitempty"`
}

// Coverage is what the history cannot tell of a period.
type Coverage struct {
	// Began is when the history began.
	Began metav1.Time `json:"began"`
	// Latest is when it was last written to.
	Latest metav1.Time `json:"latest"`
	// PrunedBefore is the time before which retention has removed rollouts.
	PrunedBefore *metav1.Time `json:"prunedBefore,omitempty"`
	// Gaps are the latest 100 that overlap the period, oldest first.
	// +listType=atomic
	Gaps []Gap `json:"gaps,omitempty"`
	// Clusters are set when the CLI reads PostgreSQL itself. The times above are then the earliest start, and the latest of each other.
	// +listType=atomic
	Clusters []ClusterCoverage `json:"clusters,omitempty"`
}

// ClusterCoverage is one cluster's part of a [Coverage].
type ClusterCoverage struct {
	// Name is the one under which its history is kept.
	Name string `json:"name"`
	// Began is when that began.
	Began metav1.Time `json:"began"`
	// Latest is when it was last known to be up to date.
	Latest metav1.Time `json:"latest"`
	// Current is true if that was a moment ago.
	Current bool `json:"current"`
	// PrunedBefore is the time before which retention has removed rollouts.
	PrunedBefore *metav1.Time `json:"prunedBefore,omitempty"`
}

// Gap is a period whose writes may have left no record.
type Gap struct {
	// Cluster is set as in a record's spec.
	Cluster string `json:"cluster,omitempty"`
	// Reason is Unobserved if nothing was watching, or HistoryLost if the volume was lost or an older copy restored.
	Reason string `json:"reason"`
	// From errs on the early side. It is absent for a loss.
	From *metav1.Time `json:"from,omitempty"`
	// KeptUntil is how far the older copy reached, if one was restored.
	KeptUntil *metav1.Time `json:"keptUntil,omitempty"`
	// IssuedUntil is the latest time in any ID that was lost, if a clock had put that after To.
	IssuedUntil *metav1.Time `json:"issuedUntil,omitempty"`
	// To is when the recorder had caught up again.
	To metav1.Time `json:"to"`
}

// StorageStatus is how full the history's volume is.
type StorageStatus struct {
	// Database is "PostgreSQL" if the history is there. Nothing is then known of a volume.
	Database string `json:"database,omitempty"`
	// HistoryBytes is the size of the history.
	HistoryBytes int64 `json:"historyBytes"`
	// FreeBytes is the room that is left, on the volume and in the free pages of the file.
	FreeBytes int64 `json:"freeBytes"`
	// VolumeBytes is the size of the volume.
	VolumeBytes int64 `json:"volumeBytes"`
}
