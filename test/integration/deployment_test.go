//go:build integration

package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/cases"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

func onlyPod(s *harness.Space) string {
	pods := strings.Fields(s.Kubectl("get", "pods", "-o", "name"))
	require.Len(s, pods, 1)
	return pods[0]
}

func TestANeverReadyPodFailsWithNoOldPodLeft(t *testing.T) {
	t.Parallel()
	for name, a := range map[string]app{"maxUnavailable 100%": {MaxUnavailable: "100%"}, "Recreate": {Recreate: true}} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			a.Image = s.Image(1)
			s.Roll(a)
			a.Image, a.NeverReady = s.Image(2), true
			r := s.FailOn("does not pass its readiness probe", a, s.Apply(a))
			require.Equal(t, v1.PodCounts{Wanted: 1, Updated: 1}, *r.Status.Pods)
		})
	}
}

// Kubernetes never finishes such a rollout, and does not say so.
func TestRecreateWithOtherReplicasDuringARollingUpdateFails(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	s.Apply(app{Image: harness.Broken})
	s.Kubectl("wait", "deploy/web", "--for=jsonpath={.status.replicas}=2")
	stuck := s.Kubectl("patch", "deploy/web", "-o", "json", "-p", `{"spec": {"replicas": 3, "strategy": {"type": "Recreate", "rollingUpdate": null},
		"template": {"spec": {"containers": [{"name": "app", "image": "`+s.Image(2)+`"}]}}}}`)
	s.FailOn("so scale the old ones to 0", app{}, stuck)
}

func TestAResumeJoinsTheLastPushOfThePause(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	s.Kubectl("rollout", "pause", "deploy/web")
	a := s.Kubectl("set", "image", "deploy/web", "app="+s.Image(2), "-o", "json")
	s.Wait(a).Ends(v1.StateHeld)
	b := s.Kubectl("set", "image", "deploy/web", "app="+s.Image(3), "-o", "json")
	s.Wait(b).Ends(v1.StateHeld)

	// The pause outlasts a deadline, which is lifted again so that a slow machine cannot miss it afterwards.
	s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"=1s")
	s.Wait(b, "--wait-held", "--timeout=2s").Ends(v1.StateHeld)
	s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"-")
	resume := s.Kubectl("rollout", "resume", "deploy/web", "-o", "json")

	require.Equal(t, s.ID(b), s.Wait(resume).Ends(v1.StateSucceeded).Name)
	require.Equal(t, s.ID(b), s.Status(v1.StateSucceeded, s.ID(resume)).Name)
	require.Equal(t, s.ID(b), s.Wait(a).Ends(v1.StateSuperseded).Status.SupersededBy)
}

func TestScalingToZeroHidesNoFailure(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	broken := app{Image: harness.Broken, Replicas: new(int32(1))}
	failed := s.FailOn("ErrImagePull", broken, s.Apply(broken))
	stillFailed := func() {
		t.Helper()
		s.Eventually("the pods to go", func() bool { return s.Kubectl("get", "pods", "-o", "name") == "" })
		r := s.Status(v1.StateFailed, "deploy/web")
		require.Equal(t, failed.Name, r.Name)
		require.Nil(t, r.Status.RecoveredAt)
	}
	s.Kubectl("scale", "deploy/web", "--replicas=0")
	stillFailed()

	s.Kubectl("scale", "deploy/web", "--replicas=1")
	broken.Replicas = new(int32(0))
	s.Wait(s.Apply(broken)).Ends(v1.StateFailed)
	stillFailed()

	// Nor by way of a Scale rollout.
	broken.Replicas = new(int32(2))
	s.Apply(broken)
	broken.Replicas = new(int32(0))
	s.Wait(s.Apply(broken)).Ends(v1.StateFailed)
}

