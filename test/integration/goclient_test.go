//go:build integration

package integration

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/query"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func TestTheExampleExitsAsTheCLIDoes(t *testing.T) {
	t.Parallel()
	s := env.NewSpace(t)
	_, viewer := s.ServiceAccount("view")
	superseded := s.ID(s.Apply(app{Image: harness.Broken}))
	succeeded := s.Roll(app{Image: s.Image(1)}).Name
	failed := s.FailOn("problem: ", app{}, s.Apply(app{Image: harness.Broken})).Name
	held := s.ID(s.Apply(app{Name: "paused", Image: s.Image(1), Paused: true}))
	for id, want := range map[string]int{succeeded: 0, failed: 10, superseded: 11, held: 13, "not-an-id": 1} {
		example := s.With(viewer).Command("", filepath.Join(filepath.Dir(env.CLI), "wait"), id).Result()
		require.Equal(t, want, example.Code, example.Stderr)
		require.Equal(t, want, s.With(viewer).Rollstamp("wait", id).Code)
		require.Equal(t, want != 1, strings.Contains(example.Stdout, "deployment/"), example.Stdout)
	}
}

func TestAProgramWaitsForItsOwnWrite(t *testing.T) {
	t.Parallel()
	s := env.NewSpace(t)
	s.Roll(app{Image: s.Image(1)})
	client, err := query.New(cluster.Config, query.Options{})
	require.NoError(t, err)
	push := func(image string, dryRun ...string) *appsv1.Deployment {
		patch := `{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "` + image + `"}]}}}}`
		reply, err := cluster.Client.AppsV1().Deployments(s.Namespace).Patch(t.Context(), "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{DryRun: dryRun})
		require.NoError(t, err)
		return reply
	}
	wait := func(reply *appsv1.Deployment) (query.Results, error) {
		target, err := query.ReplyOf("Deployment", reply)
		require.NoError(t, err)
		return client.Wait(t.Context(), query.WaitOptions{Timeout: harness.Patience, Claims: v1.Claims{"job": "7"}}, target)
	}

	dry, first, second := push(s.Image(3), metav1.DryRunAll), push(harness.Broken), push(s.Image(2))
	for reply, want := range map[*appsv1.Deployment]query.ExitCode{first: query.ExitSuperseded, second: query.ExitSucceeded} {
		results, err := wait(reply)
		require.NoError(t, err)
		require.Equal(t, want, results.ExitCode())
		require.Equal(t, reply.Annotations[v1.AnnotationID], results[0].Record.Name)
		require.Equal(t, "7", results[0].Record.Status.Claims["job"])
	}
	_, err = wait(dry)
	require.ErrorContains(t, err, "never stored this version")

	results, err := wait(push(s.Image(2)))
	require.NoError(t, err, "a write that changes nothing is about the rollout that it already had")
	require.Equal(t, second.Annotations[v1.AnnotationID], results[0].Record.Name)
}
