package verdict

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

func TestAJumpOfTheClockIsNoTimeWithoutProgress(t *testing.T) {
	for jump, left := range map[time.Duration]time.Duration{time.Hour: 6 * time.Minute, -time.Hour: 10 * time.Minute} {
		w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
		w.Pods = []*Pod{pending("a", "new")}
		w.after(0, v1.StateProgressing)
		w.now = w.now.Add(4*time.Minute + jump)
		w.rollout.AllowForJump(jump, w.now)
		w.after(left-time.Second, v1.StateProgressing)
		w.after(time.Second, v1.StateFailed)
	}
}

func TestAReadFromBeforeTheDeadlineFailsNothing(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
	w.Pods = []*Pod{pending("a", "new")}
	w.after(0, v1.StateProgressing)
	w.Age = 2 * time.Minute
	w.after(11*time.Minute, v1.StateProgressing)
	require.Equal(t, w.now.Add(time.Second), w.wake)
	w.Age = time.Second
	w.after(time.Second, v1.StateFailed)
}

func TestAPodThatWasReadyInAnOutageFailsNothing(t *testing.T) {
	for wasReady, want := range map[bool]v1.State{true: v1.StateUnknown, false: v1.StateFailed} {
		w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
		w.Pods = []*Pod{pending("a", "new")}
		w.after(0, v1.StateProgressing)
		w.Pods[0].wasReady, w.Pods[0].unreadySince = wasReady, epoch.Add(time.Minute)
		w.rollout.Resume()
		w.after(time.Hour, want)
	}
}

func TestCachedPodsFromBeforeAnOutageRuleNothingOut(t *testing.T) {
	crashed := pending("a", "new")
	crashed.wasReady, crashed.unreadySince = true, epoch.Add(time.Minute)
	for want, live := range map[v1.State][]*Pod{v1.StateUnknown: {crashed}, v1.StateFailed: {crashed, ready("b", "old")}} {
		w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
		w.Pods = []*Pod{pending("a", "new"), ready("b", "old")}
		w.after(0, v1.StateProgressing)
		w.livePods = live
		w.rollout.Resume()
		w.after(2*time.Minute, v1.StateProgressing)
		w.after(time.Second, v1.StateProgressing)
		w.Pods = live
		w.after(time.Hour, want)
	}
}

func TestWhatAReplacedDeploymentsStatusProves(t *testing.T) {
	const rolling = `{"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "conditions": [{"type": "Progressing", "reason": "ReplicaSetUpdated"}]}`
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.status(rolling)
	require.Equal(t, stamp.Incomplete, foundSince(w.Workload, 2).Standing)
	require.Empty(t, foundSince(w.Workload, 1).Standing, "a pause or a scale may have reset the condition")

	w.status(strings.Replace(rolling, "ReplicaSetUpdated", v1.ReasonDeadlineExceeded, 1))
	found := foundSince(w.Workload, 2)
	for at, want := range map[time.Duration]v1.State{time.Minute: v1.StateSuperseded, time.Hour: v1.StateUnknown, -time.Hour: v1.StateUnknown} {
		require.Equal(t, want, EndUnseen(w.rollout, found, Ending{Successor: "next"}, epoch.Add(at)).Rollout.State, at)
	}
}

