//go:build e2e

// Package compare sets Rollstamp beside `kubectl rollout status`, on a real kubelet.
package compare

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// patience is three deadlines. Whoever has said nothing by then gives no answer.
const patience = "--timeout=45s"

const (
	right    = "right"
	wrong    = "wrong"
	noAnswer = "no answer"
)

func installed(t testing.TB) *harness.Env {
	cluster := harness.RealCluster(t)
	if cluster.Image != "" {
		cluster.Install(t)
	}
	return cluster.Env
}

// bare returns the cluster without Rollstamp. It removes only an installation that [installed] can put back.
func bare(t testing.TB) *harness.Env {
	cluster := harness.RealCluster(t)
	require.NotEmpty(t, cluster.Image, "the standalone mode needs a cluster with no Rollstamp, so set E2E_IMAGE")
	s := &harness.Space{TB: t, Env: cluster.Env, Namespace: "rollstamp"}
	s.Must(s.Run("", cluster.Helm, "uninstall", "rollstamp", "--ignore-not-found", "--wait"))
	return cluster.Env
}

// question is both tools, asked at one moment about one push.
type question struct{ ours, kubectl *harness.Running }

func ask(s *harness.Space, ref, reply string) question {
	return question{s.Wait(reply, patience), s.Start("", s.Env.Kubectl, "rollout", "status", ref, patience)}
}

// askAfter has Rollstamp run a script, and asks kubectl once that has ended.
func askAfter(s *harness.Space, script string) question {
	ours := s.WrapScript(script+"; echo the script has ended >&2", patience).Says("the script has ended")
	return question{ours, s.Start("", s.Env.Kubectl, "rollout", "status", "deploy/web", patience)}
}

// A pipeline acts on the exit code, so that is Rollstamp's answer.
var answers = map[int]v1.State{0: v1.StateSucceeded, 10: v1.StateFailed, 11: v1.StateSuperseded, 12: v1.StateDeleted, 13: v1.StateHeld, 15: v1.StateUnknown}

func kubectlSays(result harness.Result) (said string, state v1.State) {
	switch {
	case result.Code == 0:
		return "succeeded", v1.StateSucceeded
	case strings.Contains(result.Stderr, "exceeded its progress deadline"):
		return "failed", v1.StateFailed
	case strings.Contains(result.Stderr, "has been deleted"):
		return "deleted", v1.StateDeleted
	case strings.Contains(result.Stderr, "timed out"):
		return "timed out", ""
	}
	return "an error", ""
}

func score(want, got v1.State) string {
	return cmp.Or(map[v1.State]string{want: right, "": noAnswer, v1.StateUnknown: noAnswer}[got], wrong)
}

// playAll plays every case in a namespace of its own, and passes on what each tool said.
func playAll(t *testing.T, name string, env *harness.Env, each func(t *testing.T, i int, ours, kubectl harness.Result)) {
	t.Run(name, func(t *testing.T) {
		for i, c := range hardCases {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				q := c.play(env.NewSpace(t))
				each(t, i, q.ours.Result(), q.kubectl.Result())
			})
		}
	})
}

func TestCompare(t *testing.T) {
	type row struct {
		server, standalone, kubectl v1.State
		kubectlSaid                 string
	}
	rows := make([]row, len(hardCases))
	playAll(t, "standalone", bare(t), func(t *testing.T, i int, ours, _ harness.Result) {
		rows[i].standalone = answers[ours.Code]
		require.Contains(t, ours.Stderr, "the cluster has no Rollstamp server")
		require.Equal(t, hardCases[i].want, rows[i].standalone, ours.Stderr)
	})
	playAll(t, "server", installed(t), func(t *testing.T, i int, ours, kubectl harness.Result) {
		rows[i].server = answers[ours.Code]
		rows[i].kubectlSaid, rows[i].kubectl = kubectlSays(kubectl)
		require.Equal(t, hardCases[i].want, rows[i].server, ours.Stderr)
	})

	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, "WHAT HAPPENS\tRIGHT ANSWER\tROLLSTAMP\tWITH NO SERVER\tKUBECTL ROLLOUT STATUS")
	counts := [3]map[string]int{{}, {}, {}}
	for i, r := range rows {
		c := hardCases[i]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s (%s)\n", c.name, c.want, r.server, r.standalone, r.kubectlSaid, score(c.want, r.kubectl))
		for tool, state := range []v1.State{r.server, r.standalone, r.kubectl} {
			counts[tool][score(c.want, state)]++
		}
	}
	fmt.Fprintln(table)
	for tool, name := range []string{"rollstamp", "rollstamp with no server", "kubectl rollout status"} {
		n := counts[tool]
		fmt.Fprintf(table, "%s: %d right, %d wrong, %d with no answer, of %d chosen hard cases\n", name, n[right], n[wrong], n[noAnswer], len(hardCases))
	}
	require.NoError(t, table.Flush())
}
