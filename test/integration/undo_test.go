//go:build integration

package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/restore"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const malformed = "localhost/Not:A:Name"

func undo(s *harness.Space, args ...string) *harness.Running {
	return s.Start("", env.CLI, append([]string{"undo", "-o", "json"}, args...)...)
}

func imageOf(s *harness.Space, ref string) string {
	return s.Kubectl("get", ref, "-o", "jsonpath={.spec.template.spec.containers[0].image}")
}

func TestUndoGoesBackToTheLastTemplateThatSucceeded(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := parallel(t)
			first := s.Roll(app{Kind: kind, Image: s.Image(1)})
			refused(t, s.Rollstamp("undo", first.Name), "nothing to go back to")
			good := s.Roll(app{Kind: kind, Image: s.Image(2)})
			s.Wait(s.Apply(app{Kind: kind, Image: malformed})).Ends(v1.StateFailed)
			mine := s.ID(s.Apply(app{Kind: kind, Image: harness.Broken}))

			running := undo(s, mine)
			if kind == "StatefulSet" {
				running.Says("the old pod web-0 is not ready and blocks the update; delete that pod")
				s.Kubectl("delete", "pod", "web-0", "--wait=false")
			}
			r := running.Ends(v1.StateSucceeded)
			require.Equal(t, v1.CauseRollback, r.Spec.Cause)
			require.Equal(t, good.Spec.TemplateDigest, r.Spec.TemplateDigest)
		})
	}
}

func TestUndoLeavesSomeoneElsesPushAlone(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	mine := s.Roll(app{Image: s.Image(2)})
	read, err := restore.Client{Config: cluster.Config}.Get(t.Context(), verdict.Deployment, &mine)
	require.NoError(t, err)
	theirs := s.Roll(app{Image: s.Image(3)})

	_, said := undo(s, mine.Name).Exits(11)
	require.Contains(t, said, "admin has since pushed "+s.Image(3)+", in rollout "+theirs.Name+", so nothing was changed")
	// Nor if that push comes between the check and the write.
	_, err = restore.Client{Config: cluster.Config}.Restore(t.Context(), read, s.History(app{})[0].Spec.TemplateDigest)
	require.ErrorIs(t, err, restore.ErrChanged)

	alias := s.ID(s.Apply(app{Image: s.Image(3), MinReadySeconds: 1}))
	refused(t, s.Rollstamp("undo", alias), "only joined rollout "+theirs.Name)
	require.Equal(t, s.Image(3), imageOf(s, "deploy/web"))

	s.Kubectl("delete", "deploy/web")
	s.Roll(app{Image: s.Image(4)})
	undo(s, theirs.Name).Exits(12)
}

func TestUndoSaysWhenTheRevisionIsPruned(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	mine := s.Roll(app{Image: s.Image(2)})
	s.Kubectl("patch", "deploy/web", "-p", `{"spec": {"revisionHistoryLimit": 0}}`)
	s.Eventually("pruning", func() bool { return len(strings.Fields(s.Kubectl("get", "rs", "-o", "name"))) == 1 })
	refused(t, s.Rollstamp("undo", mine.Name), "("+s.Image(1)+") has been pruned")
}

func TestUndoDefersToGitOps(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	mine := s.Roll(app{Image: s.Image(2)})
	s.Kubectl("annotate", "deploy/web", "argocd.argoproj.io/tracking-id=shop:apps/Deployment:a/web")
	refused(t, s.Rollstamp("undo", mine.Name), "`argocd app rollback shop`")
	s.Kubectl("label", "deploy/web", "kustomize.toolkit.fluxcd.io/name=apps", "kustomize.toolkit.fluxcd.io/namespace=flux-system")
	refused(t, s.Rollstamp("undo", mine.Name), "`flux reconcile kustomization apps -n flux-system --with-source`")
	require.Equal(t, []string{s.Image(1)}, undo(s, mine.Name, "--force").Ends(v1.StateSucceeded).Spec.Images)
}

func TestUndoOnFailureTakesBackOnlyWhatFailed(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	s.Roll(app{Name: "api", Image: s.Image(1)})
	records, _ := wrap(s, app{Image: malformed}, apply+"; kubectl set image deploy/api app="+s.Image(2), "--undo-on-failure").Exits(10)
	require.Len(t, records, 3)
	require.Equal(t, v1.CauseRollback, records[2].Spec.Cause)
	require.Equal(t, v1.StateSucceeded, records[2].Status.State)
	require.Equal(t, s.Image(1), imageOf(s, "deploy/web"))
	require.Equal(t, s.Image(2), imageOf(s, "deploy/api"))
}

func TestARolloutThatWasGivenUpOnAndUndoneIsNotShownAsOpen(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	records, _ := wrap(s, app{Image: harness.Broken}, apply, "--fail-fast=1s", "--undo-on-failure").Exits(10)
	require.Equal(t, v1.StateSuperseded, records[0].Status.State)
	require.Equal(t, records[1].Name, records[0].Status.SupersededBy)
}
