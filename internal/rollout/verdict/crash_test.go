package verdict

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	unprobed   = `nodeName: node-1, containers: [{name: app}]`
	oneStarted = `{"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1}`
)

// restart has the one pod be ready since now, after a container's run between two seconds.
func (w *world) restart(restarts, from, to int) {
	now := at(int(w.now.Sub(epoch).Seconds()))
	w.Pods = []*Pod{w.podFrom("web-0", unprobed, fmt.Sprintf(`conditions: [{type: Ready, status: "True", lastTransitionTime: %s}],
 containerStatuses: [{name: app, ready: true, restartCount: %d, state: {running: {startedAt: %[1]s}},
 lastState: {terminated: {exitCode: 1, startedAt: %[3]s, finishedAt: %s}}}]`, now, restarts, at(from), at(to)))}
	w.status(`{"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1, "updateRevision": "new",
		"desiredNumberScheduled": 1, "currentNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": 1}`)
}

// crash has its container be down, after a run between two seconds.
func (w *world) crash(restarts, from, to int) {
	w.Pods = []*Pod{w.podFrom("web-0", unprobed, fmt.Sprintf(
		`containerStatuses: [{name: app, restartCount: %d, state: {terminated: {exitCode: 1, startedAt: %s, finishedAt: %s}}}]`, restarts, at(from), at(to)))}
	w.status(oneStarted)
}

func TestAContainerThatCrashedCountsOnceItHasStayedUp(t *testing.T) {
	for _, kind := range AppsKinds {
		for lastRun, counts := range map[int]int{0: 11, 2: 11, 20: 24, 500: 61} {
			w := newWorld(t, kind, v1.CauseTemplate, `"replicas": 1`)
			w.restart(1, -lastRun, 0)
			w.after(0, v1.StateProgressing)
			require.WithinDuration(t, epoch.Add(time.Duration(counts)*time.Second), w.wake, 0)
			w.until(counts-1, v1.StateProgressing)
			require.False(t, slices.ContainsFunc(w.rollout.Problems, Blocks))
			require.Equal(t, v1.StateSuperseded, End(w.rollout, w.Observation, Ending{Successor: "next"}, w.now).Rollout.State)
			w.after(time.Second, v1.StateSucceeded)
			require.Empty(t, w.rollout.Problems)
		}
	}
}

func TestACrashLoopFailsAndNeverRecovers(t *testing.T) {
	for _, run := range []int{1, 12, 50} {
		w := newWorld(t, Deployment, v1.CauseTemplate, `"progressDeadlineSeconds": 15`)
		w.crash(0, -run, 0)
		w.after(0, v1.StateProgressing)
		for restarts, second := 1, 0; restarts < 20; restarts, second = restarts+1, second+run+1 {
			w.restart(restarts, second-run, second)
			w.until(second+run, w.rollout.State)
			w.crash(restarts, second, second+run)
			want := v1.StateProgressing
			if second+run+1 >= 15 {
				want = v1.StateFailed
			}
			w.after(time.Second, want)
			require.Equal(t, epoch, w.rollout.Problems[0].Since.Time, "--fail-fast counts from the first crash")
		}
		require.True(t, w.rollout.Unrecovered())
	}
}

func TestTheDeadlineWaitsForAContainerThatMayStayUp(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"progressDeadlineSeconds": 15`)
	w.restart(1, -40, 0)
	w.until(43, v1.StateProgressing)
	w.after(time.Second, v1.StateSucceeded)
}

func TestAStatusThatIsAheadOfThePodsIsConfirmed(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.restart(3, 0, 0)
	w.livePods, w.Pods = w.Pods, []*Pod{pending("web-0", "new")}
	w.after(0, v1.StateProgressing)
}

func succeeded(t *testing.T) *world {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.Pods = []*Pod{ready("web-0", "new")}
	w.status(oneDone)
	w.until(2, v1.StateSucceeded)
	require.Nil(t, w.rollout.Unhealthy)
	return w
}

func TestOneCrashAfterSuccessPasses(t *testing.T) {
	w := succeeded(t)
	w.restart(1, 0, 2)
	w.until(12, v1.StateSucceeded)
	require.True(t, w.rollout.Unhealthy.Waiting)
	require.WithinDuration(t, w.now.Add(time.Second), w.wake, 0)
	w.after(time.Second, v1.StateSucceeded)
	require.Nil(t, w.rollout.Unhealthy)
}

func TestACrashLoopAfterSuccessIsUnhealthyAlsoWhileItRuns(t *testing.T) {
	w := succeeded(t)
	for _, step := range []func(){func() { w.crash(1, 0, 2) }, func() { w.restart(2, 0, 2) }, func() { w.Pods, w.Workload.Spec.Replicas = nil, 0 }} {
		step()
		w.after(time.Second, v1.StateSucceeded)
		require.True(t, Blocks(*w.rollout.Unhealthy))
	}
}

func TestOtherTroubleAfterSuccessCountsOnlyWithNoPodLeft(t *testing.T) {
	for kind, unhealthy := range map[v1.ProblemType]bool{v1.ProblemImagePull: true, v1.ProblemProbe: true, v1.ProblemUnschedulable: false} {
		w := succeeded(t)
		lost := failing(pending("web-1", "new"), kind)
		lost.wasReady, lost.unreadySince = true, w.now
		w.Pods = append(w.Pods, lost)
		w.until(20, v1.StateSucceeded)
		require.Nil(t, w.rollout.Unhealthy)
		w.Pods = w.Pods[1:]
		w.after(time.Second, v1.StateSucceeded)
		require.Equal(t, unhealthy, w.rollout.Unhealthy != nil && Blocks(*w.rollout.Unhealthy), kind)
	}
}
