package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Each case is a pod that never becomes available. Its cause has to be named within 10 seconds, and again when the rollout fails.
func TestWhatKeepsAPodFromBeingAvailableIsNamed(t *testing.T) {
	const (
		running    = `state: {running: {startedAt: "2026-01-01T00:00:00Z"}}`
		creating   = `phase: Pending, containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]`
		afterInit  = `, containerStatuses: [{name: app, state: {waiting: {reason: PodInitializing}}}]`
		up         = `containerStatuses: [{name: app, ready: true, ` + running + `}]`
		scheduled  = `nodeName: node-1`
		blocks     = false
		onlyAwaits = true
	)
	for name, c := range map[string]struct {
		spec, status string
		warning      Warning
		want         v1.ProblemType
		waiting      bool
		names        string
	}{
		"pull back-off":   {status: `containerStatuses: [{name: app, state: {waiting: {reason: ImagePullBackOff}}}]`, want: v1.ProblemImagePull},
		"init fails":      {status: `initContainerStatuses: [{name: init, state: {terminated: {exitCode: 2, message: SECRET}}}]` + afterInit, want: v1.ProblemCrash, names: "init"},
		"it exits with 0": {status: `containerStatuses: [{name: app, state: {terminated: {exitCode: 0}}}]`, want: v1.ProblemCrash},
		"it cannot start": {status: `containerStatuses: [{name: app, state: {waiting: {reason: RunContainerError, message: SECRET}}}]`, want: v1.ProblemCrash},
		"its liveness probe has it killed": {
			status: `containerStatuses: [{name: app, state: {terminated: {exitCode: 137}}}]`, warning: Warning{Reason: "Unhealthy", Container: "app", Message: "Liveness probe failed: SECRET"},
			want: v1.ProblemCrash, names: "liveness probe",
		},
		"no node fits":  {status: `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]`, want: v1.ProblemUnschedulable},
		"a probe fails": {status: `containerStatuses: [{name: app, ` + running + `}]`, warning: Warning{Reason: "Unhealthy", Container: "app", Message: "SECRET"}, want: v1.ProblemProbe},

		"a missing volume":            {status: creating, warning: Warning{Reason: "FailedMount", Message: "no such Secret"}, want: v1.ProblemPodSetup, names: "no such Secret"},
		"an unlisted set-up failure":  {status: creating, warning: Warning{Reason: "FailedToAnything", Message: "no GPU"}, want: v1.ProblemPodSetup, names: "no GPU"},
		"an unlisted waiting reason":  {status: `containerStatuses: [{name: app, state: {waiting: {reason: Quarantined, message: scanning}}}]`, want: v1.ProblemConfig, names: "scanning"},
		"an unlisted pod warning":     {status: creating, warning: Warning{Reason: "Odd", Message: "look here"}, want: v1.ProblemWarning, waiting: onlyAwaits, names: "look here"},
		"a warning on the ReplicaSet": {status: creating, warning: Warning{Object: "new", Reason: "Odd", Message: "look here"}, want: v1.ProblemWarning, waiting: onlyAwaits, names: "look here"},
		"a warning on the workload":   {status: creating, warning: Warning{Object: "web", Reason: "Odd", Message: "look here"}, want: v1.ProblemWarning, waiting: onlyAwaits, names: "look here"},
		"the kubelet refuses it":      {status: `phase: Failed, reason: SysctlForbidden, message: "forbidden sysctl"`, want: v1.ProblemPodFailed, waiting: blocks, names: "forbidden sysctl"},

		"a slow pull":    {status: creating, want: v1.ProblemStarting, waiting: onlyAwaits, names: "pulling app:2"},
		"no pull Secret": {status: creating, warning: Warning{Reason: "FailedToRetrieveImagePullSecret", Message: "regcred"}, want: v1.ProblemWarning, waiting: onlyAwaits, names: "regcred"},
		"init goes on":   {status: `initContainerStatuses: [{name: init, ` + running + `}]` + afterInit, want: v1.ProblemInitContainer, waiting: onlyAwaits, names: "init container init"},
		"init is done":   {status: `initContainerStatuses: [{name: init, ready: true, state: {terminated: {exitCode: 0}}, lastState: {terminated: {exitCode: 1}}}]` + afterInit, want: v1.ProblemStarting, waiting: onlyAwaits, names: "container app"},
		"a young probe":  {status: `containerStatuses: [{name: app, ` + running + `}]`, want: v1.ProblemStarting, waiting: onlyAwaits, names: "readiness probe"},
		"a volume that came": {
			status: `phase: Pending, containerStatuses: [{name: app, ` + running + `}]`, warning: Warning{Reason: "FailedMount", Message: "SECRET"},
			want: v1.ProblemStarting, waiting: onlyAwaits,
		},
		"a readiness gate": {spec: scheduled + `, readinessGates: [{conditionType: example.com/lb}]`, status: up, want: v1.ProblemReadinessGate, waiting: onlyAwaits, names: "example.com/lb"},
		"a scheduling gate": {
			spec: `schedulingGates: [{name: example.com/quota}]`, status: `conditions: [{type: PodScheduled, status: "False", reason: SchedulingGated}]`,
			want: v1.ProblemStarting, waiting: onlyAwaits, names: "example.com/quota",
		},
		"no such scheduler": {spec: `schedulerName: nowhere`, want: v1.ProblemStarting, waiting: onlyAwaits, names: "nowhere"},
		"an unbound claim": {
			spec: `schedulerName: default-scheduler, volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]`,
			want: v1.ProblemStarting, waiting: onlyAwaits, names: "claims",
		},
		"a silent kubelet":      {want: v1.ProblemStarting, waiting: onlyAwaits, names: "node-1"},
		"an unlisted condition": {status: up + `, conditions: [{type: Ready, status: "False", reason: Odd, message: draining}]`, want: v1.ProblemStarting, waiting: onlyAwaits, names: "draining"},
		"minReadySeconds":       {status: up + `, conditions: [{type: Ready, status: "True", lastTransitionTime: ` + at(0) + `}]`, want: v1.ProblemStarting, waiting: onlyAwaits, names: "minReadySeconds"},
	} {
		for _, deadline := range []int{2, 15} {
			t.Run(fmt.Sprint(name, ", with ", deadline, " seconds"), func(t *testing.T) {
				w := newWorld(t, Deployment, v1.CauseTemplate, fmt.Sprint(`"minReadySeconds": 60, "progressDeadlineSeconds": `, deadline))
				w.Pods = []*Pod{w.podFrom("a", cmp.Or(c.spec, scheduled)+`, initContainers: [{name: init}],
  containers: [{name: app, image: "app:2", readinessProbe: {exec: {command: [check]}, periodSeconds: 10}}]`, c.status)}
				if c.warning.Object, c.warning.Time = cmp.Or(c.warning.Object, "a"), epoch; c.warning.Reason != "" {
					w.Warnings = []*Warning{&c.warning}
				}
				requireNamed := func() {
					i := slices.IndexFunc(w.rollout.Problems, func(p v1.Problem) bool { return p.Type == c.want })
					require.NotEqual(t, -1, i, "%+v", w.rollout.Problems)
					require.Contains(t, w.rollout.Problems[i].Message, c.names)
					require.Equal(t, c.waiting, !slices.ContainsFunc(w.rollout.Problems, Blocks), "%+v", w.rollout.Problems)
					require.NotContains(t, fmt.Sprint(w.rollout.Problems), "SECRET")
				}
				w.after(0, v1.StateProgressing)
				require.Equal(t, c.waiting, len(w.rollout.Problems) == 0, "only what blocks is named at once")
				if deadline > 10 {
					require.True(t, !c.waiting || w.wake.Before(epoch.Add(10*time.Second)), "nothing else would have it judged again")
					w.until(9, v1.StateProgressing)
					requireNamed()
				}
				w.until(deadline-1, v1.StateProgressing)
				w.after(time.Second, v1.StateFailed)
				requireNamed()
			})
		}
	}
}