func TestScalingToZeroMidwayHolds(t *testing.T) {
	s := parallel(t)
	waiter := s.Wait(s.Apply(app{Image: s.Image(1), ConfigMap: "gate"})).Says("problem: ")
	s.Kubectl("scale", "deploy/web", "--replicas=0")
	held := waiter.Ends(v1.StateHeld)
	require.Equal(t, v1.ReasonScaledToZero, held.Status.Reason)

	s.Kubectl("create", "configmap", "gate")
	s.Kubectl("scale", "deploy/web", "--replicas=3")
	r := wait(s, "deploy/web").Ends(v1.StateSucceeded)
	require.Equal(t, held.Name, r.Name)
	require.EqualValues(t, 3, r.Status.Pods.Available)
}

func TestATemplateThatNeverRanIsJudgedWhenScaledUp(t *testing.T) {
	s := parallel(t)
	created := s.Roll(app{Image: harness.Broken, Replicas: new(int32(0))})
	require.Equal(t, v1.ReasonNoPods, created.Status.Reason)

	s.Kubectl("scale", "deploy/web", "--replicas=1")
	require.Equal(t, v1.CauseScale, s.ExpireDeadline(app{}, wait(s, "deploy/web").Says("ErrImagePull")).Spec.Cause)
	s.Status(v1.StateSucceeded, created.Name)
}

func TestAReplicaSetThatCannotBeCreatedIsAProblem(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	s.Kubectl("create", "quota", "few-revisions", "--hard=count/replicasets.apps=1")
	s.Kubectl("wait", "quota/few-revisions", "--for=jsonpath={.status.used}")
	next := app{Image: s.Image(2)}
	require.Contains(t, s.FailOn("few-revisions", next, s.Apply(next)).Status.Message, "few-revisions")
}

func TestALaterScaleSupersedesAnOpenOne(t *testing.T) {
	s := parallel(t)
	s.Kubectl("create", "configmap", "gate")
	a := app{Image: s.Image(1), ConfigMap: "gate", Replicas: new(int32(1))}
	s.Roll(a)
	s.Kubectl("delete", "configmap", "gate")
	a.Replicas = new(int32(3))
	up := s.Wait(s.Apply(a)).Says("problem: ")
	a.Replicas = new(int32(1))
	down := s.Wait(s.Apply(a)).Ends(v1.StateSucceeded)
	require.Equal(t, down.Name, up.Ends(v1.StateSuperseded).Status.SupersededBy)
}

func TestAskingForLessRecoversNoScale(t *testing.T) {
	s := parallel(t)
	replicas := func(n int32) app { return app{Image: s.Image(1), Replicas: &n} }
	s.Roll(replicas(1))
	cases.LimitPods(s, "1")
	reply := s.Apply(replicas(3))
	failed := s.FailOn("exceeded quota", app{}, reply)
	s.Roll(replicas(1))
	s.Wait(reply).Ends(v1.StateFailed)

	s.Kubectl("delete", "quota", "few-pods")
	s.Roll(replicas(3))
	require.NotNil(t, s.Status(v1.StateFailed, failed.Name).Status.RecoveredAt)
}

func TestAPausedDeploymentWithNoReplicaSetIsHeld(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1), Paused: true, Replicas: new(int32(0))})
	s.Wait(s.Apply(app{Image: s.Image(1), Paused: true, Replicas: new(int32(2))})).Ends(v1.StateHeld)
}

func TestAFailureCanRecover(t *testing.T) {
	s := parallel(t)
	a := app{Image: s.Image(1), ConfigMap: "settings"}
	reply := s.Apply(a)
	failed := s.FailOn("not found", a, reply)
	s.Kubectl("create", "configmap", "settings")
	s.Eventually("recovery", func() bool { return s.Rollstamp("status", "deploy/web").Code == 0 })

	byID := s.Status(v1.StateFailed, failed.Name)
	require.NotNil(t, byID.Status.RecoveredAt)
	require.Equal(t, failed.Status.FinishedAt, byID.Status.FinishedAt)
	for _, args := range [][]string{{"wait", "-f", "-"}, {"wait", "deploy/web", "--image", s.Image(1)}} {
		require.Regexp(t, `\nRecovered: .* it failed at \d+.* and completed after all at \d+`, s.Must(s.Run(reply, env.CLI, args...)))
	}
}

