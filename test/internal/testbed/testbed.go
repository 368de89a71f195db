// Package testbed gives a test a control plane of its own, with this checkout's Rollstamp on it.
package testbed

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// Testbed lasts until its test ends. Its logs stay if the test has failed.
type Testbed struct {
	*controlplane.Installation
	Cluster *controlplane.Cluster
	Env     *harness.Env
}

// Start returns once writes are stamped and questions are answered.
func Start(t testing.TB, wiring controlplane.Wiring) Testbed {
	b := StartBare(t)
	var err error
	b.Installation, err = b.Cluster.Install(t.Context(), filepath.Join(filepath.Dir(b.Env.CLI), "rollstamp-server"), wiring)
	require.NoError(t, err)
	b.Env.Bare = false
	return *b
}

// StartBare returns a control plane with no Rollstamp on it.
func StartBare(t testing.TB) *Testbed {
	set, err := programs.Find(t.Context(), os.Stderr)
	require.NoError(t, err)
	bin, err := set.Build(t.Context())
	require.NoError(t, err)
	dir, err := os.MkdirTemp("", "rollstamp-test-")
	require.NoError(t, err)

	var b Testbed
	b.Cluster, err = controlplane.Start(t.Context(), set, dir)
	require.NoError(t, err)
	t.Cleanup(func() {
		b.Cluster.Stop()
		if b.Installation != nil {
			assert.NoError(t, b.CheckLogs())
		}
		if t.Failed() {
			t.Log("The logs are in", dir)
		} else {
			assert.NoError(t, os.RemoveAll(dir))
		}
	})
	b.Env = NewEnv(set, bin, b.Cluster.Kubeconfig, dir)
	b.Env.Bare = true
	return &b
}

// NewEnv describes a cluster with simulated nodes. bin holds Rollstamp's programs, and dir may be written to.
func NewEnv(set programs.Set, bin, kubeconfig, dir string) *harness.Env {
	return &harness.Env{
		Kubeconfig: kubeconfig, Kubectl: filepath.Join(set.Folder, "kubectl"), Helm: filepath.Join(set.Folder, "helm"),
		CLI: filepath.Join(bin, "rollstamp"), Images: "localhost/app:v", Cache: filepath.Join(dir, "cache"),
	}
}
