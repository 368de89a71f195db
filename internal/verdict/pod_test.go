package verdict

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/workload"
)

func TestWhatCountsAsAProblem(t *testing.T) {
	const running = `state: {running: {startedAt: "2026-01-01T00:00:00Z"}}`
	for name, c := range map[string]struct {
		status  string
		warning Warning
		want    v1.ProblemType
	}{
		"starting":         {status: `containerStatuses: [{name: app, state: {waiting: {reason: ContainerCreating}}}]`},
		"init is done":     {status: `initContainerStatuses: [{name: init, state: {terminated: {exitCode: 0}}}]`},
		"a healed crash":   {status: `containerStatuses: [{name: app, ready: true, lastState: {terminated: {exitCode: 1}}, ` + running + `}]`},
		"a young probe":    {status: `containerStatuses: [{name: app, ` + running + `}]`},
		"pull back-off":    {status: `containerStatuses: [{name: app, state: {waiting: {reason: ImagePullBackOff}}}]`, want: v1.ProblemImagePull},
		"init fails":       {status: `initContainerStatuses: [{name: init, state: {terminated: {exitCode: 2, message: SECRET}}}]`, want: v1.ProblemCrash},
		"it exits with 0":  {status: `containerStatuses: [{name: app, state: {terminated: {exitCode: 0}}}]`, want: v1.ProblemCrash},
		"it cannot start":  {status: `containerStatuses: [{name: app, state: {waiting: {reason: RunContainerError, message: SECRET}}}]`, want: v1.ProblemCrash},
		"no node fits":     {status: `conditions: [{type: PodScheduled, status: "False", reason: Unschedulable}]`, want: v1.ProblemUnschedulable},
		"a missing volume": {status: `phase: Pending`, warning: Warning{Reason: "FailedMount"}, want: v1.ProblemPodSetup},
		"a volume that came": {
			status:  `phase: Pending, containerStatuses: [{name: app, ` + running + `}]`,
			warning: Warning{Reason: "FailedMount"},
		},
		"a probe fails": {
			status:  `containerStatuses: [{name: app, ` + running + `}]`,
			warning: Warning{Reason: "Unhealthy", Container: "app", Message: "SECRET"}, want: v1.ProblemProbe,
		},
	} {
		t.Run(name, func(t *testing.T) {
			var pod corev1.Pod
			require.NoError(t, yaml.UnmarshalStrict([]byte(`{metadata: {name: a, uid: a}, status: {`+c.status+`},
 spec: {initContainers: [{name: init}], containers: [{name: app, readinessProbe: {exec: {command: [check]}, periodSeconds: 10}}]}}`), &pod))
			w := newWorld(t, workload.Deployment, v1.CauseTemplate, `"replicas": 1`)
			c.warning.Object = pod.UID
			w.Pods, w.Warnings = []*Pod{ReducePod(&pod)}, []*Warning{&c.warning}
			w.Pods[0].Owner = "new"
			w.after(time.Second, v1.StateProgressing)

			if c.want == "" {
				require.Empty(t, w.rollout.Problems)
				return
			}
			require.Len(t, w.rollout.Problems, 1)
			require.Equal(t, c.want, w.rollout.Problems[0].Type)
			require.NotContains(t, w.rollout.Problems[0].Message, "SECRET")
		})
	}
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
