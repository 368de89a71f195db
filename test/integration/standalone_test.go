//go:build integration

package integration

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/query"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

func TestOnAClusterWithNoRollstamp(t *testing.T) {
	t.Parallel()
	bare := testbed.StartBare(t)
	t.Run("case", func(t *testing.T) {
		for name, run := range map[string]func(*harness.Space, *controlplane.Cluster){
			"pushes are kept apart": standalonePushes, "old replies are replayed": standaloneReplies, "the view role is enough": standaloneRights,
			"an undo spares another's push": standaloneUndo, "Jobs and hooks": standaloneJobs, "the rest needs the server": standaloneRefusals,
			"the Go client": standaloneClient, "an Argo Rollout": standaloneArgoRollout, "a custom kind": standaloneCustomKind,
			"a Flagger target": standaloneFlagger, "a node is down": standaloneNodeDown, "the Action": standaloneAction,
			"a DaemonSet matches no node": standaloneNoNodes, "a partition": standalonePartition,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(bare.Env.NewSpace(t), bare.Cluster)
			})
		}
	})
	t.Run("the API server restarts", func(t *testing.T) {
		s := bare.Env.NewSpace(t)
		s.Roll(app{Image: s.Image(1)})
		replaced := s.Apply(app{Image: s.Image(3), NeverReady: true})
		current := s.Apply(app{Image: s.Image(2), ConfigMap: "settings"})
		waiter := s.Wait(current).Says("problem: ")
		bare.Cluster.APIServer.Kill()
		require.NoError(t, errors.Join(bare.Cluster.APIServer.Start(), bare.Cluster.AwaitAPIServer(t.Context())))
		s.Kubectl("create", "configmap", "settings")
		require.Equal(t, []string{s.Image(2)}, waiter.Ends(v1.StateSucceeded).Spec.Images)

		// A watch can no longer start at these replies.
		s.Wait(current).Ends(v1.StateSucceeded)
		s.Wait(replaced).Ends(v1.StateUnknown)
	})
}

func standalonePushes(s *harness.Space, _ *controlplane.Cluster) {
	records, said := s.WrapApply(app{Image: s.Image(1)}.JSON()).Exits(0)
	require.Equal(s, v1.CauseCreate, records[0].Spec.Cause)
	require.Equal(s, 1, strings.Count(said, "standalone: the cluster has no Rollstamp server"), said)

	s.WrapScript("kubectl scale deploy/web --replicas=0").Exits(0)
	s.WrapScript("kubectl scale deploy/web --replicas=1").Exits(0)

	mine := s.WrapScript("kubectl set image deploy/web app=" + harness.Broken).Says("problem: ")
	theirs := s.Wait(s.Apply(app{Image: s.Image(2)}, "--field-manager=bob"))
	require.Contains(s, mine.Ends(v1.StateSuperseded).Status.Message, "bob replaced it with "+s.Image(2))
	require.Equal(s, v1.CauseTemplate, theirs.Ends(v1.StateSucceeded).Spec.Cause)

	failed := s.FailOn("problem: ", app{}, s.Apply(app{Image: harness.Broken}))
	require.Equal(s, v1.ProblemImagePull, failed.Status.Problems[0].Type)
	// It has been stuck for longer than this deadline, which a client that comes later has to see at once.
	s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"=1s")
	s.Eventually("status to fail it", func() bool { return s.Rollstamp("status", "deploy/web").Code == 10 })
	s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"-")
	s.Status(v1.StateProgressing, "deploy/web")

	deleted := s.Wait(s.Apply(app{Image: s.Image(3), NeverReady: true})).Says("waiting for rollout")
	s.Kubectl("delete", "deploy/web")
	deleted.Ends(v1.StateDeleted)
	refused(s, s.Rollstamp("status", "deploy/web"), "there is no deployment/web in namespace")
}

