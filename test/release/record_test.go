//go:build integration && record

package release

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

var commit = flag.String("commit", "", "the released commit, which this checkout's programs and chart have to be of")

// TestRecord begins a release's folder with a history. It runs before the other tests, which then write the rest.
func TestRecord(t *testing.T) {
	require.NotEmpty(t, *commit)
	recording = filepath.Join(tools.Root, "test", "release", "testdata", *commit)
	require.NoError(t, os.MkdirAll(filepath.Dir(recording), 0o755))
	require.NoError(t, os.Mkdir(recording, 0o755), "a release is recorded once")
	in := release{folder: recording, Space: &harness.Space{TB: t}}.install(controlplane.Wiring{})
	namespace := func(name string) *harness.Space {
		s := &harness.Space{TB: t, Env: in.Env, Namespace: name}
		s.Kubectl("create", "namespace", name)
		s.Grant("edit", "alice", "bob")
		return s
	}
	shop, bank := namespace("shop"), namespace("bank")
	in.recordPruning(bank)
	in.Kubectl("annotate", "-n", controlplane.Name, "secret", controlplane.Name+"-signing", "rollstamp.dev/rotate=now")
	recordEachEnd(shop)
	in.recordOutage(shop)
	recordOpenRollouts(shop)

	require.NoError(t, in.Recorder.Stop())
	file, err := os.ReadFile(in.DB)
	require.NoError(t, errors.Join(err, os.WriteFile(in.path("history.db"), file, 0o644)))
	require.NoError(t, errors.Join(in.Recorder.Start(), in.Await(t.Context())))
	in.released("records.jsonl", in.Must(in.Rollstamp("export", "-o", "jsonl", "-A", "--db", in.historyFile())))
	in.released("journal.jsonl", in.Must(in.Rollstamp("export", "--journal", "-A", "--db", in.historyFile())))
}

func (in installed) restartRecorder(flags ...string) {
	in.Recorder.Kill()
	require.NoError(in, errors.Join(in.Recorder.Start(flags...), in.Await(in.Context())))
}

func (in installed) recordPruning(s *harness.Space) {
	pruned := s.Roll(harness.App{Kind: "StatefulSet", Name: "db", Image: s.Image(1)})
	s.Roll(harness.App{Kind: "StatefulSet", Name: "db", Image: s.Image(2)})
	in.restartRecorder("--retention-age=10s")
	s.Eventually("the pruning", func() bool { return s.Rollstamp("status", pruned.Name).Code == 1 })
	in.restartRecorder()
	s.Roll(harness.App{Kind: "DaemonSet", Name: "agent", Image: s.Image(1)})
}

func recordEachEnd(s *harness.Space) {
	s.Must(s.Run("", s.Env.Helm, "install", "shop", s.Chart(harness.App{Image: s.Image(1)}.JSON()), "--wait"))
	s.Kubectl("label", "deploy/web", "team=shop")
	s.Kubectl("annotate", "deploy/web", "kubernetes.io/change-cause==a formula, \"quoted\"")
	s.Wait(s.Apply(harness.App{Image: s.Image(2)}, "--as=alice"), "--as=alice", "--claim=commit=4e1a", "--for=drained").Ends(v1.StateSucceeded)
	s.Apply(harness.App{Image: s.Image(2), MinReadySeconds: 1}, "--as=bob")
	s.Kubectl("scale", "deploy/web", "--replicas=2", "--as=bob")

	overtaken := s.Wait(s.Apply(harness.App{Image: harness.Broken}, "--as=alice")).Says("problem: ")
	needy := harness.App{Image: s.Image(3), ConfigMap: "settings"}
	s.FailOn("not found", needy, s.Apply(needy, "--as=bob"))
	overtaken.Ends(v1.StateSuperseded)
	s.Kubectl("create", "configmap", "settings")
	s.Eventually("the recovery", func() bool { return s.Rollstamp("status", "deploy/web").Code == 0 })

	s.FailOn("problem: ", harness.App{}, s.Apply(harness.App{Image: harness.Broken + "0"}))
	s.Roll(harness.App{Image: s.Image(2), Replicas: new(int32(1))})
	s.Roll(harness.App{Image: s.Image(2), Replicas: new(int32(2))})
	restarted := s.Wait(s.Kubectl("rollout", "restart", "deploy/web", "-o", "json"), "--for=drained").Ends(v1.StateSucceeded)
	s.Kubectl("annotate", strings.Fields(s.Kubectl("get", "pods", "-o", "name"))[0], kubelet.Dead+"=true")
	s.Eventually("the crash", func() bool { return s.Status(v1.StateSucceeded, restarted.Name).Status.DegradedAt != nil })

	deleted := s.Wait(s.Apply(harness.App{Name: "deleted", Image: harness.Broken})).Says("problem: ")
	s.Kubectl("delete", "deploy/deleted", "--as=bob")
	id := deleted.Ends(v1.StateDeleted).Name
	s.Eventually("its actor", func() bool { return s.Status(v1.StateDeleted, id).Status.WorkloadDeletedBy != nil })
}

func (in installed) recordOutage(s *harness.Space) {
	unseen := s.Wait(s.Apply(harness.App{Name: "unseen", Image: harness.Broken})).Says("problem: ")
	in.Recorder.Kill()
	s.Kubectl("delete", "deploy/unseen")
	in.restartRecorder()
	unseen.Ends(v1.StateUnknown)
}

func recordOpenRollouts(s *harness.Space) {
	s.Wait(s.Apply(harness.App{Name: "held", Image: s.Image(1), Paused: true})).Ends(v1.StateHeld)
	s.Wait(s.Apply(harness.App{Name: "open", Image: harness.Broken})).Says("problem: ")
}
