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
	// SubresourceClaims belongs to rolloutrecords.
	SubresourceClaims = "claims"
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

// LabelStamping keeps the writes of a namespace or a workload from the webhook, if
// set to [StampingDisabled]. They are still recorded, with no actor.
const LabelStamping = "rollstamp.dev/stamping"

// StampingDisabled is the one value of [LabelStamping] that has a meaning.
const StampingDisabled = "disabled"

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
	FieldWorkloadName = "spec.workload.name"
	FieldWorkloadUID  = "spec.workload.uid"
	FieldNamespaceUID = "spec.workload.namespaceUID"
	FieldState        = "status.state"
	// FieldClaimPrefix is followed by a claim's key.
	FieldClaimPrefix = "status.claims."
)

// AddToScheme registers this API's types.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &RolloutRecord{}, &RolloutRecordList{}, &RolloutLocation{}, &RolloutClaims{}, &RollstampStatus{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
