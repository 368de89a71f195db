package verdict

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const rolling = `{"observedGeneration": 2, "replicas": 2, "updatedReplicas": 1, "availableReplicas": 1, "currentRevision": "old", "updateRevision": "new"}`

func TestWhichDeadlineApplies(t *testing.T) {
	for _, c := range []struct {
		annotation, spec string
		want             time.Duration
	}{
		{"", `"minReadySeconds": 30`, 630 * time.Second},
		{"", `"progressDeadlineSeconds": 40`, 40 * time.Second},
		{" 20m ", `"progressDeadlineSeconds": 40`, 20 * time.Minute},
		{"15", `"progressDeadlineSeconds": 40`, 40 * time.Second},
		{"-1s", `"progressDeadlineSeconds": 40`, 40 * time.Second},
	} {
		w := newWorld(t, Deployment, v1.CauseTemplate, c.spec)
		w.Workload.Deadline = c.annotation
		w.Pods = []*Pod{failing(pending("a", "new"), v1.ProblemImagePull)}
		w.after(0, v1.StateProgressing)
		require.Equal(t, epoch.Add(c.want), w.wake)
		require.Equal(t, c.annotation == "15" || c.annotation == "-1s", len(settings(w.rollout.Problems)) == 1, "an annotation that is ignored is a problem")
		w.after(c.want-time.Millisecond, v1.StateProgressing)
		w.after(time.Millisecond, v1.StateFailed)
	}
}

func TestFlappingIsNotProgress(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 2, "progressDeadlineSeconds": 60`)
	w.status(rolling)
	w.Pods = []*Pod{pending("a", "new"), pending("b", "new")}
	w.after(0, v1.StateProgressing)
	w.Pods[0].ready = true
	w.after(50*time.Second, v1.StateProgressing)
	for range 5 {
		w.Pods[0].ready = !w.Pods[0].ready
		w.after(10*time.Second, v1.StateProgressing)
	}
	w.Pods[0].ready = true
	w.after(10*time.Second, v1.StateFailed)
}

func TestTheClockKeepsItsPlaceThroughAHoldAndARestart(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"progressDeadlineSeconds": 60`)
	w.status(rolling)
	w.Pods = []*Pod{ready("a", "old"), pending("b", "new")}
	w.after(0, v1.StateProgressing)
	w.Workload.Spec.Paused = true
	w.after(40*time.Second, v1.StateHeld)

	saved, err := json.Marshal(w.rollout)
	require.NoError(t, err)
	w.rollout = Rollout{}
	require.NoError(t, json.Unmarshal(saved, &w.rollout))

	w.after(time.Hour, v1.StateHeld)
	w.Workload.Spec.Paused = false
	w.after(time.Hour, v1.StateProgressing)
	w.after(19*time.Second, v1.StateProgressing)
	w.after(time.Second, v1.StateFailed)
}

func TestAPausedDeploymentIsHeldBeforeItsControllerLooksOnlyIfThatCannotChangeIt(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*world)
		want   v1.State
	}{
		"a new template":                         {func(*world) {}, v1.StateHeld},
		"one that has a ReplicaSet":              {func(w *world) { w.Revisions[0].Template = w.Workload.Spec.Template }, v1.StateProgressing},
		"one whose ReplicaSet may be on its way": {func(w *world) { w.rollout.Returned = true }, v1.StateProgressing},
		"a pause after the push":                 {func(w *world) { w.rollout.Generation-- }, v1.StateProgressing},
		"a creation, which may adopt one":        {func(w *world) { w.rollout.Cause = v1.CauseCreate }, v1.StateProgressing},
		"no pods wanted":                         {func(w *world) { w.Workload.Spec.Replicas, w.rollout.ZeroOK = 0, true }, v1.StateProgressing},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Deployment, v1.CauseTemplate, `"paused": true, "replicas": 1`)
			w.status(`{"observedGeneration": 1}`)
			w.Revisions, w.Pods, w.rollout.Generation = w.Revisions[:1], []*Pod{ready("a", "old")}, w.Workload.Generation
			c.change(w)
			w.after(0, c.want)
		})
	}
}

