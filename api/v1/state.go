package v1

// State is where a rollout stands.
type State string

const (
	// StateProgressing is open and expected to move by itself.
	StateProgressing State = "Progressing"
	// StateHeld is open, and nothing moves until someone acts.
	StateHeld State = "Held"
	// StateSucceeded means that every wanted pod ran the template and was available, that a Job completed, or that a canary was promoted.
	StateSucceeded State = "Succeeded"
	// StateFailed means no progress for the deadline, a fault that cannot heal, or that the workload's controller gave up.
	StateFailed State = "Failed"
	// StateSuperseded means that another write overtook the rollout before it ended.
	StateSuperseded State = "Superseded"
	// StateDeleted means that the workload was deleted before the rollout ended.
	StateDeleted State = "Deleted"
	// StateUnknown means that the rollout ended unobserved, and the evidence is gone.
	StateUnknown State = "Unknown"
)

// Final reports whether the state can never change again.
func (s State) Final() bool {
	return s != "" && s != StateProgressing && s != StateHeld
}

// Cause is what kind of write started a rollout.
type Cause string

const (
	// CauseCreate created the workload.
	CauseCreate Cause = "Create"
	// CauseTemplate changed the pod template.
	CauseTemplate Cause = "Template"
	// CauseRestart changed only the annotation that `kubectl rollout restart` sets.
	CauseRestart Cause = "Restart"
	// CauseRollback brought back an earlier template that had run, with whatever tool.
	CauseRollback Cause = "Rollback"
	// CauseScale asked for other pods of the same template: replicas, partition or ordinals.
	CauseScale Cause = "Scale"
	// CauseAdopted marks a workload that was first seen without a known start.
	CauseAdopted Cause = "Adopted"
)

// The values of status.reason, by state. Later versions may add more.
const (
	// Progressing.
	ReasonStarted = "Started"
	ReasonResumed = "Resumed"

	// Held.
	ReasonPaused            = "Paused"
	ReasonOnDelete          = "OnDelete"
	ReasonPartitioned       = "Partitioned"
	ReasonScaledToZero      = "ScaledToZero"
	ReasonNoNodes           = "NoNodes"
	ReasonUntried           = "Untried"
	ReasonSuspended         = "Suspended"
	ReasonAwaitingRun       = "AwaitingRun"
	ReasonAwaitingPromotion = "AwaitingPromotion"
	ReasonHeldExpression    = "HeldExpression"

	// Succeeded.
	ReasonComplete = "Complete"
	ReasonNoPods   = "NoPods"
	ReasonPromoted = "Promoted"

	// Failed, which can also have ReasonScaledToZero.
	ReasonDeadlineExceeded = "ProgressDeadlineExceeded"
	ReasonInvalidImageName = "InvalidImageName"
	ReasonJobFailed        = "JobFailed"
	ReasonAborted          = "Aborted"
	ReasonInvalidSpec      = "InvalidSpec"
	ReasonFailedExpression = "FailedExpression"

	// Superseded, Deleted and Unknown.
	ReasonReplaced        = "Replaced"
	ReasonWorkloadDeleted = "WorkloadDeleted"
	ReasonUnobserved      = "Unobserved"
	ReasonHistoryLost     = "HistoryLost"
)

// The reasons of an [EventObserved]. An [EventAttributed] has ReasonScaled, [ReasonWritten] or [ReasonWorkloadDeleted].
const (
	ReasonScaled          = "Scaled"
	ReasonMetadataChanged = "MetadataChanged"
	ReasonDefaultsChanged = "DefaultsChanged"
	ReasonInvalidStamp    = "InvalidStamp"
	// ReasonChangeCause is kubernetes.io/change-cause being set after the write. The message is its value.
	ReasonChangeCause = "ChangeCause"
)

// ReasonWritten is the reason of an [EventAttributed] for a write that was observed, and so has no stamp.
const ReasonWritten = "Written"

// ReasonUncertain is the reason of an [EventRunning] from which on pods that stop are no longer recorded.
const ReasonUncertain = "Uncertain"