func TestADeploymentsCountsFromBeforeAQuickReturnProveNothing(t *testing.T) {
	w := newWorld(t, Deployment, v1.CauseTemplate, `"replicas": 1`)
	w.status(`{"observedGeneration": 2, "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}`)
	same := w.Workload.Spec.Template
	write := func(found string, standing stamp.Standing, changes ...workload.Change) stamp.Write {
		return stamp.Write{Time: epoch, Changes: changes, Found: &stamp.Found{Template: found, Standing: standing}}
	}
	const push, scale = workload.ChangeTemplate, workload.ChangeReplicas
	left, back := write(same, stamp.Complete, push), write("other", stamp.Incomplete, push)
	for name, c := range map[string]struct {
		trail []stamp.Write
		after time.Duration
		want  stamp.Standing
	}{
		"a create":                             {trail: []stamp.Write{{Time: epoch, Changes: workload.Changes{workload.ChangeCreate}}}, want: stamp.Complete},
		"a new template":                       {trail: []stamp.Write{write("first", "", push), back}, want: stamp.Complete},
		"a new template, scaled":               {trail: []stamp.Write{back, write(same, "", scale)}, want: stamp.Complete},
		"a return":                             {trail: []stamp.Write{left, back}},
		"a return by way of two others":        {trail: []stamp.Write{left, write("first", "", push), back}},
		"a return, and an edit":                {trail: []stamp.Write{left, back, write(same, "")}},
		"a return long ago":                    {trail: []stamp.Write{left, back}, after: staleCountsLimit + time.Second, want: stamp.Complete},
		"a return from a complete template":    {trail: []stamp.Write{left, write("other", stamp.Complete, push)}, want: stamp.Complete},
		"a scale":                              {trail: []stamp.Write{write(same, stamp.Complete, scale)}, want: stamp.Complete},
		"a scale there and back":               {trail: []stamp.Write{write(same, stamp.Complete, scale), write(same, "", scale)}},
		"a scale back from a complete rollout": {trail: []stamp.Write{write(same, stamp.Complete, scale), write(same, stamp.Complete, scale)}, want: stamp.Complete},
	} {
		next := &stamp.Stamp{Write: stamp.Write{Time: epoch.Add(c.after)}, Trail: c.trail}
		assert.Equal(t, c.want, Found(w.Workload, next).Standing, name)
	}
}

func TestAStatusThatMayBeADeletedNamesakesPassesNothing(t *testing.T) {
	const counts = `"replicas": 2, "updatedReplicas": 2, "availableReplicas": 2, "currentRevision": "new", "updateRevision": "new",
		"desiredNumberScheduled": 2, "currentNumberScheduled": 2, "updatedNumberScheduled": 2, "numberAvailable": 2`
	for kind, want := range map[workload.Kind]v1.State{
		Deployment: v1.StateSucceeded, StatefulSet: v1.StateUnknown, DaemonSet: v1.StateUnknown,
	} {
		// The namesake's generation may be ahead, or the very same.
		for _, observed := range []int{2, 12} {
			t.Run(fmt.Sprintf("%s/observed %d", kind, observed), func(t *testing.T) {
				w := newWorld(t, kind, v1.CauseCreate, `"replicas": 2`)
				w.status(fmt.Sprintf(`{"observedGeneration": %d, %s}`, observed, counts))
				for _, ending := range []Ending{{Successor: "next"}, {}} {
					assert.Equal(t, want, End(w.rollout, w.Observation, ending, epoch).Rollout.State, "as the watch shows it")
					assert.Equal(t, want, EndUnseen(w.rollout, foundSince(w.Workload, 2), ending, epoch).Rollout.State, "as the next stamp shows it")
				}
			})
		}
	}
}

func TestADaemonSetThatItsControllerHasYetToSeeIsNotDoneForLackOfNodes(t *testing.T) {
	w := newWorld(t, DaemonSet, v1.CauseCreate, `"minReadySeconds": 0`)
	w.rollout.ZeroOK = true
	w.status(`{"observedGeneration": 2}`)
	revisions := w.Revisions
	w.Revisions = nil
	w.after(0, v1.StateProgressing)
	w.Revisions = revisions
	w.after(time.Second, v1.StateSucceeded)
}

