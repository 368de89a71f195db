//go:build integration

package integration

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// refused requires no answer, and one line that gives the cause.
func refused(t testing.TB, result harness.Result, cause string) {
	t.Helper()
	require.Equal(t, 1, result.Code, "%s%s", result.Stdout, result.Stderr)
	require.Empty(t, result.Stdout)
	require.Contains(t, result.Stderr, cause)
	require.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
}

func TestNotInstalled(t *testing.T) {
	require.Contains(t, beforeInstall, "does not have Rollstamp installed; check --context, or to get the server, install Rollstamp's Helm chart")
}

func TestWhatIsNotRecordedGetsNoAnswer(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	refused(t, s.Rollstamp("wait", "01arz3ndektsv4rrffq69g5fav"), "no rollout 01arz3ndektsv4rrffq69g5fav is recorded")
	refused(t, s.Rollstamp("wait", "deploy/wbe"), "no rollout of deployment/wbe is recorded")
	refused(t, s.Rollstamp("wait", "deploy/web", "--generation=9"), "has only reached generation 1")
	refused(t, s.Rollstamp("status", "deploy/web", "--image", s.Image(2)), "has the image "+s.Image(2))
	unchanged := s.Kubectl("set", "image", "deploy/web", "app="+s.Image(1), "-o", "json")
	refused(t, s.Wait(unchanged).Result(), "standard input is empty")

	s.Roll(app{Image: s.Image(2)})
	refused(t, s.Wait(s.Kubectl("rollout", "undo", "deploy/web", "-o", "json")).Result(), "from just before a rollback")
	wait(s, "deploy/web").Ends(v1.StateSucceeded)
	s.Kubectl("delete", "deploy/web")
	refused(t, s.Rollstamp("wait", "deploy/web"), "deployment/web has been deleted")
}

func TestADryRunsReplyGetsNoAnswer(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := parallel(t)
			first, second := app{Kind: kind, Image: s.Image(1)}, app{Kind: kind, Image: s.Image(2)}
			refused(t, s.Wait(s.Apply(first, "--dry-run=client")).Result(), "never went through the API server")
			refused(t, s.Wait(s.Apply(first, "--dry-run=server")).Result(), "dry run")
			s.Roll(first)
			replies := []string{
				s.Apply(second, "--dry-run=server"),
				s.Kubectl("set", "image", first.Ref(), "app="+s.Image(2), "--dry-run=client", "-o", "json"),
				s.Kubectl("set", "env", first.Ref(), "A=b", "--dry-run=client", "-o", "json"),
			}
			for _, reply := range replies {
				refused(t, s.Wait(reply).Result(), "dry run")
			}

			// Nor once a real write has taken that generation, with that very change.
			s.Roll(second)
			for _, reply := range replies {
				refused(t, s.Wait(reply).Result(), "dry run")
			}
		})
	}
}

func TestEveryKindOfReplyIsRead(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	for _, write := range [][]string{
		{"set", "image", "deploy/web", "app=" + s.Image(2), "-o", "yaml"},
		{"set", "env", "deploy/web", "A=1Gi", "-o", "json"},
		{"patch", "deploy/web", "-p", `{"spec": {"minReadySeconds": 1}}`, "-o", "yaml"},
		{"rollout", "restart", "deploy/web", "-o", "json"},
		{"annotate", "deploy/web", "note=<hello>", "-o", "json"},
		{"label", "deploy/web", "team=a", "-o", "yaml"},
	} {
		r := s.Wait(s.Kubectl(write...)).Ends(v1.StateSucceeded)
		require.Equal(t, s.Status(v1.StateSucceeded, "deploy/web").Name, r.Name, write)
	}
}

func TestSeveralRolloutsGiveTheGravestCode(t *testing.T) {
	s := parallel(t)
	manifests := app{Name: "bad", Image: "localhost/Not:A:Name"}.JSON() + app{Name: "good", Image: s.Image(1)}.JSON() +
		app{Name: "paused", Image: s.Image(1), Paused: true}.JSON() + `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "c"}}`
	result := s.Run(s.Must(s.Run(manifests, env.Kubectl, "apply", "-f", "-", "-o", "json")), env.CLI, "wait", "-f", "-")
	require.Equal(t, 10, result.Code)
	require.Regexp(t, `\n\nSucceeded: deployment/good .*\nHeld: deployment/paused .*\nFailed: deployment/bad .*\n.*no readiness probe.*\nFailed: deployment/bad: InvalidImageName \(exit 10\)\n$`, result.Stdout)

	require.Equal(t, 13, s.Rollstamp("status", "deploy", "good", "paused").Code)
	require.Equal(t, 0, s.Rollstamp("status", "deploy/good", "deploy/paused", "--ok", "held").Code)
}