func TestAGracePeriodStopsTheClockOnlyWhileItLasts(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"progressDeadlineSeconds": 10, "strategy": {"type": "Recreate"}`)
	w.status(`{"observedGeneration": 2}`)
	w.Pods = []*Pod{terminating(ready("a", "old"), time.Minute)}
	w.after(0, v1.StateProgressing)
	w.after(waitingNamedAfter, v1.StateProgressing)
	require.Equal(t, epoch.Add(time.Minute), w.wake)
	w.after(time.Minute-waitingNamedAfter, v1.StateProgressing)
	w.after(10*time.Second, v1.StateFailed)
}

func TestAPodWatchThatLagsFailsNothing(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 2`)
	w.status(rolling)
	w.Pods = []*Pod{ready("web-0", "old"), pending("web-1", "new")}
	w.after(0, v1.StateProgressing)
	w.livePods = []*Pod{ready("web-0", "old"), ready("web-1", "new")}
	w.after(defaultDeadline, v1.StateProgressing)
}

func TestPodsFromTheLastTimeProveNoRollback(t *testing.T) {
	for _, kind := range []workload.Kind{Deployment, StatefulSet} {
		w := newWorld(t, kind, v1.CauseRollback, `"replicas": 2`)
		w.status(twoDone)
		w.Pods = []*Pod{ready("web-0", "new"), ready("web-1", "new")}
		w.livePods = []*Pod{ready("web-0", "new"), terminating(ready("web-1", "new"), time.Minute)}
		w.after(0, v1.StateProgressing)
		w.livePods = nil
		w.after(time.Second, v1.StateSucceeded)
	}
}

func TestAStatusThatIsNotObservedProvesNothing(t *testing.T) {
	for _, kind := range AppsKinds {
		w := newWorld(t, kind, v1.CauseTemplate, `"replicas": 1`)
		w.status(`{"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1, "updateRevision": "new",
			"desiredNumberScheduled": 1, "currentNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": 1}`)
		w.Pods = []*Pod{ready("web-0", "new")}
		w.after(0, v1.StateProgressing)
		w.after(defaultDeadline, v1.StateProgressing)
		require.Contains(t, w.rollout.Problems[0].Message, "controller has not acted")
	}
}

func TestAStatefulSetIsJudgedByItsPods(t *testing.T) {
	const partition = `, "updateStrategy": {"rollingUpdate": {"partition": 1}}`
	for name, c := range map[string]struct {
		spec string
		pods []*Pod
		want v1.State
	}{
		"a counted pod is terminating":   {"", []*Pod{ready("web-0", "new"), terminating(ready("web-1", "new"), time.Minute)}, v1.StateProgressing},
		"a counted pod is out of range":  {"", []*Pod{ready("web-0", "new"), ready("web-2", "new")}, v1.StateProgressing},
		"the new pod is below partition": {partition, []*Pod{ready("web-0", "new"), ready("web-1", "old")}, v1.StateProgressing},
		"the partition is done":          {partition, []*Pod{ready("web-0", "old"), ready("web-1", "new")}, v1.StateSucceeded},
		"the partition is an offset":     {partition + `, "ordinals": {"start": 5}`, []*Pod{ready("web-5", "old"), ready("web-6", "new")}, v1.StateSucceeded},
		"the strategy is unfamiliar":     {`, "updateStrategy": {"type": "InPlace"}`, []*Pod{ready("web-0", "new"), ready("web-1", "new")}, v1.StateSucceeded},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 2`+c.spec)
			w.status(`{"observedGeneration": 2, "replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "currentRevision": "old", "updateRevision": "new"}`)
			w.Pods = c.pods
			w.after(0, c.want)
			require.Equal(t, w.Workload.Spec.Strategy == "InPlace", len(w.rollout.Problems) == 1)
		})
	}
}

