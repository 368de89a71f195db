//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const (
	pushBroken = "kubectl set image deploy/web app=" + harness.Broken + "; "
	pushFormer = "kubectl set image deploy/web app=localhost/app:v1"
	// givesUp waits on the rollout, and fails.
	givesUp = "kubectl rollout status deploy/web --timeout=1s || "
)

func TestACommandThatTakesItsPushBackFails(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script string
		code   int
	}{
		"rollout undo":            {pushBroken + givesUp + "kubectl rollout undo deploy/web", 10},
		"undo with no wait":       {pushBroken + "kubectl rollout undo deploy/web", 10},
		"the former image":        {pushBroken + givesUp + pushFormer, 10},
		"after polling":           {pushBroken + "for try in 1 2; do kubectl get deploy/web; sleep 1; done; " + pushFormer, 10},
		"rollstamp undo":          {pushBroken + "rollstamp undo $(rollstamp history --limit 1 -o name)", 10},
		"a restart afterwards":    {pushBroken + "kubectl rollout undo deploy/web; kubectl rollout restart deploy/web", 10},
		"a push that had come up": {"kubectl set image deploy/web app=localhost/app:v2; kubectl rollout status deploy/web; kubectl rollout undo deploy/web", 10},
		"a deletion":              {pushBroken + givesUp + "kubectl delete deploy/web", 10},
		"a placeholder":           {pushBroken + pushFormer, 0},
		"a fix afterwards":        {pushBroken + givesUp + "kubectl rollout undo deploy/web; kubectl set image deploy/web app=localhost/app:v2", 0},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Roll(app{Image: s.Image(1)})
			_, said := s.WrapScript(c.script, "--undo-on-failure").Exits(c.code)
			if c.code != 0 {
				require.Regexp(t, `\nTaken back: deployment/web.* \(exit 10\)\n$`, said)
				require.NotContains(t, said, "undone")
			}
		})
	}
}

func TestHelmsRollbackIsATakeBackAndTheNextTryIsNoRollback(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		h.upgrade(app{Image: h.Image(1)}.JSON()).Exits(0)
		script := h.path + " upgrade shop " + h.Chart(app{Image: harness.Broken}.JSON()) + "; " + h.path + " rollback shop"
		for range 2 {
			records, _ := h.WrapScript(script).Exits(10)
			require.Equal(t, []v1.Cause{v1.CauseTemplate, v1.CauseRollback}, []v1.Cause{records[0].Spec.Cause, records[1].Spec.Cause})
		}
		require.Regexp(t, `(?s)"total": \{\s+"rollouts": 5,[^}]*"failedOrRolledBack": 2,[^}]*"collisions": 0`, h.Must(h.Rollstamp("report", "-o", "json")))
	})
}

func TestARestartCarriesThePushThatItOvertakes(t *testing.T) {
	t.Parallel()
	for name, restart := range map[string][]string{
		"kubectl":               {"rollout", "restart", "deploy/web"},
		"Reloader's variable":   {"set", "env", "deploy/web", "STAKATER_SETTINGS_CONFIGMAP=9f2c"},
		"Reloader's annotation": {"patch", "deploy/web", "-p", `{"spec": {"template": {"metadata": {"annotations": {"reloader.stakater.com/last-reloaded-from": "{}"}}}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			good := s.Roll(app{Image: s.Image(1)})
			running := s.WrapScript(pushBroken, "--undo-on-failure").Says("problem: ")
			reply := s.Kubectl("get", "deploy/web", "-o", "json")
			s.Kubectl(restart...)
			running.Says("and so decides in its place")
			waiter := s.Wait(reply).Says("and so decides in its place")
			s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"=1s")
			waiter.Exits(10)

			records, _ := running.Exits(10)
			require.Len(t, records, 3)
			s.Status(v1.StateSuperseded, records[0].Name)
			require.Equal(t, v1.StateFailed, records[1].Status.State)
			require.Equal(t, good.Spec.TemplateDigest, records[2].Spec.TemplateDigest)
			require.Equal(t, 10, s.Run(reply, env.CLI, "status", "-f", "-").Code)
		})
	}
}