func TestARefusedPodThatItsControllerRemovesStaysNamed(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
	w.Pods = []*Pod{w.podFrom("web-0", `nodeName: node-1`, `phase: Failed, reason: OutOfcpu`)}
	w.after(0, v1.StateProgressing)
	w.Pods = nil
	w.until(20, v1.StateProgressing)
	require.Len(t, w.rollout.Problems, 1)
	require.True(t, Blocks(w.rollout.Problems[0]))
	require.Equal(t, epoch, w.rollout.Problems[0].Since.Time)

	w.Pods = []*Pod{w.podFrom("web-0", `nodeName: node-2, containers: [{name: app}]`, `containerStatuses: [{name: app, state: {waiting: {}}}]`)}
	w.after(time.Second, v1.StateProgressing)
	require.False(t, slices.ContainsFunc(w.rollout.Problems, Blocks), "a kubelet has taken its successor on")
}

func TestWhatKeepsAnOldPodFromGoingIsNamed(t *testing.T) {
	t.Run("a finalizer", func(t *testing.T) {
		w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
		w.Pods = []*Pod{terminating(ready("web-0", "old"), 30*time.Second)}
		w.Pods[0].finalizers = []string{"example.com/backup"}
		w.until(10, v1.StateProgressing)
		require.True(t, w.rollout.Problems[0].Waiting)
		w.Pods[0].finished = true
		w.until(40, v1.StateProgressing)
		require.False(t, w.rollout.Problems[0].Waiting)
		require.Equal(t, epoch.Add(35*time.Second), w.rollout.Problems[0].Since.Time, "the wait before does not count")
		w.after(defaultDeadline, v1.StateFailed)
		require.Contains(t, w.last().Message, "example.com/backup")
	})
	t.Run("a clock that is ahead of the pod's", func(t *testing.T) {
		w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
		w.Pods = []*Pod{terminating(ready("web-0", "old"), 30*time.Second)}
		w.after(time.Minute, v1.StateProgressing)
		require.True(t, w.rollout.Problems[0].Waiting)
	})
	for _, kind := range AppsKinds {
		t.Run("a policy refuses the deletion of a "+kind.String()+"'s pod", func(t *testing.T) {
			w := newWorld(t, kind, v1.CauseTemplate, `"replicas": 1`)
			w.Pods = []*Pod{ready("web-0", "old")}
			w.status(`{"observedGeneration": 2, "updateRevision": "new", "desiredNumberScheduled": 1}`)
			w.Revisions[0].DeleteError = "denied by policy"
			w.Warnings = []*Warning{{Object: "web", Reason: "FailedDelete", Message: "denied by policy", Time: epoch}}
			w.after(0, v1.StateProgressing)
			require.Equal(t, "denied by policy", w.rollout.Problems[0].Message)
			w.after(defaultDeadline, v1.StateFailed)
		})
	}
}