func TestADaemonSetNeedsEveryNode(t *testing.T) {
	w := newWorld(t, DaemonSet, v1.CauseTemplate, `"minReadySeconds": 0`)
	w.status(`{"observedGeneration": 2, "desiredNumberScheduled": 2, "currentNumberScheduled": 1, "updatedNumberScheduled": 1, "numberAvailable": 1}`)
	twin := ready("b", "new")
	twin.node = "node-of-a"
	w.Pods = []*Pod{ready("a", "new"), twin}
	w.after(0, v1.StateProgressing)
	w.Pods[1] = ready("b", "new")
	w.after(time.Second, v1.StateSucceeded)
}

func TestProblemsComeOnlyFromThisRevision(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.status(rolling)
	old := pending("a", "old")
	old.problems = []v1.Problem{{Type: v1.ProblemInvalidImage}}
	w.Pods = []*Pod{old, pending("b", "new")}
	w.after(0, v1.StateProgressing)
	require.Empty(t, w.rollout.Problems)
}

// The cached pods can be ahead of the workload, and have become ready only after it was replaced.
func TestARolloutThatIsReplacedAsItCompletes(t *testing.T) {
	for _, cause := range []v1.Cause{v1.CauseTemplate, v1.CauseRollback} {
		for status, want := range map[string]v1.State{twoDone: v1.StateSucceeded, rolling: v1.StateUnknown} {
			w := newWorld(t, StatefulSet, cause, `"replicas": 2`)
			w.status(status)
			w.Pods = []*Pod{ready("web-0", "new"), ready("web-1", "new")}
			require.Equal(t, want, End(w.rollout, w.Observation, Ending{Successor: "next"}, epoch).Rollout.State)
		}
	}
}

