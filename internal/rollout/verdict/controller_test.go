package verdict

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

func TestAStalledControlPlaneFailsNothing(t *testing.T) {
	const one = `"replicas": 1, "availableReplicas": 1, "updateRevision": "new", "desiredNumberScheduled": 1, "currentNumberScheduled": 1, "numberAvailable": 1}`
	for name, c := range map[string]struct {
		kinds []workload.Kind
		stall func(*world)
	}{
		"before it sees the write": {AppsKinds, func(w *world) {
			w.Pods = []*Pod{ready("web-0", "old")}
			w.status(`{"observedGeneration": 1, ` + one)
		}},
		"while pods of the same template fail": {AppsKinds, func(w *world) {
			w.Pods = []*Pod{failing(pending("web-0", "new"), v1.ProblemUnschedulable)}
			w.status(`{"observedGeneration": 1, ` + one)
		}},
		"before it notices that the old pod has gone": {AppsKinds, func(w *world) { w.status(`{"observedGeneration": 2, ` + one) }},
		"before it removes the old pod": {AppsKinds, func(w *world) {
			w.Pods = []*Pod{ready("web-0", "new"), ready("web-1", "old")}
			w.status(`{"observedGeneration": 2, ` + one)
		}},
		"before the last status": {AppsKinds[:1], func(w *world) {
			w.Pods = []*Pod{ready("web-0", "new")}
			w.status(oneStarted)
		}},
		"before the ReplicaSet is made": {AppsKinds[:1], func(w *world) { w.Revisions, w.Workload.Spec.Strategy = w.Revisions[:1], recreate }},
		"before the ReplicaSet is seen": {AppsKinds[:1], func(w *world) { w.Revisions[1].Behind = true }},
		"before the pod is scheduled": {AppsKinds, func(w *world) {
			w.Pods = []*Pod{w.podFrom("web-0", `schedulerName: default-scheduler`, `phase: Pending`)}
		}},
	} {
		for _, kind := range c.kinds {
			t.Run(name+"/"+kind.String(), func(t *testing.T) {
				w := newWorld(t, kind, v1.CauseTemplate, `"replicas": 1`)
				c.stall(w)
				w.after(0, v1.StateProgressing)
				require.Equal(t, epoch.Add(waitingNamedAfter), w.wake)
				w.after(waitingNamedAfter, v1.StateProgressing)
				require.True(t, slices.ContainsFunc(w.rollout.Problems, func(p v1.Problem) bool { return p.Type == v1.ProblemController && p.Waiting }))
				w.after(time.Hour, v1.StateProgressing)

				// It then gets its whole deadline.
				w.Pods, w.Revisions = []*Pod{failing(pending("web-0", "new"), v1.ProblemImagePull)}, newWorld(t, kind, v1.CauseTemplate, `"replicas": 1`).Revisions
				w.status(`{"observedGeneration": 2, "replicas": 1, "updateRevision": "new"}`)
				w.after(0, v1.StateProgressing)
				w.after(defaultDeadline-time.Second, v1.StateProgressing)
				w.after(time.Second, v1.StateFailed)
				require.Len(t, w.rollout.Problems, 1)
			})
		}
	}
}

func TestARecreateThatTheControllerHasGivenUpFails(t *testing.T) {
	for name, hasReplicaSet := range map[string]bool{"before the new ReplicaSet is made": false, "after that": true} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 3, "strategy": {"type": "Recreate"}`)
			w.status(`{"observedGeneration": 2, "replicas": 2, "availableReplicas": 2}`)
			w.Pods = []*Pod{ready("web-0", "old"), ready("web-1", "new")}
			w.Revisions[0].wantsPods, w.Revisions[1].wantsPods = true, true
			if !hasReplicaSet {
				w.Revisions[1].Template = "a third"
			}
			w.after(0, v1.StateProgressing)
			w.after(leftoverAfter, v1.StateProgressing)
			require.Len(t, w.rollout.Problems, 1)
			require.Contains(t, w.rollout.Problems[0].Message, "so scale the old ones to 0")
			w.after(defaultDeadline, v1.StateFailed)
		})
	}
}

func TestWhenAReplicaSetsControllerIsBehind(t *testing.T) {
	for status, behind := range map[string]bool{
		`{"observedGeneration": 2, "replicas": 2}`: false,
		`{"observedGeneration": 1, "replicas": 2}`: true,
		`{"observedGeneration": 2, "replicas": 1}`: true,
		`{"observedGeneration": 2, "replicas": 1, "conditions": [{"type": "ReplicaFailure", "reason": "FailedCreate"}]}`: false,
	} {
		object, err := workload.Read([]byte(`{"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": {"replicas": 2, "template": {}}, "status": ` + status + `,
			"metadata": {"generation": 2, "ownerReferences": [{"apiVersion": "apps/v1", "kind": "Deployment", "controller": true}]}}`))
		require.NoError(t, err)
		revision, err := ReduceRevision(object)
		require.NoError(t, err)
		require.Equal(t, behind, revision.Behind, status)
	}
}

func TestAControllerThatIsRefusedHasActed(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.Revisions = nil
	w.status(`{"observedGeneration": 1, "conditions": [{"reason": "ReplicaSetCreateError", "message": "exceeded quota"}]}`)
	w.after(0, v1.StateProgressing)
	w.after(defaultDeadline, v1.StateFailed)
}

func TestAControllerThatGivesNoReasonIsStillACause(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
	w.after(0, v1.StateProgressing)
	w.after(defaultDeadline, v1.StateFailed)
	require.Contains(t, w.rollout.Problems[0].Message, "gives no reason")
}

func TestAnUntriedTemplateIsJudgedOncePodsCome(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 0`)
	w.rollout.Untried = true
	w.status(`{"observedGeneration": 1}`)
	w.after(0, v1.StateHeld)
	w.status(`{"observedGeneration": 2}`)
	w.after(time.Hour, v1.StateHeld)
	require.Equal(t, v1.ReasonUntried, w.rollout.Reason)

	w.Workload.Spec.Replicas, w.Pods = 1, []*Pod{failing(pending("a", "new"), v1.ProblemImagePull)}
	w.after(0, v1.StateProgressing)
	w.Workload.Spec.Replicas = 0
	w.after(0, v1.StateHeld)
	require.Equal(t, v1.ReasonScaledToZero, w.rollout.Reason, "it has been tried, so --ok untried must not pass it")
}
