package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// EventType is what kind of thing happened to a rollout. Later versions may add more.
type EventType string

const (
	// EventStarted is always first.
	EventStarted EventType = "Started"
	// EventJoined is a spec write that started no rollout. Its ID is an alias of this one.
	EventJoined EventType = "Joined"
	// EventObserved is a change that got no ID: a write to /scale or to metadata, or new API defaults.
	EventObserved EventType = "Observed"
	// EventProgress carries new pod counts, or a message with the step that a canary or a Job has reached.
	EventProgress EventType = "Progress"
	// EventProblemAppeared carries a new problem, or a later description of an open one.
	EventProblemAppeared EventType = "ProblemAppeared"
	// EventProblemCleared carries a problem that has healed.
	EventProblemCleared EventType = "ProblemCleared"
	// EventStateChanged carries the new state.
	EventStateChanged EventType = "StateChanged"
	// EventRecovered is a Failed rollout completing after all.
	EventRecovered EventType = "Recovered"
	// EventDrained is the last old pod going away.
	EventDrained EventType = "Drained"
	// EventDegraded is the first problem after completion.
	EventDegraded EventType = "Degraded"
	// EventUnhealthy carries what keeps the pods down, after their template had rolled out.
	EventUnhealthy EventType = "Unhealthy"
	// EventHealthy is those pods being up again.
	EventHealthy EventType = "Healthy"
	// EventReplicaSetDuplicated is a second ReplicaSet appearing for the same template.
	EventReplicaSetDuplicated EventType = "ReplicaSetDuplicated"
	// EventWorkloadDeleted is the workload's deletion.
	EventWorkloadDeleted EventType = "WorkloadDeleted"
	// EventAttributed names who deleted the workload or wrote to its /scale. It follows that change by a second or so.
	EventAttributed EventType = "Attributed"
	// EventOverrode is the rollout's own write overriding one at a time.
	EventOverrode EventType = "Overrode"
	// EventClaimed carries claims that the actor attached.
	EventClaimed EventType = "Claimed"
	// EventSourced carries the commit that the rollout was made for.
	EventSourced EventType = "Sourced"
	// EventRunning carries all that the template's pods run from then on, which may be nothing.
	EventRunning EventType = "Running"
	// EventGap states that generations passed unobserved, or that their history was lost.
	EventGap EventType = "Gap"
)

// Event is one line of a rollout's timeline. Which fields are set depends on its type.
type Event struct {
	// Sequence counts the rollout's events from 1.
	Sequence int64 `json:"sequence"`
	// Time is when it happened.
	Time metav1.MicroTime `json:"time"`
	// Type is what kind of thing happened.
	Type EventType `json:"type"`
	// Count, unless zero, is how many like events this one stands for. It is the latest of them.
	Count int64 `json:"count,omitempty"`
	// State is the new state.
	State State `json:"state,omitempty"`
	// Reason is one word for why the state changed, or for what was observed or is attributed. A write that joined may have Paused or Resumed, or Scaled for a canary's target.
	Reason string `json:"reason,omitempty"`
	// Message says what happened in plain words. Its wording may change.
	Message string `json:"message,omitempty"`
	// ID is the write that joined, the rollout that superseded this one, or the one that was overridden.
	// In an Attributed event, it is this rollout if that write started it.
	ID string `json:"id,omitempty"`
	// Actor made the write that joined, overrode or is attributed.
	Actor *Actor `json:"actor,omitempty"`
	// Generation is the workload's generation after a write.
	Generation int64 `json:"generation,omitempty"`
	// SpecDigest identifies the workload's spec at that generation.
	SpecDigest string `json:"specDigest,omitempty"`
	// Replicas is what a write asked for, if it changed them.
	Replicas *int32 `json:"replicas,omitempty"`
	// Pods are the counts at this moment.
	Pods *PodCounts `json:"pods,omitempty"`
	// Running is what the template's pods run.
	// +listType=atomic
	Running []RunningImage `json:"running,omitempty"`
	// Problem is the one that appeared or cleared, or that made the rollout degraded or unhealthy.
	Problem *Problem `json:"problem,omitempty"`
	// Claims are those that were attached.
	Claims Claims `json:"claims,omitempty"`
	// Source is the application and its commit.
	Source *Source `json:"source,omitempty"`
	// Rollouts are those of a sync: all of them once it ends, and before that one that it has just made.
	// +listType=atomic
	Rollouts []string `json:"rollouts,omitempty"`
	// Gap is the generations that passed unobserved.
	Gap *GenerationRange `json:"gap,omitempty"`
}