func TestPodsRefuteOnlyAStatusThatWasWrittenBeforeTheyWereRead(t *testing.T) {
	for outrun, want := range map[bool]v1.State{true: v1.StateUnknown, false: v1.StateSuperseded} {
		w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 2`)
		w.status(twoDone)
		w.Pods, w.Outrun = []*Pod{ready("web-0", "new"), pending("web-1", "new")}, outrun
		w.after(0, v1.StateProgressing)
		require.Equal(t, want, End(w.rollout, w.Observation, Ending{Successor: "next"}, epoch).Rollout.State)
	}
}

func TestAStatefulSetsRevisionsShowThatItHasNeverCompleted(t *testing.T) {
	const unready = `{"observedGeneration": 2, "updateRevision": "new", "currentRevision": %q, "replicas": %[2]d, "updatedReplicas": %[2]d}`
	for _, c := range []struct {
		strategy, current string
		pods              int
		since             int64
		want              stamp.Standing
	}{
		{"RollingUpdate", "old", 1, 2, stamp.Incomplete},
		{"RollingUpdate", "old", 0, 2, stamp.Incomplete},
		// In each of these it may have been complete earlier.
		{"RollingUpdate", "new", 1, 2, ""},
		{"OnDelete", "old", 1, 2, ""},
		{"RollingUpdate", "old", 2, 2, ""},
		{"RollingUpdate", "old", 1, 1, ""},
	} {
		w := &world{T: t, now: epoch}
		w.write(StatefulSet, fmt.Sprintf(`"replicas": 1, "updateStrategy": {"type": %q}`, c.strategy), fmt.Sprintf(unready, c.current, c.pods))
		require.Equal(t, c.want, foundSince(w.Workload, c.since).Standing, "%+v", c)
	}
}

func TestTheTrailGivesAVerdictOnlyWhereNoOtherIsPossible(t *testing.T) {
	for _, c := range []struct {
		status string
		since  int64
		after  time.Duration
		want   v1.State
	}{
		{oneDone, 2, time.Minute, v1.StateSucceeded},
		{rolling, 2, time.Minute, v1.StateSuperseded},
		{`{"observedGeneration": 1}`, 2, time.Minute, v1.StateSuperseded},
		// It may have failed first.
		{oneDone, 2, time.Hour, v1.StateUnknown},
		{rolling, 2, time.Hour, v1.StateUnknown},
		// It may have been complete earlier.
		{`{"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1}`, 2, time.Minute, v1.StateUnknown},
		{`{"observedGeneration": 1}`, 1, time.Minute, v1.StateUnknown},
	} {
		w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
		w.status(c.status)
		d := EndUnseen(w.rollout, foundSince(w.Workload, c.since), Ending{Successor: "next"}, epoch.Add(c.after))
		require.Equal(t, c.want, d.Rollout.State, "%+v", c)
	}
	var nothing *stamp.Found
	require.Equal(t, v1.StateUnknown, EndUnseen(Begin(v1.CauseCreate, false, epoch), nothing, Ending{}, epoch).Rollout.State)
}

func TestASuccessThatTheTrailShowsClearsItsProblems(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.status(oneDone)
	w.rollout.Problems = []v1.Problem{{Type: v1.ProblemProbe}}
	d := EndUnseen(w.rollout, foundSince(w.Workload, 2), Ending{Successor: "next"}, epoch.Add(time.Minute))
	require.Equal(t, v1.StateSucceeded, d.Rollout.State)
	require.Empty(t, d.Rollout.Problems)
	require.Equal(t, v1.EventProblemCleared, d.Events[0].Type)
}

func TestTheClockStopsOnlyForWhatAnOldPodCanExplain(t *testing.T) {
	unschedulable := pending("b", "new")
	unschedulable.problems = []v1.Problem{{Type: v1.ProblemUnschedulable}}
	for name, c := range map[string]struct {
		pod         *Pod
		createError string
		want        v1.State
	}{
		"no room yet":           {pod: unschedulable, want: v1.StateProgressing},
		"no quota yet":          {createError: "exceeded quota: pods", want: v1.StateProgressing},
		"no service account":    {createError: `serviceaccount "nope" not found`, want: v1.StateFailed},
		"a pod that only hangs": {pod: pending("b", "new"), want: v1.StateFailed},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Deployment, v1.CauseTemplate, `"progressDeadlineSeconds": 10`)
			w.status(`{"observedGeneration": 2}`)
			w.Revisions[1].CreateError = c.createError
			if w.Pods = []*Pod{terminating(ready("a", "old"), time.Hour)}; c.pod != nil {
				w.Pods = append(w.Pods, c.pod)
			}
			w.after(0, v1.StateProgressing)
			w.after(time.Minute, c.want)
		})
	}
}

func TestOtherOrdinalsCanMakeProgressAgain(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseCreate, `"replicas": 2`)
	w.status(rolling)
	w.Pods = []*Pod{ready("web-0", "new"), pending("web-1", "new")}
	w.after(0, v1.StateProgressing)

	w.Workload.Spec.FirstOrdinal = 10
	w.rollout.Retarget(w.now)
	w.after(0, v1.StateProgressing)
	w.Pods = append(w.Pods, ready("web-10", "new"))
	w.after(defaultDeadline-time.Second, v1.StateProgressing)
	w.after(defaultDeadline-time.Second, v1.StateProgressing)
}

