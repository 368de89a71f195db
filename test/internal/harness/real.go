package harness

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// Real is the cluster that hack/e2e provides.
type Real struct {
	*Env
	// Root is the checkout. Image is the one to install, or empty if Rollstamp is there already.
	Root, Image string
}

// RealCluster reads what hack/e2e has set.
func RealCluster(t testing.TB) Real {
	root, kubeconfig := os.Getenv("E2E_ROOT"), os.Getenv("E2E_KUBECONFIG")
	require.NotEmpty(t, kubeconfig, "run this through make, so that it cannot touch a cluster by accident")
	kubectl, err := exec.LookPath("kubectl")
	require.NoError(t, err)
	return Real{Root: root, Image: os.Getenv("E2E_IMAGE"), Env: &Env{
		Kubeconfig: kubeconfig, Kubectl: kubectl, Helm: "helm", CLI: filepath.Join(root, "bin", "rollstamp"),
		Images: cmp.Or(os.Getenv("E2E_APP_IMAGES"), "localhost/app:v"), Cache: t.TempDir(),
	}}
}

// Install installs or upgrades the chart, with values as --set takes them.
func (r Real) Install(t testing.TB, values ...string) {
	s, colon := &Space{TB: t, Env: r.Env, Namespace: "rollstamp"}, strings.LastIndex(r.Image, ":")
	values = append(values, "image.repository="+r.Image[:colon], "image.tag="+r.Image[colon+1:])
	s.Must(s.Run("", r.Helm, "upgrade", "--install", "rollstamp", filepath.Join(r.Root, "charts", "rollstamp"), "--create-namespace", "--wait", "--set", strings.Join(values, ",")))
}
