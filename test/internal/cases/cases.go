// Package cases holds the hard cases that run under both the simulated kubelet and a real one.
package cases

import (
	"testing"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

type app = harness.App

// Run runs every case in a namespace of its own.
func Run(t *testing.T, env *harness.Env) {
	t.Helper()
	for _, group := range []map[string]func(*harness.Space){deploymentCases, raceCases, statefulSetCases, daemonSetCases, jobCases, pipelineCases, auditCases} {
		for name, run := range group {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(env.NewSpace(t))
			})
		}
	}
}
