//go:build integration

package integration

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// diagnosed requires doctor's exit code, and a line of its report for each pattern.
func diagnosed(s *harness.Space, result harness.Result, code int, lines ...string) {
	s.Helper()
	require.Equal(s, code, result.Code, result.Stdout+result.Stderr)
	for _, line := range lines {
		require.Regexp(s, "(?m)^"+line, result.Stdout)
	}
	require.NotRegexp(s, `(?m)^(FAIL|warn) .*\n(\S|\z)`, result.Stdout, "a finding has no fix")
}

func TestDoctorForEachKindOfUser(t *testing.T) {
	s := parallel(t)
	s.Grant("edit", "ann")
	s.Grant("view", "vic")
	healthy := s.Rollstamp("doctor", "--as=ann")
	diagnosed(s, healthy, 0, "ok +webhook", "ok +certificates", "ok +recorder", "ok +versions")
	require.NotRegexp(t, "(?m)^skip", healthy.Stdout)
	require.Empty(t, s.Kubectl("get", "deploy", "-o", "name"))

	diagnosed(s, s.Rollstamp("doctor", "--as=vic"), 0, "ok +rights .* not attach claims", "skip +webhook")
	diagnosed(s, s.Rollstamp("doctor", "--as=nobody"), 1, "FAIL +rights +you may not get, list, watch", "ok +recorder")
	diagnosed(s, s.Rollstamp("doctor", "-n", "no-such"), 1, "FAIL +namespace")
	diagnosed(s, s.Rollstamp("doctor", "--token=wrong"), 1, "FAIL +cluster .* does not accept your credentials")
	require.Regexp(t, "FAIL +API +the cluster has no APIService", doctorBeforeInstall)
	require.NotRegexp(t, "to be stamped|ask to be given|look at its pods", doctorBeforeInstall)
	require.Contains(t, doctorBeforeInstall, "1 of the checks failed")
}

func TestDoctorOnWhatANamespaceLeavesOut(t *testing.T) {
	s := parallel(t)
	s.Apply(app{Image: s.Image(1)})
	s.Kubectl("label", "deploy/web", v1.LabelStamping+"="+v1.StampingDisabled)
	diagnosed(s, s.Rollstamp("doctor"), 0, "warn +namespace .* such as deployment/web")
	s.Kubectl("label", "namespace", s.Namespace, v1.LabelStamping+"="+v1.StampingDisabled)
	diagnosed(s, s.Rollstamp("doctor"), 0, "warn +namespace .* have no actor", "skip +webhook")
	s.Kubectl("label", "namespace", s.Namespace, v1.LabelStrict+"=true")
	diagnosed(s, s.Rollstamp("doctor"), 0, "warn +namespace +rollstamp.dev/strict=true has no effect")
}

func TestDoctorOnEachOutage(t *testing.T) {
	s := env.NewSpace(t)
	during(s, installation.Recorder.Process, func() {
		diagnosed(s, s.Rollstamp("doctor"), 1, "ok +API", "ok +webhook", "FAIL +recorder .* connection refused", "skip +disk")
	})
	during(s, installation.Webhook.Process, func() {
		diagnosed(s, s.Rollstamp("doctor"), 1, "FAIL +API", " +Fix: .* kubectl delete apiservice v1.rollstamp.dev", "FAIL +webhook")
	})

	configuration := "validatingwebhookconfiguration/" + controlplane.Name
	saved := s.Kubectl("get", configuration, "-o", "json")
	s.Kubectl("delete", configuration)
	s.Eventually("the replica to miss it", func() bool { return s.Rollstamp("doctor").Code == 1 })
	diagnosed(s, s.Rollstamp("doctor"), 1, "FAIL +webhook +missing.* validatingwebhookconfigurations/rollstamp")
	s.Must(s.Run(saved, env.Kubectl, "create", "-f", "-"))
	require.NoError(t, installation.Await(t.Context()))
}

func TestMetricsAndLogsTellWhatHappened(t *testing.T) {
	s := env.NewSpace(t)
	recorder := func(name string, labels ...string) float64 {
		return s.Metric(installation.Recorder.Metrics, name, labels...)
	}
	// Namespaces of earlier tests may still be going, which only ever ends rollouts as Deleted.
	unstamped, superseded := recorder("rollstamp_unstamped_writes_total"), recorder("rollstamp_rollouts_ended_total", "Superseded")
	s.Apply(app{Image: harness.Broken})
	s.Apply(app{Name: "quiet", Image: s.Image(1)})
	s.Kubectl("label", "deploy/quiet", v1.LabelStamping+"="+v1.StampingDisabled)
	during(s, installation.Webhook.Process, func() {
		s.Apply(app{Image: s.Image(2), Paused: true})
		s.Kubectl("rollout", "status", "deploy/quiet")
		s.Apply(app{Name: "quiet", Image: s.Image(2)})
	})
	done := s.Roll(app{Name: "other", Image: s.Image(1)})

	require.InDelta(t, unstamped+1, recorder("rollstamp_unstamped_writes_total"), 0)
	require.InDelta(t, superseded+1, recorder("rollstamp_rollouts_ended_total", "Superseded"), 0)
	s.Eventually("one held rollout", func() bool { return recorder("rollstamp_rollouts_open", "Held") == 1 })
	require.Positive(t, s.Metric(installation.Webhook.Metrics, "rollstamp_admission_duration_seconds", "stamp", "patched"))
	require.Positive(t, recorder("rollstamp_store_size_bytes"))
	log, err := os.ReadFile(installation.Recorder.Log)
	require.NoError(t, err)
	require.Contains(t, string(log), `"msg":"A rollout ended","id":"`+done.Name+`","state":"Succeeded"`)
}
