//go:build e2e

// Package e2e runs the hard cases under a real kubelet. `make e2e` starts it through hack/e2e.
package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/cases"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func TestRealKubelet(t *testing.T) {
	root, kubeconfig := os.Getenv("E2E_ROOT"), os.Getenv("E2E_KUBECONFIG")
	require.NotEmpty(t, kubeconfig, "run this through `make e2e`, so that it cannot touch a cluster by accident")
	kubectl, err := exec.LookPath("kubectl")
	require.NoError(t, err)
	env := &harness.Env{
		Kubeconfig: kubeconfig, Kubectl: kubectl, Helm: "helm", CLI: filepath.Join(root, "bin", "rollstamp"),
		Images: cmp.Or(os.Getenv("E2E_APP_IMAGES"), "localhost/app:v"), Cache: t.TempDir(),
	}
	if image := os.Getenv("E2E_IMAGE"); image != "" {
		require.True(t, t.Run("the chart", func(t *testing.T) { testChart(t, env, filepath.Join(root, "charts", "rollstamp"), image) }))
	}
	t.Run("a pull error reaches the screen", func(t *testing.T) { testPullErrorDelay(env.NewSpace(t)) })
	cases.Run(t, env)
	for name, test := range containerTests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(env.NewSpace(t))
		})
	}
}

// testChart leaves Rollstamp installed.
func testChart(t *testing.T, env *harness.Env, chart, image string) {
	s, own := env.NewSpace(t), &harness.Space{TB: t, Env: env, Namespace: "rollstamp"}
	colon := strings.LastIndex(image, ":")
	helm := func(args ...string) {
		own.Must(own.Run("", env.Helm, append([]string{"upgrade", "--install", "rollstamp", chart, "--wait",
			"--set", "image.repository=" + image[:colon], "--set", "image.tag=" + image[colon+1:]}, args...)...))
	}

	s.Apply(harness.App{Image: s.Image(1)})
	early := s.Rollstamp("status", "deploy/web")
	require.Equal(t, 1, early.Code)
	require.Contains(t, early.Stderr, "does not have Rollstamp installed")

	own.Kubectl("create", "namespace", own.Namespace)
	own.Kubectl("label", "namespace", own.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	helm()
	require.Len(t, strings.Fields(own.Kubectl("get", "pods", "-o", "name", "-l", "app.kubernetes.io/component=webhook")), 2)

	// Once helm has returned, the very next write is stamped.
	pushed := s.Roll(harness.App{Name: "first", Image: s.Image(2)})
	require.NotNil(t, pushed.Spec.Actor)
	adopted := s.Start("", env.CLI, "wait", "deploy/web", "-o", "json").Ends(v1.StateSucceeded)
	require.Equal(t, v1.CauseAdopted, adopted.Spec.Cause)

	// An upgrade replaces every pod, and a waiter rides it out. This one also moves to Secrets that the user keeps.
	for _, component := range []string{"webhook", "recorder"} {
		secret := own.Kubectl("get", "secret", "rollstamp-"+component+"-tls", "-o", "jsonpath={.data}")
		own.Must(own.Run(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "my-`+component+`"}, "data": `+secret+`}`, env.Kubectl, "create", "-f", "-"))
	}
	bundle := func() string {
		return own.Kubectl("get", "apiservice/v1.rollstamp.dev", "mutatingwebhookconfiguration/rollstamp", "-o", "jsonpath={..caBundle} {..generation}")
	}
	before := bundle()
	waiter := s.Wait(s.Apply(harness.App{Image: s.Image(3), ConfigMap: "gate"})).Says("problem: ")
	helm("--set", "certificates.mode=existing,certificates.webhookSecret=my-webhook,certificates.recorderSecret=my-recorder")
	require.Equal(t, before, bundle(), "an upgrade must not touch the registration")
	s.Kubectl("create", "configmap", "gate")
	waiter.Ends(v1.StateSucceeded)
	require.Equal(t, pushed, s.Status(v1.StateSucceeded, pushed.Name))
	own.Start("", env.CLI, "wait", "sts/rollstamp-recorder", "-o", "json").Ends(v1.StateSucceeded)
	own.Start("", env.CLI, "wait", "deploy/rollstamp-webhook", "--for=drained", "-o", "json").Ends(v1.StateSucceeded)
}
