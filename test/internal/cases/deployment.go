package cases

import (
	"slices"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

var deploymentCases = map[string]func(*harness.Space){
	"a good image replaces a good one": func(s *harness.Space) {
		require.Equal(s, v1.CauseCreate, s.Roll(app{Image: s.Image(1)}).Spec.Cause)
		reply := s.Kubectl("set", "image", "deploy/web", "app="+s.Image(2), "-o", "json")
		r := s.Wait(reply).Ends(v1.StateSucceeded)
		require.Equal(s, s.ID(reply), r.Name)
		require.Equal(s, v1.CauseTemplate, r.Spec.Cause)
		require.Equal(s, []string{s.Image(2)}, r.Spec.Images)
		require.Equal(s, s.Meta(reply).Generation, r.Spec.Generation)
		require.Equal(s, s.Meta(reply).UID, r.Spec.Workload.UID)
		require.Equal(s, "kubectl-set", r.Spec.Actor.FieldManager)
	},
	"the new pod is never ready while the old one stays ready": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1)})
		r := s.Wait(s.Apply(app{Image: s.Image(2), NeverReady: true, DeadlineSeconds: 5})).Ends(v1.StateFailed)
		require.Equal(s, v1.ReasonDeadlineExceeded, r.Status.Reason)
		require.GreaterOrEqual(s, r.Status.FinishedAt.Sub(r.Spec.StartedAt.Time), 5*time.Second)
	},
	"a good image is pushed after a deadline was exceeded": func(s *harness.Space) {
		exceedDeadline(s)
		s.Wait(s.Apply(app{Image: s.Image(2)})).Ends(v1.StateSucceeded)
	},
	"a good image is pushed paused after a deadline was exceeded": func(s *harness.Space) {
		exceedDeadline(s)
		r := s.Wait(s.Apply(app{Image: s.Image(2), Paused: true})).Ends(v1.StateHeld)
		require.Equal(s, v1.ReasonPaused, r.Status.Reason)
	},
	"a failed template is pushed again once its ConfigMap exists": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1)})
		a := app{Image: s.Image(2), ConfigMap: "settings"}
		first := s.FailOn(`configmap "settings" not found`, a, s.Apply(a))
		s.Wait(s.Apply(app{Image: harness.Broken, DeadlineSeconds: 3})).Ends(v1.StateFailed)
		awaitDeadlineCondition(s)
		s.Kubectl("create", "configmap", "settings")
		again := s.Wait(s.Apply(a)).Ends(v1.StateSucceeded)
		require.Equal(s, v1.CauseTemplate, again.Spec.Cause, "it had never run")
		require.Nil(s, s.Status(v1.StateFailed, first.Name).Status.RecoveredAt)
	},
	"a failed manifest is applied again unchanged": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1)})
		broken := app{Image: harness.Broken, DeadlineSeconds: 3}
		first := s.Wait(s.Apply(broken)).Ends(v1.StateFailed)
		reply := s.Apply(broken)
		require.Equal(s, first.Name, s.ID(reply))
		require.Equal(s, first.Name, s.Wait(reply).Ends(v1.StateFailed).Name)
	},
	"a container crashes twice and then runs": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1)})
		// The crashes would otherwise be over before a slow waiter has looked.
		waiter := s.Wait(s.Apply(app{Image: s.Image(2), CrashesTwice: true, ConfigMap: "gate"})).Says("waiting for rollout")
		s.Kubectl("create", "configmap", "gate")
		r := waiter.Says("exited with code 1").Ends(v1.StateSucceeded)
		require.Empty(s, r.Status.Problems)
		require.True(s, slices.ContainsFunc(harness.Events(r, v1.EventProblemCleared), func(e v1.Event) bool { return e.Problem.Type == v1.ProblemCrash }))
		require.Nil(s, s.Status(v1.StateSucceeded, r.Name).Status.DegradedAt)
	},
	"only replicas rises, past a quota": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1), Replicas: new(int32(1))})
		LimitPods(s, "1")
		more := app{Image: s.Image(1), Replicas: new(int32(3))}
		r := s.FailOn("exceeded quota", more, s.Apply(more))
		require.Equal(s, v1.CauseScale, r.Spec.Cause)
		require.Contains(s, r.Status.Message, "exceeded quota: few-pods")
	},
	"the workload is deleted midway": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1)})
		waiter := s.Wait(s.Apply(app{Image: s.Image(2), NeverReady: true})).Says("1 of 1 updated")
		s.Kubectl("delete", "deploy/web")
		s.Status(v1.StateDeleted, waiter.Ends(v1.StateDeleted).Name)
	},
	"an image name is malformed": func(s *harness.Space) {
		r := s.Wait(s.Apply(app{Image: "localhost/Not:A:Name"})).Ends(v1.StateFailed)
		require.Equal(s, v1.ReasonInvalidImageName, r.Status.Reason)
	},
	"the old pod ignores SIGTERM": func(s *harness.Space) {
		s.Roll(app{Image: s.Image(1), IgnoresSIGTERM: true})
		old := strings.TrimSpace(s.Kubectl("get", "pods", "-o", "name"))
		reply := s.Apply(app{Image: s.Image(2)})
		r := s.Wait(reply).Ends(v1.StateSucceeded)
		require.Contains(s, r.Status.Message, "1 old pod is still terminating")

		require.Equal(s, 14, s.Wait(reply, "--for=drained", "--timeout=1s").Result().Code)
		waiter := s.Wait(reply, "--for=drained").Says("waiting for rollout")
		s.Kubectl("delete", old, "--force", "--grace-period=0")
		require.NotNil(s, waiter.Ends(v1.StateSucceeded).Status.DrainedAt)
	},
}

// exceedDeadline leaves a Deployment with Kubernetes' own ProgressDeadlineExceeded on it.
func exceedDeadline(s *harness.Space) {
	s.Roll(app{Image: s.Image(1)})
	s.Wait(s.Apply(app{Image: harness.Broken, DeadlineSeconds: 3})).Ends(v1.StateFailed)
	awaitDeadlineCondition(s)
}

func awaitDeadlineCondition(s *harness.Space) {
	s.Kubectl("wait", "deploy/web", "--for=condition=Progressing=False", "--timeout="+harness.Patience.String())
}

// LimitPods sets a quota named few-pods, and waits until it is enforced.
func LimitPods(s *harness.Space, pods string) {
	s.Kubectl("create", "quota", "few-pods", "--hard=pods="+pods)
	s.Kubectl("wait", "quota/few-pods", "--for=jsonpath={.status.used.pods}", "--timeout="+harness.Patience.String())
	s.Eventually("the quota to be enforced", func() bool {
		return strings.Contains(s.Run("", s.Env.Kubectl, "run", "extra", "--image", s.Image(1), "--dry-run=server").Stderr, "exceeded quota")
	})
}