func TestACrashAfterSuccessDegrades(t *testing.T) {
	s := parallel(t)
	id := s.Roll(app{Image: s.Image(1)}).Name
	s.Kubectl("annotate", onlyPod(s), kubelet.Dead+"=true")
	s.Eventually("the entry", func() bool { return s.Status(v1.StateSucceeded, id).Status.DegradedAt != nil })
	require.Len(t, harness.Events(s.Status(v1.StateSucceeded, id), v1.EventDegraded), 1)
}

func TestAnEvictedOldPodDoesNotCount(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	evicted := onlyPod(s)
	s.Kubectl("patch", evicted, "--subresource=status", "-p", `{"status": {"phase": "Failed", "reason": "Evicted"}}`)
	require.NotNil(t, s.Roll(app{Image: s.Image(2)}).Status.DrainedAt)
	require.Equal(t, v1.CauseRollback, s.Roll(app{Image: s.Image(1)}).Spec.Cause)
	s.Kubectl("get", evicted)
}

func TestReadyIsNotYetAvailable(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := parallel(t)
			r := s.Roll(app{Kind: kind, Image: s.Image(1), MinReadySeconds: 4})
			// A pod's status holds whole seconds.
			require.Greater(t, r.Status.FinishedAt.Sub(r.Spec.StartedAt.Time), 3*time.Second)
		})
	}
}

func TestTheSameNameAgainIsAnotherWorkload(t *testing.T) {
	s := parallel(t)
	first := s.Apply(app{Image: harness.Broken})
	s.Kubectl("delete", "deploy/web", "--cascade=foreground")
	second := s.Roll(app{Image: s.Image(1)})

	require.Equal(t, v1.CauseCreate, second.Spec.Cause)
	require.NotEqual(t, second.Spec.Workload.UID, s.Wait(first).Ends(v1.StateDeleted).Spec.Workload.UID)
	require.Equal(t, second.Name, s.Status(v1.StateSucceeded, "deploy/web", "--generation=1").Name)
}

func TestAWorkloadFromBeforeTheInstallIsAdopted(t *testing.T) {
	s := parallel(t)
	r := wait(s, "-n", "default", "deploy/elder").Ends(v1.StateSucceeded)
	require.Equal(t, v1.CauseAdopted, r.Spec.Cause)
	require.Nil(t, r.Spec.Actor)
	require.Equal(t, r.Name, s.Wait(s.Kubectl("get", "-n", "default", "deploy/elder", "-o", "json")).Ends(v1.StateSucceeded).Name)
}

func TestADuplicatedReplicaSetIsAnEntry(t *testing.T) {
	s := parallel(t)
	id := s.Roll(app{Image: s.Image(1)}).Name
	hash := s.Kubectl("get", "rs", "-o", "jsonpath={.items[0].metadata.labels.pod-template-hash}")
	twin := strings.NewReplacer(hash, "twin", `"replicas": 1`, `"replicas": 0`, `"resourceVersion"`, `"selfLink"`).Replace(live(s, "rs/web-"+hash))
	s.Must(s.Run(twin, env.Kubectl, "create", "-f", "-"))

	var entries []v1.Event
	s.Eventually("the entry", func() bool {
		entries = harness.Events(s.Status(v1.StateSucceeded, id), v1.EventReplicaSetDuplicated)
		return len(entries) > 0
	})
	require.Contains(t, entries[0].Message, "web-twin")
	require.Contains(t, entries[0].Message, "web-"+hash)
	require.Len(t, s.History(app{}), 1)
}

// Above ten pods, a workload is judged once for several events. No last one may go unjudged.
func TestALargeWorkloadIsJudgedAfterItsLastEvent(t *testing.T) {
	s := env.NewSpace(t)
	large := app{Image: s.Image(1), Replicas: new(int32(40))}
	s.Roll(large)
	large.Image = s.Image(2)
	r := s.Roll(large)
	s.Kubectl("annotate", strings.Fields(s.Kubectl("get", "pods", "-o", "name"))[0], kubelet.Dead+"=true")
	s.Eventually("the one crash", func() bool { return s.Status(v1.StateSucceeded, r.Name).Status.DegradedAt != nil })
	large.Image = harness.Broken
	s.FailOn("problem: ErrImagePull", large, s.Apply(large))
}
