//go:build e2e

// Package e2e runs the hard cases under a real kubelet. `make e2e` starts it through hack/e2e.
package e2e

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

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
		testChart(t, env, root, image)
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