func TestAStatefulSetsOrDaemonSetsStatusCountsOnceItIsKnownToBeItsOwn(t *testing.T) {
	const atRest = `{"observedGeneration": %d, "currentRevision": "new", "updateRevision": "new", "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1,
		"desiredNumberScheduled": 1, "currentNumberScheduled": 1, "updatedNumberScheduled": 1, "numberReady": 1, "numberAvailable": 1}`
	orphan := ready("web-0", "new")
	orphan.created = epoch.Add(-2 * time.Hour)
	for _, kind := range []workload.Kind{StatefulSet, DaemonSet} {
		for name, c := range map[string]struct {
			// These describe the earlier rollout.
			observed int
			pods     []*Pod
			// returned is true if the later one brings a former template back.
			returned bool
			want     v1.State
		}{
			"its status has agreed with its pods":          {2, []*Pod{ready("web-0", "new")}, false, v1.StateSucceeded},
			"it has never had pods":                        {2, nil, false, v1.StateUnknown},
			"its status was of a generation that it lacks": {7, []*Pod{ready("web-0", "new")}, false, v1.StateUnknown},
			"it has adopted a pod":                         {2, []*Pod{orphan}, false, v1.StateUnknown},
			"the counts may be from the last time":         {2, []*Pod{ready("web-0", "new")}, true, v1.StateUnknown},
		} {
			t.Run(kind.String()+", "+name, func(t *testing.T) {
				w := newWorld(t, kind, v1.CauseCreate, `"replicas": 1`)
				w.status(fmt.Sprintf(atRest, c.observed))
				w.Pods, w.Workload.Created = c.pods, epoch.Add(-time.Hour)
				later := Begin(v1.CauseTemplate, false, epoch)
				later.Follow(Judge(w.rollout, w.Observation, epoch).Rollout)
				later.Returned, w.Pods = c.returned, nil

				ending := Ending{Successor: "next"}
				assert.Equal(t, c.want, End(later, w.Observation, ending, epoch).Rollout.State, "as the watch shows it")
				assert.Equal(t, c.want, EndUnseen(later, foundSince(w.Workload, 2), ending, epoch).Rollout.State, "as the next stamp shows it")
				assert.Equal(t, v1.StateUnknown, EndUnseen(later, foundSince(w.Workload, 2), ending, epoch.Add(time.Hour)).Rollout.State, "its deadline may have passed first")
				ending.Rollback = true
				assert.Equal(t, v1.StateUnknown, EndUnseen(later, foundSince(w.Workload, 2), ending, epoch).Rollout.State, "its pods may have been crashing")
			})
		}
	}
}

func TestAStampShowsNoStatefulSetAtRestBeforeItsControllerEndsTheUpdate(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
	w.status(`{"observedGeneration": 2, "currentRevision": "old", "updateRevision": "new", "replicas": 1, "updatedReplicas": 1, "availableReplicas": 1}`)
	require.Empty(t, foundSince(w.Workload, 2).Standing)
}

func TestAStatusThatALiveReadHasRefutedIsNoLongerBelieved(t *testing.T) {
	w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 2`)
	w.status(twoDone)
	w.Pods, w.rollout.OwnStatus = []*Pod{ready("web-1", "new"), ready("web-2", "new")}, true
	w.after(0, v1.StateProgressing)
	require.False(t, w.rollout.believesStatus(w.Workload))
}

func TestARefusedDeletionOfAnEarlierPodIsNoProblem(t *testing.T) {
	for created, problems := range map[time.Duration]int{0: 1, time.Minute: 0} {
		w := newWorld(t, StatefulSet, v1.CauseTemplate, `"replicas": 1`)
		w.Pods = []*Pod{ready("web-0", "old")}
		w.Pods[0].created = epoch.Add(created)
		w.Warnings = []*Warning{{Object: "web", Reason: warningFailedDelete, Message: "connection reset", Time: epoch.Add(time.Second)}}
		w.after(time.Minute, v1.StateProgressing)
		refusals := slices.DeleteFunc(w.rollout.Problems, func(p v1.Problem) bool { return p.Type != v1.ProblemOldPod })
		require.Len(t, refusals, problems, created)
	}
}
