package verdict

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// These are states that only Kubernetes 1.35 and later bring about.

func TestOnlyAnInitContainerThatAlwaysRestartsIsASidecar(t *testing.T) {
	for policy, crashes := range map[string]int{"Never": 0, "OnFailure": 0, "Always": 1} {
		w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
		p := w.podFrom("web-0", fmt.Sprintf(`%s, initContainers: [{name: init, restartPolicy: %s}]`, unprobed, policy),
			fmt.Sprintf(`initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0, finishedAt: %s}}}]`, at(0)))
		require.Len(t, p.crashes, crashes, policy)
	}
}

func TestAParallelStatefulSetThatWaitsForAnOldPodNamesIt(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1, "podManagementPolicy": "Parallel"`)
	w.status(`{"observedGeneration": 2, "replicas": 1, "currentRevision": "old", "updateRevision": "new"}`)
	w.Pods = []*Pod{failing(pending("web-0", "old"), v1.ProblemCrash)}
	w.until(2, v1.StateProgressing)
	require.Empty(t, w.rollout.Problems, "other versions delete it in a moment")

	limit, _ := Deadline(w.Workload)
	w.until(int(limit.Seconds())-1, v1.StateProgressing)
	w.after(time.Second, v1.StateFailed)
	require.Contains(t, w.last().Message, "web-0 is not ready, and the controller is replacing no pod; delete that pod")
}

func TestARestartOfAllContainersIsACrash(t *testing.T) {
	const madeUp = `lastState: {terminated: {exitCode: 137, reason: RestartingAllContainers}}`
	for _, state := range []string{`running: {startedAt: ` + at(30) + `}`, `waiting: {reason: RestartingAllContainers}`} {
		w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
		w.status(oneDone)
		w.Pods = []*Pod{ready("web-0", "new")}
		w.after(0, v1.StateSucceeded)

		w.Pods = []*Pod{w.podFrom("web-0", unprobed, fmt.Sprintf(`conditions: [{type: Ready, status: "False", lastTransitionTime: %s}],
 containerStatuses: [{name: app, restartCount: 3, state: {%s}, %s}]`, at(29), state, madeUp))}
		w.after(31*time.Second, v1.StateSucceeded)
		i := slices.IndexFunc(w.events, func(e v1.Event) bool { return e.Type == v1.EventUnhealthy })
		require.GreaterOrEqual(t, i, 0, state)
		require.Equal(t, v1.ProblemCrash, w.events[i].Problem.Type)
		require.Contains(t, w.events[i].Problem.Message, "a restart rule")
	}
}

func TestAPodThatWaitsForItsGroupDoesNotStopTheDeadline(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.status(oneStarted)
	w.Pods = []*Pod{w.podFrom("web-0", `schedulerName: default-scheduler, schedulingGroup: {podGroupName: workers}`, "")}
	w.after(0, v1.StateProgressing)
	w.after(time.Hour, v1.StateFailed)
	require.Contains(t, w.last().Message, "its group workers")
}