// The watch of pods can show what a write did before the watch of workloads shows that write.
func TestOnlyALiveReadClearsAProblem(t *testing.T) {
	for _, kind := range AppsKinds {
		w := newWorld(t, kind, v1.CauseTemplate, `"replicas": 2`)
		w.status(`{"observedGeneration": 2, "desiredNumberScheduled": 2, "currentRevision": "old", "updateRevision": "new"}`)
		broken := pending("web-1", "new")
		broken.problems = []v1.Problem{{Type: v1.ProblemImagePull}}
		w.Pods = []*Pod{ready("web-0", "old"), broken}
		w.after(0, v1.StateProgressing)
		problems := w.rollout.Problems
		require.Len(t, problems, 1)

		w.livePods, w.Pods = w.Pods, w.Pods[:1]
		d := Judge(w.rollout, w.Observation, w.now)
		require.Equal(t, problems, End(d.Rollout, w.Observation, Ending{Successor: "next"}, w.now).Rollout.Problems)
		w.after(time.Second, v1.StateProgressing)
		require.Equal(t, problems, w.rollout.Problems, "the live read still shows it")
		require.Equal(t, w.now.Add(time.Second), w.wake)

		w.livePods = nil
		w.after(time.Second, v1.StateProgressing)
		require.Empty(t, w.rollout.Problems)
		require.Equal(t, v1.EventProblemCleared, w.last().Type)
	}
}

func TestASuccessorsPodIsNoOldPodToDelete(t *testing.T) {
	for revision, problems := range map[string]int{"old": 1, "unlisted": 1, "next": 0} {
		w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 2`)
		w.status(rolling)
		w.Revisions = append(w.Revisions, &Revision{Name: "web-next", UID: "next", Hash: "next", Number: 3, Template: "later"})
		w.Pods = []*Pod{ready("web-0", "old"), pending("web-1", revision)}
		w.after(0, v1.StateProgressing)
		require.Len(t, w.rollout.Problems, problems, revision)
	}
}

func TestAPodOfAnUnknownRevisionIsOldOnlyIfSomethingElseShowsIt(t *testing.T) {
	for name, c := range map[string]struct {
		revision     string
		age          time.Duration
		wantProblems int
	}{
		"it may be a successor's": {revision: "next", age: time.Second},
		"the status names it":     {revision: "old", age: time.Second, wantProblems: 1},
		"its age shows it":        {revision: "former", age: time.Hour, wantProblems: 1},
	} {
		w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
		w.status(`{"observedGeneration": 2, "replicas": 1, "currentRevision": "old", "updateRevision": "new"}`)
		w.Revisions, w.Pods = nil, []*Pod{pending("web-0", c.revision)}
		w.Pods[0].created = w.now.Add(-c.age)
		w.after(0, v1.StateProgressing)
		require.Len(t, w.rollout.Problems, c.wantProblems, name)
	}
}

func TestASuccessorsReplicaSetIsNoOldOneToScaleDown(t *testing.T) {
	for name, c := range map[string]struct {
		pods     []*Pod
		wantPods []string
	}{
		"alone":             {pods: []*Pod{pending("a", "next"), ready("b", "new")}},
		"beside an old one": {pods: []*Pod{pending("a", "next"), ready("b", "new"), ready("c", "old")}, wantPods: []string{"c"}},
	} {
		w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
		w.status(fmt.Sprintf(`{"observedGeneration": 2, "replicas": %d, "updatedReplicas": 1, "availableReplicas": %d}`, len(c.pods), len(c.pods)-1))
		w.Revisions, w.Pods = append(w.Revisions, &Revision{Name: "web-next", UID: "next", Number: 3, Template: "later"}), c.pods
		w.after(0, v1.StateProgressing)
		w.after(leftoverAfter, v1.StateProgressing)
		var blamed []string
		for _, p := range w.rollout.Problems {
			if p.Type == v1.ProblemOldPod {
				blamed = append(blamed, p.Pod)
			}
		}
		require.Equal(t, c.wantPods, blamed, name)
	}
}

func TestAPodOfALaterScaleIsNoOldPodToDelete(t *testing.T) {
	for counted, problems := range map[string]int{"1": 0, "2": 1} {
		w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
		w.status(`{"observedGeneration": 2, "updateRevision": "new", "replicas": ` + counted + `}`)
		w.Pods = []*Pod{ready("web-0", "new"), pending("web-1", "new")}
		w.after(0, v1.StateProgressing)
		require.Len(t, w.rollout.Problems, problems, counted)
	}
}
