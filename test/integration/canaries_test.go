//go:build integration

package integration

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// These tests play the canary controllers, to cover the chart's rules and rights, and the CLI.
// The recorder's own tests replay what the real controllers did.

func TestAnArgoRolloutFromTheCommandLine(t *testing.T) {
	s := parallel(t)
	defer s.InstallCRD("argoproj.io/v1alpha1", "Rollout")()
	manifest := func(image int) string {
		return fmt.Sprintf(`{"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "web"},
			"spec": {"strategy": {"canary": {"steps": [{"setWeight": 20}, {"pause": {}}]}}, "template": {"spec": {"containers": [{"name": "app", "image": %q}]}}}}`, s.Image(image))
	}
	first := s.WrapApply(manifest(1)).Says("rollout/web")
	s.SetStatus("rollout/web", `{"observedGeneration": "1", "phase": "Healthy", "currentPodHash": "a", "stableRS": "a"}`)
	require.Equal(t, "admin", first.Ends(v1.StateSucceeded).Spec.Actor.Username)

	second := s.WrapApply(manifest(2)).Says("waiting for rollout")
	s.SetStatus("rollout/web", `{"observedGeneration": "2", "phase": "Paused", "currentPodHash": "b", "stableRS": "a", "currentStepIndex": 1, "pauseConditions": [{"reason": "CanaryPauseStep"}]}`)
	held := second.Ends(v1.StateHeld)
	require.Contains(t, held.Status.Message, "step 2 of 2 (pause); to go on: kubectl argo rollouts promote web -n "+s.Namespace)

	s.SetStatus("rollout/web", `{"observedGeneration": "2", "phase": "Degraded", "abort": true, "currentPodHash": "b", "stableRS": "a", "currentStepIndex": 0}`)
	aborted := s.Start("", env.CLI, "wait", "ro/web", "--wait-held", "-o", "json").Ends(v1.StateFailed)
	require.Equal(t, held.Name, aborted.Name)
	require.Contains(t, aborted.Status.Message, "it was aborted at step 2 of 2")
	refused(t, s.Rollstamp("undo", aborted.Name), "kubectl argo rollouts undo web -n "+s.Namespace)
}

func TestAFlaggerTargetFromTheCommandLine(t *testing.T) {
	s := parallel(t)
	defer s.InstallCRD("flagger.app/v1beta1", "Canary")()
	s.Roll(app{Image: s.Image(1), Replicas: new(int32(0))})
	s.Must(s.Run(`{"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "metadata": {"name": "web"}, "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}}`,
		env.Kubectl, "create", "-f", "-"))
	s.SetStatus("canary/web", `{"phase": "Initialized", "lastAppliedSpec": "a", "lastPromotedSpec": "a"}`)

	// The recorder finds a new CRD within seconds, and until then takes the target for a plain Deployment.
	image := 1
	s.Eventually("the Canary to be known", func() bool {
		image++
		id := s.ID(s.Kubectl("set", "image", "deploy/web", fmt.Sprint("app=localhost/app:probe-", image), "-o", "json"))
		return s.Rollstamp("status", id).Code == 14
	})
	pushed := wrap(s, app{}, "kubectl set image deploy/web app="+s.Image(2)).Says("waiting for rollout")
	s.SetStatus("canary/web", `{"phase": "Progressing", "canaryWeight": 10, "lastAppliedSpec": "b", "lastPromotedSpec": "a"}`)
	pushed.Says("a canary weight of 10%")
	s.SetStatus("canary/web", `{"phase": "Failed", "lastAppliedSpec": "b", "lastPromotedSpec": "a"}`)
	failed := pushed.Ends(v1.StateFailed)
	require.Contains(t, failed.Status.Message, "Flagger rolled it back at a canary weight of 10%")
	refused(t, s.Rollstamp("undo", failed.Name), "Flagger runs the canaries of deployment/web")
}
