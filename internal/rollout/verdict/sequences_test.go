package verdict

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// These sequences come from older controllers, and cannot be provoked on a current one.

const (
	exceeded = `"conditions": [{"type": "Progressing", "status": "False", "reason": "ProgressDeadlineExceeded", "lastUpdateTime": "2025-06-01T00:00:00Z"}]`
	oneDone  = `{"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}`
	twoDone  = `{"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "currentRevision": "new", "updateRevision": "new"}`
)

func TestAFormerFailureCarriedIntoTheNewGeneration(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.Pods = []*Pod{pending("a", "old")}
	w.status(`{"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, ` + exceeded + `}`)
	w.after(0, v1.StateProgressing)
	w.status(`{"observedGeneration": 2, "replicas": 1, ` + exceeded + `}`)
	w.after(4*time.Millisecond, v1.StateProgressing)
	w.Pods = []*Pod{ready("b", "new")}
	w.status(oneDone)
	w.after(time.Second, v1.StateSucceeded)
}

func TestADeadlineThatRestsOnThePreviousRolloutsTimestamp(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.Pods = []*Pod{ready("a", "old"), pending("b", "new")}
	w.status(`{"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1, ` + exceeded + `}`)
	w.after(0, v1.StateProgressing)
	w.Pods = []*Pod{ready("b", "new")}
	w.status(oneDone)
	w.after(time.Minute, v1.StateSucceeded)
}

func TestAStatefulSetWhoseUpdatedCountNeverArrives(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 2`)
	w.Pods = []*Pod{ready("web-0", "old"), ready("web-1", "old")}
	w.status(`{"observedGeneration": 2, "replicas": 2, "availableReplicas": 2, "currentRevision": "old", "updateRevision": "new"}`)
	w.after(0, v1.StateProgressing)
	w.Pods[1] = ready("web-1", "new")
	w.status(`{"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 2, "currentRevision": "old", "updateRevision": "new"}`)
	w.after(time.Second, v1.StateProgressing)
	w.Pods[0] = ready("web-0", "new")
	w.status(`{"observedGeneration": 2, "replicas": 2, "availableReplicas": 2, "currentRevision": "new", "updateRevision": "new"}`)
	w.after(time.Second, v1.StateSucceeded)
}

func TestTheAvailablePodIsTheOldOne(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.Pods = []*Pod{ready("a", "old"), pending("b", "new")}
	w.status(`{"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}`)
	w.after(time.Second, v1.StateProgressing)
}

func TestTwoReplicaSetsWithOneTemplate(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.Pods = []*Pod{ready("a", "new")}
	w.status(oneDone)
	w.after(0, v1.StateSucceeded)

	w.events = nil
	w.Revisions = append(w.Revisions, &Revision{Name: "web-twin", UID: "twin", Number: 3, Template: w.Workload.Spec.Template})
	w.Pods = append(w.Pods, pending("b", "twin"))
	w.status(`{"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1}`)
	w.after(time.Hour, v1.StateSucceeded)
	w.after(time.Hour, v1.StateSucceeded)
	require.Len(t, w.events, 1)
	require.Equal(t, v1.EventReplicaSetDuplicated, w.last().Type)
	require.Contains(t, w.last().Message, "web-new and web-twin")
}

func TestAnOldReplicaSetThatStaysAtTwoPods(t *testing.T) {
	first := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 2`)
	first.Pods = []*Pod{ready("a", "old"), ready("b", "old"), pending("c", "new")}
	first.status(`{"observedGeneration": 2, "replicas": 3, "updatedReplicas": 1, "availableReplicas": 2}`)
	first.after(0, v1.StateProgressing)
	require.Equal(t, v1.StateSuperseded, End(first.rollout, first.Observation, Ending{Successor: "second"}, first.now).Rollout.State)

	second := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 2`)
	second.Pods = []*Pod{ready("a", "old"), ready("b", "old"), ready("d", "new"), ready("e", "new")}
	second.status(`{"observedGeneration": 2, "replicas": 4, "updatedReplicas": 2, "availableReplicas": 4}`)
	second.after(0, v1.StateProgressing)
	require.Empty(t, second.rollout.Problems, "the controller gets a moment")
	second.after(second.wake.Sub(second.now), v1.StateProgressing)
	require.Contains(t, second.rollout.Problems[0].Message, "ReplicaSet web-old")
	second.after(10*time.Minute, v1.StateFailed)
	require.Contains(t, second.last().Message, "ReplicaSet web-old")
}
