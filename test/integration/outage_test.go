//go:build integration

package integration

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// during kills a server, and brings it back afterwards, also if the test fails.
func during(s *harness.Space, down *controlplane.Process, meanwhile func()) {
	down.Kill()
	defer func() {
		require.NoError(s, down.Start())
		require.NoError(s, installation.Await(s.Context()))
	}()
	meanwhile()
}

func TestAPushWhileTheWebhookIsDownHasNoActor(t *testing.T) {
	s := env.NewSpace(t)
	before := s.Roll(app{Image: s.Image(1)})
	var reply, created string
	during(s, installation.Webhook.Process, func() {
		reply = s.Apply(app{Image: s.Image(2)})
		created = s.Apply(app{Name: "other", Image: s.Image(1)})
	})
	require.Equal(t, before.Name, s.ID(reply), "the object still carries the former stamp")

	r := s.Wait(reply).Ends(v1.StateSucceeded)
	require.NotEqual(t, before.Name, r.Name)
	require.Nil(t, r.Spec.Actor)
	require.Equal(t, []string{s.Image(2)}, r.Spec.Images)
	require.Equal(t, before.Spec, s.Status(v1.StateSucceeded, before.Name).Spec)
	require.Equal(t, v1.CauseCreate, s.Wait(created).Ends(v1.StateSucceeded).Spec.Cause)
	require.NotNil(t, s.Roll(app{Image: s.Image(3)}).Spec.Actor)
}

func TestHistoryAndWaitersSurviveACrashOfTheRecorder(t *testing.T) {
	s := env.NewSpace(t)
	first := s.Roll(app{Image: s.Image(1)})
	reply := s.Apply(app{Image: s.Image(2), ConfigMap: "gate"})
	waiter := s.Wait(reply).Says("problem: ")
	doomed := s.Apply(app{Name: "doomed", Image: harness.Broken})
	s.Status(v1.StateProgressing, "deploy/doomed")

	during(s, installation.Recorder.Process, func() {
		s.Kubectl("create", "configmap", "gate")
		s.Kubectl("delete", "deploy/doomed")
		impatient := s.Wait(reply, "--timeout=1s").Result()
		require.Equal(t, 1, impatient.Code, "an outage is no verdict")
		require.Contains(t, impatient.Stderr, "the recorder is not reachable")
		waiter.Says("still trying")
		require.Contains(t, s.Kubectl("api-resources", "--api-group=rollstamp.dev"), "rolloutrecords")
	})

	require.Equal(t, s.ID(reply), waiter.Ends(v1.StateSucceeded).Name)
	s.StillTells(first)
	require.Len(t, s.History(app{}), 2)
	s.Wait(doomed).Ends(v1.StateUnknown)
}

func TestPushesWhileTheRecorderIsDownAreToldByTheTrail(t *testing.T) {
	s := env.NewSpace(t)
	s.Roll(app{Image: s.Image(1)})
	var good, broken, last string
	var many []string
	during(s, installation.Recorder.Process, func() {
		good = s.Apply(app{Image: s.Image(2)})
		s.Kubectl("rollout", "status", "deploy/web")
		broken = s.Apply(app{Image: harness.Broken})
		s.Kubectl("wait", "deploy/web", "--for=jsonpath={.status.replicas}=2")
		last = s.Apply(app{Image: s.Image(3)})
		for n := 1; n <= 12; n++ {
			many = append(many, s.Apply(app{Name: "busy", Image: s.Image(n)}))
		}
	})

	for reply, state := range map[string]v1.State{good: v1.StateSucceeded, broken: v1.StateSuperseded, last: v1.StateSucceeded} {
		r := s.Wait(reply).Ends(state)
		require.Equal(t, s.ID(reply), r.Name)
		require.Equal(t, "admin", r.Spec.Actor.Username)
	}
	s.Wait(many[11]).Ends(v1.StateSucceeded)
	for _, r := range s.History(app{Name: "busy"}) {
		require.Equal(t, v1.CauseTemplate, r.Spec.Cause)
	}
	// The trail does not reach back this far.
	s.Wait(many[1]).Ends(v1.StateUnknown)
	s.Status(v1.StateUnknown, "deploy/busy", "--generation", fmt.Sprint(s.Meta(many[1]).Generation))
}