func standaloneReplies(s *harness.Space, _ *controlplane.Cluster) {
	s.Roll(app{Image: s.Image(1)})
	good := s.Apply(app{Image: s.Image(2)})
	s.Wait(good).Ends(v1.StateSucceeded)
	dryRun := s.Apply(app{Image: s.Image(5)}, "--dry-run=server")
	late := s.Apply(app{Image: harness.Broken, Deadline: "1s"})
	s.Wait(late).Ends(v1.StateFailed)
	overtaken := s.Apply(app{Image: s.Image(3), NeverReady: true})
	last := s.Apply(app{Image: s.Image(4)})
	s.Wait(last).Ends(v1.StateSucceeded)

	s.Wait(good).Ends(v1.StateSucceeded)
	require.Contains(s, s.Wait(overtaken).Ends(v1.StateSuperseded).Status.Message, "kubectl-client-side-apply replaced it with "+s.Image(4))
	s.Wait(late).Ends(v1.StateUnknown)
	refused(s, s.Wait(dryRun).Result(), "dry run")
	s.Status(v1.StateUnknown, "deploy/web", "--generation=2")

	s.Kubectl("scale", "deploy/web", "--replicas=0")
	untried := s.Apply(app{Image: harness.Broken})
	s.Wait(untried).Ends(v1.StateHeld)
	s.WrapApply(app{Image: harness.Broken}.JSON()).Ends(v1.StateHeld)
	s.Kubectl("delete", "deploy/web")
	s.Wait(untried).Ends(v1.StateDeleted)
	s.Wait(last).Ends(v1.StateSucceeded)
}

func standaloneRights(s *harness.Space, _ *controlplane.Cluster) {
	s.Roll(app{Image: s.Image(1)})
	_, kubeconfig := s.ServiceAccount("view")
	viewer := s.With(kubeconfig)
	viewer.Wait(s.Apply(app{Image: s.Image(2)})).Ends(v1.StateSucceeded)
	said := viewer.Must(viewer.Rollstamp("doctor"))
	require.Regexp(s, `(?s)ok +mode +standalone.*ok +rights.*would add history`, said)
	refused(s, viewer.Rollstamp("status", "deploy/web", "-n", "default"), `you have no permission to list deployments in namespace "default"`)

	s.Kubectl("create", "role", "no-events", "--verb=get,list,watch", "--resource=deployments,replicasets,pods")
	s.Kubectl("create", "rolebinding", "no-events", "--role=no-events", "--user=ann")
	s.Eventually("the right to take effect", func() bool { return s.Rollstamp("status", "deploy/web", "--as=ann").Code == 0 })
	s.ExpireDeadline(app{}, s.Wait(s.Apply(app{Image: harness.Broken}), "--as=ann").Says("problem: "))
}

func standaloneUndo(s *harness.Space, _ *controlplane.Cluster) {
	image := func() string { return s.Kubectl("get", "deploy/web", "-o", "jsonpath={..image}") }
	s.Roll(app{Image: s.Image(1)})
	_, said := s.WrapScript("kubectl set image deploy/web app="+harness.Broken, "--fail-fast=0s", "--undo-on-failure").Exits(10)
	require.Contains(s, said, "restored the template")
	require.Equal(s, s.Image(1), image())

	// The push fails, and is replaced while the command is still running.
	s.Roll(app{Image: s.Image(1), Deadline: "1s"})
	done := filepath.Join(s.TempDir(), "done")
	running := s.WrapScript(fmt.Sprintf("kubectl set image deploy/web app=%s; until test -e %s; do sleep 0.1; done", harness.Broken, done), "--undo-on-failure").Says("Failed")
	s.Roll(app{Image: s.Image(2)})
	require.NoError(s, os.WriteFile(done, nil, 0o600))
	_, said = running.Exits(10)
	require.Contains(s, said, "has since pushed "+s.Image(2))
	require.Equal(s, s.Image(2), image())
}

func standaloneJobs(s *harness.Space, _ *controlplane.Cluster) {
	s.WrapApply(app{Kind: "Job", Name: "good", Image: s.Image(1), Exit: new(0)}.JSON()).Ends(v1.StateSucceeded)
	s.Wait(s.Apply(app{Kind: "Job", Name: "bad", Image: s.Image(1), Exit: new(3)})).Ends(v1.StateFailed)
	s.Status(v1.StateFailed, "job/bad")

	hook := app{Kind: "Job", Name: "migrate", Image: s.Image(1), Exit: new(3), Annotations: map[string]string{"helm.sh/hook": "pre-install", "helm.sh/hook-delete-policy": "hook-failed"}}
	records, said := s.Wrap("", "--", s.Env.Helm, "install", "web", s.Chart(harness.Manifests(hook, app{Image: s.Image(1)}))).Exits(20)
	require.Contains(s, said, "The Helm hook job/migrate failed")
	require.Equal(s, v1.StateFailed, records[0].Status.State)

	nightly := s.WrapApply(app{Kind: "CronJob", Name: "nightly", Image: s.Image(1), Exit: new(0)}.JSON(), "--expect=cronjob/nightly", "--wait-held").Says("waiting for rollout")
	s.Kubectl("create", "job", "now", "--from=cronjob/nightly")
	nightly.Ends(v1.StateSucceeded)
}

