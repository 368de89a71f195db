//go:build e2e

// Package e2e installs the chart, and runs the hard cases under a real kubelet. That is the main path, which `make e2e-main` runs.
// `make e2e` adds the files with the build tag full. Both start it through hack/e2e.
package e2e

import (
	"testing"

	"github.com/rollstamp/rollstamp/test/internal/cases"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// browserTests are set by the build tag full. A browser takes most of a small machine, so they run alone.
var browserTests map[string]func(*harness.Space)

func TestRealKubelet(t *testing.T) {
	cluster := harness.RealCluster(t)
	env := cluster.Env
	if cluster.Image != "" {
		testChart(t, cluster)
	}
	t.Run("a preset that is off is named", func(t *testing.T) { testPresetOff(env.NewSpace(t)) })
	for name, test := range browserTests {
		t.Run(name, func(t *testing.T) { test(env.NewSpace(t)) })
	}
	t.Run("the tutorial", func(t *testing.T) {
		t.Parallel()
		s := &harness.Space{TB: t, Env: env}
		followTutorial(s, cluster, tutorial(s, cluster)[1:]...)
	})
	cases.Run(t, env)
	for _, tests := range []map[string]func(*harness.Space){causeTests, containerTests, jobTests} {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(env.NewSpace(t))
			})
		}
	}
}