func TestWaitingByImage(t *testing.T) {
	s := parallel(t)
	former := s.Roll(app{Image: "nginx:1.27"})
	require.Equal(t, former.Name, s.Status(v1.StateSucceeded, "deploy/web", "--image", "docker.io/library/nginx:1.27").Name)
	s.Roll(app{Image: s.Image(2)})
	refused(t, s.Rollstamp("status", "deploy/web", "--image", "nginx:1.27"), "rollstamp status "+former.Name)

	waiter := wait(s, "deploy/web", "--image", "nginx:1.27").Says("to begin")
	id := s.ID(s.Apply(app{Image: "nginx:1.27"}))
	require.Equal(t, id, waiter.Ends(v1.StateSucceeded).Name)

	s.Apply(app{Image: harness.Broken})
	s.Apply(app{Image: s.Image(3)})
	wait(s, "deploy/web", "--image", harness.Broken).Ends(v1.StateSuperseded)
}

func TestHistoryDescribeAndCompletion(t *testing.T) {
	s := parallel(t)
	empty := s.Rollstamp("history")
	require.Equal(t, harness.Result{Stderr: "No rollouts found in namespace \"" + s.Namespace + "\".\n"}, empty)
	require.Contains(t, s.Must(s.Rollstamp("history", "-o", "json")), `"items": []`)

	first, second := s.Roll(app{Image: s.Image(1)}), s.Roll(app{Image: s.Image(2)})
	names := strings.Fields(s.Must(s.Rollstamp("history", "deployments.apps/web", "-o", "name", "--since=1h")))
	require.Equal(t, []string{"rolloutrecord.rollstamp.dev/" + second.Name, "rolloutrecord.rollstamp.dev/" + first.Name}, names)
	s.Status(v1.StateSucceeded, names[1])
	s.Status(v1.StateSucceeded, strings.ToUpper(first.Name))
	require.Regexp(t, `^`+second.Name+` [^\n]*\n$`, s.Must(s.Rollstamp("history", "--no-headers", "--limit=1", "--state=succeeded")))
	require.Empty(t, s.Must(s.Rollstamp("history", "--since=1ns")))
	require.Regexp(t, `^NAMESPACE +ID `, s.Must(s.Rollstamp("history", "-A", "-o", "wide", "--limit=1")))
	require.Regexp(t, `(?s)Actor: +admin\n.*Timeline:\n.*started at generation 1\n.*Succeeded: `, s.Must(s.Rollstamp("describe", first.Name)))
	require.Contains(t, s.Must(s.Rollstamp("__complete", "wait", "deploy/w")), "deploy/web\n")
}

func TestAnInitContainersImageMatchesToo(t *testing.T) {
	s := parallel(t)
	reply := s.Must(s.Run(manifest("Deployment", "initContainers: [{name: migrate, image: 'shop/migrate:7'}]", ""), env.Kubectl, "apply", "-f", "-", "-o", "json"))
	require.Equal(t, s.ID(reply), wait(s, "deploy/web", "--image", "docker.io/shop/migrate:7").Ends(v1.StateSucceeded).Name)
}

func TestAsAKubectlPlugin(t *testing.T) {
	s := parallel(t)
	folder := t.TempDir()
	for _, name := range []string{"kubectl-rollstamp", "kubectl_complete-rollstamp"} {
		require.NoError(t, os.Symlink(env.CLI, filepath.Join(folder, name)))
	}
	plugged := func(command string) harness.Result { return s.Script(folder, `PATH=$PWD:$PATH; `+command) }
	require.Contains(t, s.Must(plugged("kubectl rollstamp run -- kubectl create deployment web --image "+s.Image(1))), "Succeeded: ")
	require.Equal(t, 10, plugged("kubectl rollstamp run -- kubectl set image deploy/web app=Not/Valid").Code)
	require.Contains(t, s.Must(plugged("kubectl rollstamp wait --help")), "  kubectl rollstamp wait ")
	require.Contains(t, s.Must(plugged("kubectl __complete rollstamp doc")), "doctor")
}
