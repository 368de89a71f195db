//go:build e2e

package e2e

import (
	"strings"
	"syscall"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// containerTests need containers that really run.
var containerTests = map[string]func(*harness.Space){
	"exec and port-forward work under run": func(s *harness.Space) {
		s.Kubectl("create", "deploy", "web", "--image", s.Image(1), "--", "sh", "-c", `trap "exit 0" TERM; httpd -f -p 8080 -h /bin & wait`)
		s.Must(s.Rollstamp("wait", "deploy/web"))
		const script = `echo from-exec | kubectl exec -i deploy/web -- cat
			coproc kubectl port-forward deploy/web :8080
			trap 'kill $COPROC_PID' EXIT
			read -r _ _ address _ <&"${COPROC[0]}"
			exec 3<>"/dev/tcp/127.0.0.1/${address##*:}"
			printf 'HEAD /sh HTTP/1.0\r\n\r\n' >&3
			head -n 1 <&3`
		for _, websockets := range []string{"true", "false"} {
			upgrading := s.With("KUBECTL_REMOTE_COMMAND_WEBSOCKETS="+websockets, "KUBECTL_PORT_FORWARD_WEBSOCKETS="+websockets)
			_, said := upgrading.Wrap("", "--expect", "deploy/web", "--", "bash", "-ec", script).Exits(0)
			require.Contains(s, said, "from-exec\n")
			require.Contains(s, said, "200 OK")
		}
	},
	"an image that was put into a pod is nobody's": func(s *harness.Space) {
		s.Roll(harness.App{Image: s.Image(1)})
		pod := strings.TrimSpace(s.Kubectl("get", "pods", "-o", "name"))
		s.Kubectl("debug", pod, "--image", s.Image(8), "--profile=baseline")
		s.Kubectl("set", "image", pod, "app="+s.Image(9))
		s.Eventually("both", func() bool { return strings.Count(s.Must(s.Rollstamp("at", "now")), "not in the template") == 2 })
		require.NotRegexp(s, "admin|the tag was", s.Must(s.Rollstamp("at", "now")))
	},
	"a pull error reaches the screen":        testPullErrorShows,
	"OpenTofu with kubernetes_deployment_v1": terraformTest("tofu", deploymentInHCL),
	"OpenTofu with kubernetes_manifest":      terraformTest("tofu", manifestInHCL),
	"a crash explains itself": func(s *harness.Space) {
		const program = `echo -e "\033[2Jno database at $HOSTNAME"; echo "::error::boo"; exit 3`
		records, said := s.Wrap("", "--fail-fast=5s", "--", s.Env.Kubectl, "apply", "-f", s.WriteFiles(map[string]string{"web.json": strings.Replace(
			harness.App{Image: s.Image(1), Replicas: new(int32(2)), NeverReady: true}.JSON(), `"name":"app"`, `"name":"app","command":["sh","-c",`+quote(program)+`]`, 1,
		)})).Exits(10)
		require.Equal(s, v1.StateProgressing, records[0].Status.State)
		require.Contains(s, said, "container app exited with code 3")
		require.Contains(s, said, `| \x1b[2Jno database at web-`)
		require.NotContains(s, said, "\x1b")
		require.NotContains(s, said, "::error")
		require.NotContains(s, s.Must(s.Rollstamp("history", "-o", "json")), "no database")
	},
	"a crash after success does not settle": func(s *harness.Space) {
		// /dev/shm outlives a container, so it crashes again if the kubelet collects the first log.
		const program = "until test -e /dev/shm/doomed; do sleep 1; done; echo out of luck; exit 1"
		running := s.Wrap("", "--settle=10m", "--", s.Env.Kubectl, "create", "deploy", "web", "--image", s.Image(1), "--", "sh", "-c", program).Says("waiting for rollout")
		s.Must(s.Rollstamp("wait", "deploy/web"))
		// The container may take this command down with it.
		s.Run("", s.Env.Kubectl, "exec", "deploy/web", "--", "touch", "/dev/shm/doomed")
		records, said := running.Exits(10)
		require.Equal(s, v1.StateSucceeded, records[0].Status.State)
		require.Contains(s, said, "Not settled: ")
		require.Contains(s, said, "| out of luck")
	},
}

func quote(text string) string {
	return `"` + strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(text) + `"`
}

// testPullErrorShows requires the cause to show while the command still runs.
func testPullErrorShows(s *harness.Space) {
	running := s.Wrap("", "--", s.Env.Helm, "install", "web", s.Chart(harness.App{Image: harness.Broken}.JSON()), "--wait")
	running.Says("deployment/web: problem: ")
	require.NotContains(s, running.Stderr(), "INSTALLATION FAILED")
	running.Signal(syscall.SIGTERM)
	running.Exits(20)
}
