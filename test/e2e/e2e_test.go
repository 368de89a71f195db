//go:build e2e

// Package e2e runs the hard cases under a real kubelet. `make e2e` starts it through hack/e2e.
package e2e

import (
	"testing"

	"github.com/rollstamp/rollstamp/test/internal/cases"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func TestRealKubelet(t *testing.T) {
	cluster := harness.RealCluster(t)
	env := cluster.Env
	if cluster.Image != "" {
		testChart(t, cluster)
	}
	t.Run("a pull error reaches the screen", func(t *testing.T) { testPullErrorShows(env.NewSpace(t)) })
	t.Run("the page shows pushes as they happen", func(t *testing.T) { testThePage(env.NewSpace(t)) })
	t.Run("the page shows a large backup", func(t *testing.T) { testThePageOnALargeBackup(&harness.Space{TB: t, Env: env, Namespace: "default"}) })
	cases.Run(t, env)
	for name, test := range containerTests {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(env.NewSpace(t))
		})
	}
}
