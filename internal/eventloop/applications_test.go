package eventloop

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// syncOutcomes puts each sync on a line: its kind, its commit's number and its reason. Its rollouts follow, each with the commit that it names.
func syncOutcomes(records []v1.RolloutRecord) (lines []string) {
	commit := func(r v1.RolloutRecord) string {
		if source := r.Status.Source; source != nil && source.Commit != "" {
			return source.Commit[:2]
		}
		return "--"
	}
	for _, sync := range records {
		if sync.Spec.Cause != v1.CauseSync {
			continue
		}
		line := fmt.Sprint(sync.Spec.Workload.Kind, " ", commit(sync), " ", sync.Status.Reason)
		for _, r := range records {
			if slices.Contains(sync.Status.Rollouts, r.Name) {
				line += fmt.Sprintf(", %s %s of %s %s", r.Spec.Workload.Name, strings.TrimPrefix(r.Spec.Images[0], "localhost/"), commit(r), r.Status.State)
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestWhatArgoCDAndFluxWrote(t *testing.T) {
	for name, want := range recordedSyncs {
		writes := readRecording(t, name)
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			records := replay(t, writes, func(*simulation, int) {})
			require.Equal(t, strings.Join(want, "\n"), strings.Join(syncOutcomes(records), "\n"))
		})
		// A restart can cost a rollout its commit, or a sync its answer. It must not change either.
		t.Run(name+" with restarts", func(t *testing.T) {
			t.Parallel()
			got := syncOutcomes(replay(t, writes, func(s *simulation, n int) {
				if n%restartEvery == restartEvery-1 {
					s.restartRecorder()
				}
			}))
			require.Len(t, got, len(want))
			for i, line := range got {
				if !strings.Contains(line, v1.ReasonUnobserved) {
					require.Regexp(t, "^"+strings.ReplaceAll(line, "of --", "of ..")+"$", want[i])
				}
			}
		})
	}
}