// ProblemType groups the many reasons that Kubernetes gives for one trouble. Later versions may add more.
type ProblemType string

const (
	// ProblemImagePull is an image that cannot be pulled.
	ProblemImagePull ProblemType = "ImagePull"
	// ProblemInvalidImage is an image name that can never be pulled.
	ProblemInvalidImage ProblemType = "InvalidImage"
	// ProblemCrash is a container that exits or cannot start.
	ProblemCrash ProblemType = "Crash"
	// ProblemConfig is a container that cannot be created, as for a missing ConfigMap.
	ProblemConfig ProblemType = "Config"
	// ProblemPodSetup is a volume or sandbox that cannot be set up.
	ProblemPodSetup ProblemType = "PodSetup"
	// ProblemUnschedulable is a pod that fits no node.
	ProblemUnschedulable ProblemType = "Unschedulable"
	// ProblemProbe is a container that runs and does not pass its probe.
	ProblemProbe ProblemType = "Probe"
	// ProblemPodCreation is a pod that the API server refuses, as for a quota.
	ProblemPodCreation ProblemType = "PodCreation"
	// ProblemOldPod is an old pod that stands in the way.
	ProblemOldPod ProblemType = "OldPod"
	// ProblemNode is a node that is not ready.
	ProblemNode ProblemType = "Node"
	// ProblemSetting is a setting of the workload that Rollstamp does not understand.
	ProblemSetting ProblemType = "Setting"
	// ProblemPodFailed is a pod that the kubelet has refused or evicted.
	ProblemPodFailed ProblemType = "PodFailed"
	// ProblemInitContainer is an init container that has yet to finish.
	ProblemInitContainer ProblemType = "InitContainer"
	// ProblemReadinessGate is a readiness gate that nothing has set.
	ProblemReadinessGate ProblemType = "ReadinessGate"
	// ProblemStarting is a pod that has yet to be scheduled, pull an image, pass its first probe or last minReadySeconds.
	ProblemStarting ProblemType = "Starting"
	// ProblemWarning is the warning events that no other type accounts for.
	ProblemWarning ProblemType = "Warning"
	// ProblemController is Kubernetes' controller or scheduler having yet to take its next step.
	ProblemController ProblemType = "Controller"
	// ProblemRecorder is a read that Rollstamp itself cannot make. While it lasts, the rollout cannot be judged.
	ProblemRecorder ProblemType = "Recorder"
	// ProblemAnalysis is a canary's analysis that fails.
	ProblemAnalysis ProblemType = "Analysis"
	// ProblemCondition is what the workload's own controller says is wrong, such as that a Job has run out of retries.
	ProblemCondition ProblemType = "Condition"
	// ProblemSync is what a GitOps tool says keeps it from syncing.
	ProblemSync ProblemType = "Sync"
	// ProblemExpression is an expression of a custom kind that cannot be evaluated. While it lasts, the rollout cannot be judged.
	ProblemExpression ProblemType = "Expression"
)

// Problem is something that keeps a rollout from completing, and may heal.
// Pods that share a type and a container count as one problem.
type Problem struct {
	// Type is the kind of trouble.
	Type ProblemType `json:"type"`
	// Reason is the word that Kubernetes first gave for it, such as ErrImagePull.
	Reason string `json:"reason"`
	// Message gives the details.
	Message string `json:"message,omitempty"`
	// Container is the container concerned, if there is one.
	Container string `json:"container,omitempty"`
	// Pod is one pod that shows the problem.
	Pod string `json:"pod,omitempty"`
	// Node is that pod's node.
	Node string `json:"node,omitempty"`
	// Waiting is true if it may only need more time, as a slow init container does. It is then no reason to give up early.
	Waiting bool `json:"waiting,omitempty"`
	// Since is when the problem appeared.
	Since metav1.MicroTime `json:"since"`
}

// Same reports whether both describe one problem, perhaps on different pods.
func (p Problem) Same(other Problem) bool {
	if p.Type == ProblemSetting && p.Reason != other.Reason {
		return false
	}
	return p.Type == other.Type && p.Container == other.Container
}
