package v1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "rollstamp.dev", Version: "v1"}

// The resources of this API.
const (
	ResourceRecords   = "rolloutrecords"
	ResourceLocations = "rolloutlocations"
	ResourceStatuses  = "rollstampstatuses"
	// ResourceJournals is a namespace's journal, and ResourceClusterJournals the whole one.
	ResourceJournals        = "rolloutjournals"
	ResourceClusterJournals = "clusterrolloutjournals"
	// SubresourceClaims belongs to rolloutrecords.
	SubresourceClaims = "claims"
	// SubresourceCheck belongs to both journals, and SubresourceBackup to the whole one.
	SubresourceCheck  = "check"
	SubresourceBackup = "backup"
)

// Annotations on a workload's own metadata.
const (
	// AnnotationID holds the ID of the latest stamped write.
	AnnotationID = "rollstamp.dev/id"
	// AnnotationStamp holds the signed account of that write.
	AnnotationStamp = "rollstamp.dev/stamp"
	// AnnotationProgressDeadline is set by users to a duration such as "20m".
	AnnotationProgressDeadline = "rollstamp.dev/progress-deadline"
	// AnnotationOverride is set by users to the ID of a rollout that may be replaced
	// in spite of [LabelOneAtATime]. A space and a reason may follow.
	AnnotationOverride = "rollstamp.dev/override"
	// AnnotationProbe, on a dry-run create, comes back as [ProbeAnswered].
	AnnotationProbe = "rollstamp.dev/probe"
)

// LabelStamping keeps the stamp off the writes of a namespace or a workload. They are still recorded.
const LabelStamping = "rollstamp.dev/stamping"

// The values of [LabelStamping] that have a meaning.
const (
	// StampingDisabled keeps writes from the webhook altogether, so they have no actor.
	StampingDisabled = "disabled"
	// StampingObserve has each write recorded with its actor, and adds no annotation.
	StampingObserve = "observe"
)

// Labels that, set to [GuardEnabled] on a namespace, let Rollstamp refuse writes there.
const (
	// LabelOneAtATime refuses a new pod template while a rollout is Progressing.
	LabelOneAtATime = "rollstamp.dev/one-at-a-time"
	// LabelStrict refuses a create or a change of the spec that carries no valid stamp.
	LabelStrict = "rollstamp.dev/strict"
)

// GuardEnabled is the one value of those labels that has a meaning.
const GuardEnabled = "enabled"

// ProbeAnswered shows that a dry-run create reached the webhook.
const ProbeAnswered = "answered"

// Fields that select records, besides metadata.name and metadata.namespace.
const (
	FieldWorkloadKind = "spec.workload.kind"
	// FieldWorkloadGroup is empty for the group apps. It is implied where FieldWorkloadKind names one of Kubernetes' own kinds.
	FieldWorkloadGroup = "spec.workload.group"
	FieldWorkloadName  = "spec.workload.name"
	FieldWorkloadUID   = "spec.workload.uid"
	FieldNamespaceUID  = "spec.workload.namespaceUID"
	FieldActor         = "spec.actor.username"
	FieldCause         = "spec.cause"
	FieldPrevious      = "spec.previous"
	FieldState         = "status.state"
	// FieldClaimPrefix is followed by a claim's key.
	FieldClaimPrefix = "status.claims."
)

// Terms of a field selector that are no field. They take only "=", and times are in RFC 3339.
const (
	// FieldImage is an image of the template or one that ran: a name, a name with its tag, or a digest.
	FieldImage = "image"
	// FieldCommit is a commit of status.source, or the claim commit: a whole SHA, or at least its first four digits.
	FieldCommit = "commit"
	// FieldSince and FieldUntil bound spec.startedAt, and are both included.
	FieldSince = "since"
	FieldUntil = "until"
	// FieldRunningAt lists the rollouts that had pods at a moment, with status.running as it was then.
	FieldRunningAt = "runningAt"
	// FieldTimeline, set to "false", lists records without status.timeline, which is most of each.
	FieldTimeline = "timeline"
	// FieldActorName is the actor's user name, or NAMESPACE:NAME for a service account.
	FieldActorName = "actor"
	// FieldID is at least the first six characters of an ID or an alias. It can only be listed.
	FieldID = "id"
	// FieldCurrent, set to "true", lists for each workload that still exists its latest rollout, and the one that brought its template.
	FieldCurrent = "current"
	// FieldChanges, set to "true", lists the rollouts by their latest change, which is any event but pod counts, images, problems and sources.
	// Since and until then bound the time of any change, and the timelines have only the changes.
	FieldChanges = "changes"
)

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &RolloutRecord{}, &RolloutRecordList{}, &RolloutLocation{}, &RolloutClaims{}, &RollstampStatus{}, &RolloutJournal{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
