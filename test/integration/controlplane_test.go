//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

// These harm a control plane, so they share one of their own.
func TestAFaultOfTheControlPlaneOrOfRollstampIsNoFailure(t *testing.T) {
	t.Parallel()
	own := testbed.Start(t, controlplane.Wiring{})
	shows := func(s *harness.Space, metric, doctor, log string) {
		s.Eventually(metric, func() bool { return s.Metric(own.Recorder.Metrics, metric) > 0 })
		require.Regexp(s, doctor, s.Rollstamp("doctor").Stdout)
		logged, err := os.ReadFile(filepath.Join(own.Cluster.Dir, "recorder-0.log"))
		require.NoError(s, err)
		require.Contains(s, string(logged), log)
	}

	t.Run("the controller manager stalls", func(t *testing.T) {
		s := own.Env.NewSpace(t)
		s.Roll(app{Image: s.Image(1)})
		s.Roll(app{Name: "idle", Image: s.Image(1), Replicas: new(int32(0))})
		require.NoError(t, own.Cluster.ControllerManager.Signal(syscall.SIGSTOP))
		resume := func() { require.NoError(t, own.Cluster.ControllerManager.Signal(syscall.SIGCONT)) }
		defer resume()
		running := s.WrapApply(harness.Manifests(
			app{Image: s.Image(2), Deadline: "1s"}, app{Name: "idle", Image: s.Image(2), Replicas: new(int32(0)), Deadline: "1s"},
		), "--fail-fast=1s").Says("controller has not acted on the change")
		shows(s, "rollstamp_rollouts_awaiting_controller", "warn +controllers", "waiting for the controller manager")
		s.Status(v1.StateProgressing, "deploy/web")
		s.Kubectl("annotate", "deploy", "--all", v1.AnnotationProgressDeadline+"-")
		resume()
		running.Exits(0)
	})

	t.Run("the recorder may not list pods", func(t *testing.T) {
		s := own.Env.NewSpace(t)
		s.Roll(app{Image: s.Image(1)})
		reply := s.Apply(app{Image: harness.Broken})
		waiter := s.Wait(reply).Says("problem: ")
		setVerbs := func(verbs, allowed string) {
			s.Kubectl("patch", "clusterrole/rollstamp-recorder", "--type=json", "-p",
				`[{"op": "test", "path": "/rules/2/resources/0", "value": "pods"}, {"op": "replace", "path": "/rules/2/verbs", "value": `+verbs+`}]`)
			s.Eventually("that to take effect", func() bool {
				return s.Run("", s.Env.Kubectl, "auth", "can-i", "list", "pods", "--as=system:serviceaccount:rollstamp:rollstamp-recorder").Stdout == allowed+"\n"
			})
		}
		setVerbs(`["watch"]`, "no")
		s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"=1s")
		waiter.Says("Rollstamp's recorder cannot list pods: Forbidden")
		shows(s, "rollstamp_recorder_read_failing", "FAIL +recorder +it cannot list pods", "cannot list pods")
		_, said := s.Wait(reply, "--timeout=1s", "--fail-fast=0s").Exits(1)
		require.Contains(t, said, "since Rollstamp's recorder cannot list pods")
		require.Equal(t, 1, s.Rollstamp("status", "deploy/web").Code)

		setVerbs(`["list", "watch"]`, "yes")
		waiter.Ends(v1.StateFailed)
		s.Must(s.Rollstamp("doctor"))
	})
}