func TestAProblemNamesAPodThatExists(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 2`)
	w.Pods = []*Pod{failing(pending("b", "new"), v1.ProblemImagePull)}
	w.after(0, v1.StateProgressing)
	w.Pods = append(w.Pods, failing(pending("a", "new"), v1.ProblemImagePull))
	w.after(time.Second, v1.StateProgressing)
	require.Equal(t, "b", w.rollout.Problems[0].Pod)
	w.Pods = w.Pods[1:]
	w.after(time.Second, v1.StateProgressing)
	require.Equal(t, "a", w.rollout.Problems[0].Pod)
	require.Equal(t, epoch, w.rollout.Problems[0].Since.Time, "it is still the same problem")
}

func TestAnImageThatTheTemplateLacksIsNotPutDownToIt(t *testing.T) {
	for started, want := range map[Started]v1.RunningImage{
		{Asked: "web:1", Reported: "docker.io/library/web:latest"}: {Image: "web:1"},
		{Asked: "web:9", Reported: "docker.io/library/web:1"}:      {Image: "web:1"}, // edited, and yet to restart
		{Asked: "web:9", Reported: "docker.io/library/web:9"}:      {Image: "docker.io/library/web:9", Added: true},
		{Reported: "web:1"}: {Image: "web:1", Added: true}, // a debugger
	} {
		require.Equal(t, want, started.Under([]string{"web:1"}))
	}
}
