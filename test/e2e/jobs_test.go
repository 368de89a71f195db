//go:build e2e

package e2e

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// jobTests are about the logs of Jobs and hooks, and the schedule of a CronJob.
var jobTests = map[string]func(*harness.Space){
	"a failed hook's log outlasts its deletion by Helm": func(s *harness.Space) {
		hook := harness.App{Kind: "Job", Name: "migrate", Image: s.Image(1), Exit: new(3), Annotations: hookAnnotations}
		requireHookLog(s, "job/migrate", hook.JSON())
	},
	"a hook that is a pod gives its log too": func(s *harness.Space) {
		requireHookLog(s, "pod/migrate", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Pod",
			"metadata": {"name": "migrate", "annotations": {"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-failed"}},
			"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": %q, "command": ["sh", "-c", "echo %s; exit 3"]}]}}`, s.Image(1), harness.LastWords))
	},
	"a failed Job's log outlasts its time to live": func(s *harness.Space) {
		job := harness.App{Kind: "Job", Image: s.Image(1), Exit: new(3), TTL: new(int32(0))}
		_, said := s.WrapApply(job.JSON()).Exits(10)
		require.Contains(s, said, "| "+harness.LastWords)
	},
	"a Job whose container is restarted in place succeeds": func(s *harness.Space) {
		job := harness.App{Kind: "Job", Image: s.Image(1), Retries: 6, Program: "test -e /dev/shm/tried || { touch /dev/shm/tried; exit 1; }"}
		s.WrapApply(strings.Replace(job.JSON(), `"Never"`, `"OnFailure"`, 1)).Ends(v1.StateSucceeded)
	},
	"a scheduled run judges its CronJob, and gets no record": func(s *harness.Space) {
		cronJob := harness.App{Kind: "CronJob", Image: s.Image(1), Exit: new(3), Schedule: "* * * * *"}
		_, said := s.WrapApply(cronJob.JSON(), "--expect=cronjob/web", "--wait-held").Exits(10)
		require.Contains(s, said, "| "+harness.LastWords)
		require.Len(s, s.Records(s.Must(s.Rollstamp("history", "-o", "json"))), 1)
		run := strings.Fields(s.Kubectl("get", "jobs", "-o", "name"))[0]
		require.Contains(s, s.Rollstamp("status", run).Stderr, "ask about cronjob/web")
	},
}

var hookAnnotations = map[string]string{"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-failed"}

func requireHookLog(s *harness.Space, name, hook string) {
	_, said := s.Wrap("", "--", s.Env.Helm, "install", "shop", s.Chart(harness.Manifests(harness.App{Image: s.Image(1)})+"---\n"+hook)).Exits(20)
	require.Contains(s, said, "The Helm hook "+name+" failed")
	require.Equal(s, 1, strings.Count(said, "| "+harness.LastWords), said)
	require.Empty(s, s.Kubectl("get", name, "--ignore-not-found", "-o", "name"))
}

// testPresetOff runs alone, since its CRD changes what doctor says.
func testPresetOff(s *harness.Space) {
	defer s.InstallCRD("argoproj.io/v1alpha1", "Rollout")()
	const advice = "kinds.presets to [argo-rollouts]"
	rollout := harness.App{Image: harness.Broken}.As("argoproj.io/v1alpha1", "Rollout")
	_, said := s.WrapApply(rollout).Exits(1)
	require.Contains(s, said, "Not judged: rollout/web; to have it judged, set the chart's "+advice)
	require.NotContains(s, said, "no pods were replaced")
	require.Contains(s, s.Rollstamp("doctor").Stdout, "argo-rollouts")
}
