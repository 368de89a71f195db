//go:build integration

package integration

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// kindsValue is the installation's. The CRDs come only with the tests here, so all other tests show that their absence harms nothing.
const kindsValue = `{"presets": ["argo-rollouts", "flagger"], "jobSelector": "!queue", "custom": [
	{"apiVersion": "example.com/v1", "kind": "Service", "resource": "services", "template": "spec.template",
		"current": "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'True')",
		"failed": "status.conditions.filter(e, e.type == 'Ready').all(e, e.status == 'False')",
		"held": "has(spec.paused) && spec.paused"},
	{"apiVersion": "example.com/v1", "kind": "Deployment", "resource": "deployments", "current": "status.phase == 'Running'"}]}`

const example = "example.com/v1"

func TestACustomKindIsJudgedByItsExpressions(t *testing.T) {
	s := parallel(t)
	remove := s.InstallCRD(example, "Service")
	const object = "services.example.com/web"
	push := func(a app) *harness.Running { return s.WrapApply(a.As(example, "Service")).Says("waiting for rollout") }
	report := func(generation int, ready string) {
		s.SetStatus(object, fmt.Sprintf(`{"observedGeneration": %d, "conditions": [{"type": "Ready", "status": %q, "reason": "RevisionMissing", "message": "no such image"}]}`, generation, ready))
	}
	first := push(app{Image: s.Image(1)})
	report(1, "True")
	good := first.Ends(v1.StateSucceeded)
	require.Equal(t, "example.com", good.Spec.Workload.Group)
	require.Equal(t, "admin", good.Spec.Actor.Username)
	require.Equal(t, []string{s.Image(1)}, good.Spec.Images)

	// The status that the first push left decides neither of these.
	overtaken := push(app{Image: s.Image(2)})
	broken := push(app{Image: harness.Broken})
	overtaken.Ends(v1.StateSuperseded)
	s.SetStatus(object, `{"observedGeneration": 3}`)
	broken.Says("the failed expression for Service cannot be evaluated: no such key: conditions")
	s.Status(v1.StateProgressing, object)
	report(3, "False")
	require.Contains(t, broken.Ends(v1.StateFailed).Status.Message, "no such image")

	paused := push(app{Image: s.Image(4), Paused: true})
	report(4, "Unknown")
	held := paused.Ends(v1.StateHeld)
	refused(t, s.Rollstamp("undo", held.Name), "deploy the former one again")

	remove()
	s.Start("", env.CLI, "wait", held.Name, "--wait-held", "-o", "json").Ends(v1.StateDeleted)
	s.StillTells(s.Status(v1.StateSucceeded, good.Name))
	s.Roll(app{Image: s.Image(1)})
	defer s.InstallCRD(example, "Service")()
	again := push(app{Image: s.Image(5)})
	report(1, "True")
	again.Ends(v1.StateSucceeded)
}

func TestACustomKindWithNoGenerationAndTheNameOfAnother(t *testing.T) {
	s := parallel(t)
	defer s.InstallCRD(example, "Deployment")()
	const object = "deployments.example.com/web"
	builtin := s.Roll(app{Image: s.Image(1)})
	push := func(image int) *harness.Running {
		manifest := app{Image: s.Image(image)}.As(example, "Deployment")
		return s.Wait(s.Must(s.Run(manifest, env.Kubectl, "apply", "-f", "-", "-o", "json"))).Says("waiting for rollout")
	}
	first := push(1)
	s.SetStatus(object, `{"phase": "Running"}`)
	first.Ends(v1.StateSucceeded)

	second := push(2)
	s.Status(v1.StateProgressing, object)
	s.SetStatus(object, `{"phase": "Running", "revision": 2}`)
	second.Ends(v1.StateSucceeded)

	require.Equal(t, builtin.Name, s.Status(v1.StateSucceeded, "deploy/web").Name)
	require.Len(t, s.History(app{}), 1)
	require.Len(t, s.Records(s.Must(s.Rollstamp("history", object, "-o", "json"))), 2)
}

func TestWhatIsNotJudgedIsNamed(t *testing.T) {
	s := parallel(t)
	defer s.InstallCRD("unjudged.example.com/v1", "Pool")()
	withTemplate := app{Name: "workers", Image: harness.Broken}.As("unjudged.example.com/v1", "Pool")
	_, said := s.WrapApply(harness.Manifests(app{Image: s.Image(1)}) + "---\n" + withTemplate).Exits(0)
	require.Contains(t, said, "Not judged: pool.unjudged.example.com/workers; to have it judged, add {apiVersion: unjudged.example.com/v1, kind: Pool, resource: pools, current: EXPRESSION} to the chart's kinds.custom")

	pool := func(size int) string {
		return fmt.Sprintf(`{"apiVersion": "unjudged.example.com/v1", "kind": "Pool", "metadata": {"name": "db"}, "spec": {"size": %d}}`, size)
	}
	_, said = s.WrapApply(pool(1), "--allow-none").Exits(0)
	require.NotContains(t, said, "Not judged")
	owner := fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": "unjudged.example.com/v1", "kind": "Pool", "name": "db", "uid": %q}]}}`,
		s.Kubectl("get", "pool/db", "-o", "jsonpath={.metadata.uid}"))
	s.Kubectl("run", "db-0", "--image", s.Image(1), "--overrides", owner)
	_, said = s.WrapApply(pool(2)).Exits(1)
	require.Contains(t, said, "Not judged: pool.unjudged.example.com/db")
	require.NotContains(t, said, "no pods were replaced")
}

func TestABadExpressionIsRefusedAtStart(t *testing.T) {
	s := parallel(t)
	for _, server := range []string{"webhook", "recorder"} {
		result := s.Command("", filepath.Join(filepath.Dir(env.CLI), "rollstamp-server"), server,
			"--kinds={custom: [{apiVersion: example.com/v1, kind: Pool, resource: pools, current: 'status.ready == == 1'}]}").Result()
		require.NotZero(t, result.Code)
		require.Contains(t, result.Stderr, "kinds.custom[0].current, line 1, column 17")
	}
}