func TestAStatefulSetOrDaemonSetThatCompletedInAnOutageSucceedsIfItsStatusIsBelieved(t *testing.T) {
	s := env.NewSpace(t)
	kinds := []string{"StatefulSet", "DaemonSet"}
	for _, kind := range kinds {
		s.Roll(app{Kind: kind, Image: s.Image(1)})
		s.Kubectl("rollout", "status", kind+"/web")
		s.Status(v1.StateSucceeded, kind+"/web") // the recorder has now seen that status
	}
	want := map[string]v1.State{}
	during(s, installation.Recorder.Process, func() {
		for _, kind := range kinds {
			complete := func(name string, image int, state v1.State) {
				want[s.Apply(app{Kind: kind, Name: name, Image: s.Image(image)})] = state
				s.Kubectl("rollout", "status", kind+"/"+name)
			}
			complete("web", 2, v1.StateSucceeded)
			complete("web", 3, v1.StateUnknown) // it may have been rolled back for crashing
			complete("web", 1, v1.StateUnknown) // its counts may be from the last time
			complete("web", 4, v1.StateSucceeded)
			complete("new", 1, v1.StateUnknown) // its status was never compared with its pods
			complete("new", 2, v1.StateSucceeded)
		}
	})
	for reply, state := range want {
		s.Wait(reply).Ends(state)
	}
}

func TestAScaleInAnOutageFailsNoRolloutThatHadCompleted(t *testing.T) {
	s := env.NewSpace(t)
	pushes := map[string]string{}
	for _, name := range []string{"applied", "scaled"} {
		s.Roll(app{Name: name, Image: s.Image(1)})
	}
	nowhere := app{Kind: "DaemonSet", Image: s.Image(1), NodeSelector: map[string]string{s.Namespace: "yes"}}
	s.Roll(nowhere)
	s.Kubectl("label", "node", "node-1", s.Namespace+"=yes")
	s.Kubectl("wait", "ds/web", "--for=jsonpath={.status.numberAvailable}=1")
	s.Status(v1.StateSucceeded, "ds/web")

	var zero, emptied string
	during(s, installation.Recorder.Process, func() {
		for _, name := range []string{"applied", "scaled"} {
			pushes[name] = s.Apply(app{Name: name, Image: s.Image(2)})
			s.Kubectl("rollout", "status", "deploy/"+name)
		}
		zero = s.Apply(app{Name: "applied", Image: s.Image(2), Replicas: new(int32(0))})
		s.Kubectl("scale", "deploy/scaled", "--replicas=0")
		nowhere.NodeSelector = map[string]string{"pool": "none"}
		emptied = s.Apply(nowhere)
	})
	s.Wait(pushes["applied"]).Ends(v1.StateSucceeded)
	require.Equal(t, v1.ReasonNoPods, s.Wait(zero).Ends(v1.StateSucceeded).Status.Reason)
	s.Wait(pushes["scaled"]).Ends(v1.StateUnknown)
	s.Wait(emptied).Ends(v1.StateHeld)
}

func TestALaterRollbackDoesNotMakeAnUnchangedApplyLookLikeAnUndo(t *testing.T) {
	s := env.NewSpace(t)
	s.Roll(app{Image: s.Image(1)})
	mine := s.Roll(app{Image: s.Image(2)})
	unchanged := s.Apply(app{Image: s.Image(2)})
	installation.Recorder.Kill()
	waiter := s.Wait(unchanged).Says("not answering")
	s.Kubectl("rollout", "undo", "deploy/web")
	require.NoError(t, errors.Join(installation.Recorder.Start(), installation.Await(t.Context())))
	require.Equal(t, mine.Name, waiter.Ends(v1.StateSucceeded).Name)
}
