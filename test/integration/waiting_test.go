//go:build integration

package integration

import (
	"io"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

func TestFailFastGivesUpAndLeavesTheRecordOpen(t *testing.T) {
	s := parallel(t)
	reply := s.Apply(app{Image: harness.Broken, Replicas: new(int32(5))})
	s.Eventually("every pod to show it", func() bool { return strings.Count(s.Kubectl("get", "pods"), "ErrImagePull") == 5 })
	records, said := s.Wait(reply, "--fail-fast=2s").Exits(10)
	require.GreaterOrEqual(t, time.Since(records[0].Status.Problems[0].Since.Time), 2*time.Second)
	require.Contains(t, said, "Gave up: ")
	require.Regexp(t, `On 5 pods: web-\S+, web-\S+, web-\S+ and 2 more`, said)
	s.Status(v1.StateProgressing, records[0].Name)

	// The verdict needs no right to pods, events or logs.
	s.Grant("rollstamp-reader", "ann")
	_, said = s.Wait(reply, "--fail-fast=2s", "--as=ann").Exits(10)
	require.Contains(t, said, "Its events cannot be read")
}

func TestFailFastSparesAProblemThatHeals(t *testing.T) {
	s := parallel(t)
	s.Wait(s.Apply(app{Image: s.Image(1), CrashesTwice: true, Deadline: "soon"}), "--fail-fast=1m").Ends(v1.StateSucceeded)
}

// What else can happen within the window, and when, is tested in simulated time, in the CLI's package.
func TestSettling(t *testing.T) {
	s := parallel(t)
	r := s.Roll(app{Image: s.Image(1)})
	window := time.Since(r.Status.FinishedAt.Time) + time.Second
	wait(s, r.Name, "--settle", window.String()).Exits(0)
	require.Greater(t, time.Since(r.Status.FinishedAt.Time), window)

	settling := wait(s, r.Name, "--settle=1h").Says("waiting for rollout")
	s.Kubectl("annotate", onlyPod(s), kubelet.Dead+"=true")
	settling.Exits(10)
}

func TestARetryDoesNotSettleOnPodsThatAreDown(t *testing.T) {
	s := parallel(t)
	r := s.Roll(app{Image: s.Image(1)})
	id := r.Name
	// A crash is dated in whole seconds, and this one has to fall after the window.
	s.Eventually("the next second", func() bool { return time.Now().Truncate(time.Second).After(r.Status.FinishedAt.Add(time.Millisecond)) })
	s.Kubectl("annotate", onlyPod(s), kubelet.Dead+"=true")
	s.Kubectl("wait", "deploy/web", "--for=condition=Available=False")
	s.Eventually("the entry", func() bool { return s.Status(v1.StateSucceeded, id).Status.DegradedAt != nil })
	wait(s, id, "--settle=1ms").Exits(0)
	_, said := wrap(s, app{Image: s.Image(1)}, apply, "--settle=1ms").Exits(10)
	require.Contains(t, said, "only 0 of 1 pods are available")
}

func TestFollowingASuccessor(t *testing.T) {
	s := parallel(t)
	s.Grant("edit", "bob")
	running := s.Wait(s.Apply(app{Image: s.Image(1), ConfigMap: "gate"}), "--follow")
	s.Apply(app{Image: s.Image(1), NeverReady: true}, "--as=bob")
	running.Says("this is bob's rollout, which still carries your images")
	s.Apply(app{Image: s.Image(2)})
	records, said := running.Exits(0)
	require.Len(t, records, 3)
	require.Contains(t, said, "this is admin's rollout, which no longer carries your "+s.Image(1)+".\n")
	require.True(t, strings.HasSuffix(said, "\nSucceeded: deployment/web (exit 0)\n"), said)
}

func TestATerminalGetsALiveView(t *testing.T) {
	s := parallel(t)
	s.Apply(app{Image: harness.Broken})
	s.Roll(app{Name: "api", Image: s.Image(1)})
	screen := func(variables ...string) string {
		cmd := exec.CommandContext(t.Context(), env.CLI, "-n", s.Namespace, "wait", "deploy/web", "deploy/api", "--timeout=3s")
		cmd.Env = s.With("TERM=xterm", "NO_COLOR=").With(variables...).Environment()
		terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Cols: 100, Rows: 30})
		require.NoError(t, err)
		defer terminal.Close()
		output, _ := io.ReadAll(terminal) // a terminal ends with an error
		require.Error(t, cmd.Wait())
		require.Equal(t, 14, cmd.ProcessState.ExitCode(), string(output))
		return string(output)
	}
	live := screen()
	require.Regexp(t, `deployment/web +[▒·]{20} +0/1 +Progressing`, live)
	require.Regexp(t, `deployment/api +█{20} +1/1 +Succeeded`, live)
	require.Contains(t, live, "\x1b[2A\x1b[J")
	require.NotContains(t, screen("NO_COLOR=1"), "\x1b")
}