func standaloneRefusals(s *harness.Space, _ *controlplane.Cluster) {
	const id = "01kd9x3v7q8m2n4p6r8t0w2y4z"
	for _, args := range [][]string{
		{"history"}, {"changes"}, {"diff", "deploy/web"}, {"history", "deploy/web"}, {"at", "now"}, {"describe", "deploy/web"}, {"export"}, {"report"}, {"undo", id}, {"status", id},
		{"wait", id, "--standalone"}, {"wait", "--commit=4e1a9c2"}, {"status", "--commit=4e1a9c2", "--standalone"}, {"status", "deploy/web", "--standalone=never"},
	} {
		result := s.Rollstamp(args...)
		refused(s, result, "needs Rollstamp's server")
		require.Contains(s, result.Stderr, "helm install rollstamp", args)
	}
	refused(s, s.WrapApply(app{Image: s.Image(1)}.JSON(), "--standalone=never").Result(), "the command was not run")
	require.Empty(s, s.Kubectl("get", "deploy", "-o", "name"))
	refused(s, s.Rollstamp("status", "deploy/web", "--standalone=sometimes"), "takes auto, always or never")
}

func standaloneAction(s *harness.Space, _ *controlplane.Cluster) {
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	require.NoError(s, yaml.Unmarshal([]byte(read(s, root, "action.yml")), &action))
	folder := s.WriteFiles(map[string]string{"web.json": app{Image: harness.Broken}.JSON()})
	result := s.With("ROLLSTAMP_RUN=kubectl apply -f web.json", "ROLLSTAMP_FLAGS=--standalone --fail-fast=0s --junit report.xml", "GITHUB_ACTIONS=true",
		"GITHUB_OUTPUT=outputs", "GITHUB_STEP_SUMMARY=summary").Script(folder, action.Runs.Steps[0].Run)
	require.Equal(s, 10, result.Code, result.Stderr)
	require.Contains(s, read(s, folder, "outputs"), "state=Failed\nexit-code=10\n")
	require.Contains(s, read(s, folder, "summary"), harness.Broken)
	require.Contains(s, read(s, folder, "report.xml"), "<failure")
}

func standaloneClient(s *harness.Space, c *controlplane.Cluster) {
	s.Roll(app{Image: s.Image(1)})
	client, err := query.New(c.Config, query.Options{Namespace: s.Namespace})
	require.NoError(s, err)
	defer client.Close()
	push := func(image string) query.Target {
		patch := fmt.Appendf(nil, `{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": %q}]}}}}`, image)
		var reply *appsv1.Deployment
		reply, err = c.Client.AppsV1().Deployments(s.Namespace).Patch(s.Context(), "web", types.StrategicMergePatchType, patch, metav1.PatchOptions{})
		require.NoError(s, err)
		target, err := query.ReplyOf("Deployment", reply)
		require.NoError(s, err)
		return target
	}
	first, second := push(harness.Broken), push(s.Image(2))
	results, err := client.Wait(s.Context(), query.WaitOptions{}, second, first)
	require.NoError(s, err)
	require.Equal(s, []query.ExitCode{query.ExitSucceeded, query.ExitSuperseded}, []query.ExitCode{results[0].ExitCode, results[1].ExitCode})
}

func TestStandaloneIsOnlyForcedWhereRollstampIsInstalled(t *testing.T) {
	s := parallel(t)
	reply := s.Apply(app{Image: s.Image(1)})
	records, said := s.Wait(reply, "--standalone").Exits(0)
	require.Contains(t, said, "standalone: ")
	require.NotEqual(t, s.ID(reply), records[0].Name)

	// This user may watch the workload, and may not read its records.
	s.Kubectl("create", "role", "watcher", "--verb=get,list,watch", "--resource=deployments,replicasets,pods")
	s.Kubectl("create", "rolebinding", "watcher", "--role=watcher", "--user=ann")
	s.Eventually("the right to take effect", func() bool { return s.Rollstamp("status", "deploy/web", "--as=ann", "--standalone").Code == 0 })
	refused(t, s.Rollstamp("status", "deploy/web", "--as=ann"), "no permission to read rolloutrecords")
}
