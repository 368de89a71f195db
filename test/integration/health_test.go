//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

func TestASuccessWhosePodsNowCrashDoesNotPass(t *testing.T) {
	s := parallel(t)
	first := s.Roll(app{Name: "worker", Image: s.Image(1)})
	worker := app{Name: "worker", Image: s.Image(2)}
	running := s.WrapApply(harness.Manifests(worker, app{Image: s.Image(1), ConfigMap: "gate"})).Says("deployment/web: problem: ")
	crashed := s.Roll(worker)
	s.Kubectl("annotate", "pods", "-l", "app=worker", kubelet.Dead+"=true")
	s.Eventually("the crash to be recorded", func() bool { return s.Rollstamp("status", worker.Ref()).Code == 10 })
	s.Kubectl("create", "configmap", "gate")
	_, said := running.Exits(10)
	require.True(t, strings.HasSuffix(said, "\nFailing: deployment/worker: container app exited with code 1 (exit 10)\n"), said)
	require.Equal(t, 1, strings.Count(said, "no readiness probe"))

	reply := s.Apply(worker)
	s.Wait(reply).Exits(10)
	s.Status(v1.StateSucceeded, crashed.Name)
	require.Equal(t, "rolloutrecord.rollstamp.dev/"+crashed.Name+"\n", s.Must(s.Rollstamp("history", "--state=degraded,recovered", "--limit=1", "-o", "name")))

	records, _ := s.WrapApply(app{Name: "worker", Image: malformed}.JSON(), "--undo-on-failure").Exits(10)
	require.Equal(t, first.Spec.TemplateDigest, records[1].Spec.TemplateDigest, "the template that crashed is nothing to go back to")
	s.Wait(reply).Ends(v1.StateSucceeded)
}

func TestTwelveFailuresOfOneCauseAreToldOnce(t *testing.T) {
	s := parallel(t)
	var apps []app
	for n := range 12 {
		apps = append(apps, app{Name: fmt.Sprint("service-", n), Image: harness.Broken})
	}
	running := s.Start(harness.Manifests(apps...), env.CLI, "run", "--", env.Kubectl, "apply", "-f", "-")
	s.Eventually("every pull to fail", func() bool {
		return strings.Count(s.Must(s.Rollstamp("history", "-o", "jsonpath={.items[*].status.problems[*].type}")), "ImagePull") == len(apps)
	})
	s.Kubectl("annotate", "deploy", "--all", v1.AnnotationProgressDeadline+"=1s")
	result := running.Result()
	require.Equal(t, 10, result.Code)
	said := result.Stderr + result.Stdout
	require.Less(t, len(said), 6000, said)
	require.Equal(t, 2, strings.Count(said, "failed to pull"), "once as it appears, and once at the end:\n%s", said)
	require.Regexp(t, `What is wrong with (deployment/service-\d+, ){11}deployment/service-\d+:`, said)
	require.True(t, strings.HasSuffix(said, "\nFailed: deployment/service-0 and 11 more: ErrImagePull (exit 10)\n"), said)
}

func TestDescribeNamesAPodThatExists(t *testing.T) {
	s := parallel(t)
	s.Wait(s.Apply(app{Image: harness.Broken})).Says("problem: ")
	s.Kubectl("delete", "pods", "--all")
	s.Eventually("the new pod to be named", func() bool {
		pod := s.Kubectl("get", "pods", "-o", "jsonpath={.items[*].metadata.name}")
		summary, _, _ := strings.Cut(s.Must(s.Rollstamp("describe", "deploy/web")), "Timeline:")
		return pod != "" && strings.Contains(summary, pod)
	})
}

func TestACommandThatOnlyReadsIsToldOfExpect(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	_, said := s.WrapScript("kubectl get deploy/web").Exits(1)
	require.Contains(t, said, "pass --expect deployment/web")
	require.NotContains(t, said, "--allow-none")

	_, said = s.WrapScript("kubectl create configmap settings; kubectl set image deploy/web app=" + s.Image(2)).Exits(0)
	require.Contains(t, said, "also changed configmaps/settings, which Rollstamp does not judge")
}
