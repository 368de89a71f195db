//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollstamp/rollstamp/internal/testhelpers/porttest"
)

func TestTheKubeconfigOfTerraformsProviderIsProxiedAsItIs(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	own := strings.TrimPrefix(s.KubeconfigOf(nil), "KUBECONFIG=")
	// This one has the same names for a cluster that does not answer, and a second context there.
	config, err := clientcmd.LoadFromFile(own)
	require.NoError(t, err)
	elsewhere, both := filepath.Join(t.TempDir(), "elsewhere"), filepath.Join(t.TempDir(), "both")
	current := config.Contexts[config.CurrentContext]
	config.Clusters["dead"], config.Contexts["dead"] = config.Clusters[current.Cluster].DeepCopy(), current.DeepCopy()
	config.Clusters["dead"].Server, config.Contexts["dead"].Cluster = deadServer(t), "dead"
	require.NoError(t, clientcmd.WriteToFile(*config, both))
	config.Clusters[current.Cluster] = config.Clusters["dead"]
	require.NoError(t, clientcmd.WriteToFile(*config, elsewhere))

	for i, c := range []struct{ variables, flags []string }{
		{variables: []string{"KUBE_CONFIG_PATH=" + own, "KUBECONFIG=" + elsewhere}},
		{variables: []string{"KUBE_CONFIG_PATH=" + own, "KUBECONFIG=" + elsewhere + ":" + own}},
		{variables: []string{"KUBE_CONFIG_PATH=" + both, "KUBECONFIG=" + both}, flags: []string{"--context=dead"}},
		{variables: []string{"KUBE_CONFIG_PATH=~/kubeconfig", "HOME=" + filepath.Dir(own), "KUBECONFIG="}},
		{variables: []string{"KUBE_CONFIG_PATHS=" + own + ":" + elsewhere, "KUBECONFIG=" + elsewhere}},
	} {
		script := `KUBECONFIG=$KUBE_CONFIG_PATH$KUBE_CONFIG_PATHS kubectl set image deploy/web app=` + s.Image(2+i)
		records, _ := s.With(c.variables...).WrapScript(script, c.flags...).Exits(0)
		require.Equal(t, []string{s.Image(2 + i)}, records[0].Spec.Images)
	}

	missing := filepath.Join(t.TempDir(), "to-be-written")
	s.With("KUBE_CONFIG_PATH="+missing).WrapScript(`test "$KUBE_CONFIG_PATH" = `+missing, "--allow-none").Exits(0)
	s.With("KUBE_CONFIG_PATH="+own, "KUBE_HOST=set").WrapScript(`test "$KUBE_CONFIG_PATH" = `+own, "--allow-none").Exits(0)
	require.NoError(t, os.WriteFile(missing, []byte("{"), 0o600))
	_, said := s.With("KUBE_CONFIG_PATH=" + missing).WrapScript("true").Exits(1)
	require.Contains(t, said, "cannot use the kubeconfig in KUBE_CONFIG_PATH")
}

func deadServer(t *testing.T) string {
	port, err := porttest.Reserve()
	require.NoError(t, err)
	return fmt.Sprint("https://127.0.0.1:", port)
}
