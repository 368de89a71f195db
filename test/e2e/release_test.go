//go:build e2e && full

package e2e

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// upgradeFromRelease starts afresh from the released commit, of which hack/e2e has made a checkout, a CLI and an image.
func (r release) upgradeFromRelease() {
	r.uninstall()
	r.Kubectl("delete", "pvc/data-rollstamp-recorder-0", "secret/rollstamp-signing", "secret/rollstamp-ca", "lease/rollstamp-history")
	released := r.cluster
	released.Root, released.Image = os.Getenv("E2E_RELEASE"), os.Getenv("E2E_RELEASE_IMAGE")
	released.Install(r.TB)
	images := func() string {
		return r.Kubectl("get", "pods", "-l", "app.kubernetes.io/name=rollstamp", "-o", "jsonpath={..spec.containers[*].image}")
	}
	require.Equal(r, []string{released.Image, released.Image, released.Image}, strings.Fields(images()))

	newCLI := r.Env.NewSpace(r.TB)
	oldEnv := *r.Env
	oldEnv.CLI = filepath.Join(released.Root, "rollstamp")
	oldCLI := &harness.Space{TB: r.TB, Env: &oldEnv, Namespace: newCLI.Namespace}
	both := []*harness.Space{oldCLI, newCLI}
	require.NotEqual(r, oldCLI.Must(oldCLI.Rollstamp("version")), newCLI.Must(newCLI.Rollstamp("version")))

	ended := endEachWay(oldCLI)
	checkpoint := filepath.Join(r.TempDir(), "checkpoint")
	oldCLI.Must(oldCLI.Rollstamp("verify", "-A", "--save-checkpoint", checkpoint))
	good, bad := oldCLI.Apply(app{Image: r.Image(3), ConfigMap: "gate"}), oldCLI.Apply(app{Name: "stuck", Image: harness.Broken})
	var waiters []*harness.Running
	for _, cli := range both {
		waiters = append(waiters, cli.Wait(good).Says("problem: "))
		requireSameVerdicts(cli, ended)
	}

	r.underWrites(func() {
		r.apply()
		r.Eventually("the released servers to be gone", func() bool { return !strings.Contains(images(), released.Image) })
	})
	newCLI.Kubectl("create", "configmap", "gate")
	for _, waiter := range waiters {
		record := waiter.Ends(v1.StateSucceeded)
		require.Equal(r, oldCLI.ID(good), record.Name)
		require.NotNil(r, record.Spec.Actor)
	}
	ended = append(ended, oldCLI.FailOn("problem: ", app{Name: "stuck"}, bad))

	previous := oldCLI.ID(good)
	for i, cli := range both {
		pushed := cli.Wrap(app{Image: r.Image(4 + i)}.JSON(), "--", r.Env.Kubectl, "apply", "-f", "-").Ends(v1.StateSucceeded)
		require.Equal(r, previous, pushed.Spec.Previous)
		require.NotNil(r, pushed.Spec.Actor)
		previous = pushed.Name
	}
	require.Contains(r, newCLI.Kubectl("get", "deploy/web", "-o", "jsonpath={.metadata.annotations}"), oldCLI.ID(good), "the trail goes on from the release's stamp")
	for _, cli := range both {
		requireSameVerdicts(cli, ended)
		require.Len(r, cli.Records(cli.Must(cli.Rollstamp("history", "-o", "json"))), len(ended)+3)
		require.Contains(r, cli.Must(cli.Rollstamp("verify", "-A", "--checkpoint", checkpoint)), "It goes on from your checkpoint")
	}
}

// endEachWay returns a rollout that Succeeded, one that was Superseded, one that Failed and one that was Deleted.
func endEachWay(s *harness.Space) []v1.RolloutRecord {
	succeeded := s.Roll(app{Image: s.Image(1)})
	overtaken := s.Wait(s.Apply(app{Image: s.Image(2), NeverReady: true}))
	failed := s.FailOn("problem: ", app{}, s.Apply(app{Image: harness.Broken}))
	deleted := s.Wait(s.Apply(app{Name: "brief", Image: harness.Broken})).Says("problem: ")
	s.Kubectl("delete", "deploy/brief")
	return []v1.RolloutRecord{succeeded, overtaken.Ends(v1.StateSuperseded), failed, deleted.Ends(v1.StateDeleted)}
}

// requireSameVerdicts allows for events that have been added since.
func requireSameVerdicts(s *harness.Space, records []v1.RolloutRecord) {
	for _, was := range records {
		now := s.Status(was.Status.State, was.Name)
		require.Equal(s, was.Spec, now.Spec)
		require.Equal(s, was.Status.FinishedAt, now.Status.FinishedAt)
		require.Subset(s, now.Status.Timeline, was.Status.Timeline)
	}
}
