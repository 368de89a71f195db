//go:build e2e

// Package compare sets Rollstamp beside `kubectl rollout status`, on a real kubelet.
package compare

import (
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

func TestCompare(t *testing.T) {
	env := installed(t)
	rows, scores := make([]string, len(hardCases)), make([][2]string, len(hardCases))
	t.Run("case", func(t *testing.T) {
		for i, c := range hardCases {
			t.Run(c.name, func(t *testing.T) {
				t.Parallel()
				s := env.NewSpace(t)
				q := c.play(s)
				result := q.ours.Result()
				ours := answers[result.Code]
				said, state := kubectlSays(q.kubectl.Result())
				for tool, state := range []v1.State{ours, state} {
					if scores[i][tool] = map[v1.State]string{c.want: right, "": noAnswer}[state]; scores[i][tool] == "" {
						scores[i][tool] = wrong
					}
				}
				rows[i] = fmt.Sprintf("%s\t%s\t%s\t%s (%s)\n", c.name, c.want, ours, said, scores[i][1])
				require.Equal(t, c.want, ours, result.Stderr)
			})
		}
	})
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 3, ' ', 0)
	fmt.Fprint(table, "WHAT HAPPENS\tRIGHT ANSWER\tROLLSTAMP\tKUBECTL ROLLOUT STATUS\n", strings.Join(rows, ""), "\n")
	for tool, name := range []string{"rollstamp", "kubectl rollout status"} {
		counts := map[string]int{}
		for _, score := range scores {
			counts[score[tool]]++
		}
		fmt.Fprintf(table, "%s: %d right, %d wrong, %d with no answer, of %d chosen hard cases\n", name, counts[right], counts[wrong], counts[noAnswer], len(hardCases))
	}
	require.NoError(t, table.Flush())
}
