//go:build integration

package integration

import (
	"fmt"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// guarded makes a namespace that has its labels from the start, so that the API server never sees it without them.
func guarded(s *harness.Space, labels ...string) *harness.Space {
	g := &harness.Space{TB: s.TB, Env: env, Namespace: s.Namespace + "-guarded"}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: g.Namespace, Labels: map[string]string{}}}
	for _, label := range labels {
		namespace.Labels[label] = v1.GuardEnabled
	}
	_, err := cluster.Client.CoreV1().Namespaces().Create(s.Context(), namespace, metav1.CreateOptions{})
	require.NoError(s, err)
	s.Cleanup(func() { g.Kubectl("delete", "namespace", g.Namespace, "--wait=false") })
	return g
}

// refusal requires an apply to fail, and returns why.
func refusal(s *harness.Space, a app, flags ...string) string {
	s.Helper()
	result := s.Run(a.JSON(), env.Kubectl, append([]string{"apply", "-f", "-"}, flags...)...)
	require.NotZero(s, result.Code, "the write was let through")
	return result.Stderr
}

// informedRefusal waits for a refusal that rests on the recorder, which the guard gives only a few seconds.
func informedRefusal(s *harness.Space, a app, flags ...string) (said string) {
	s.Helper()
	s.Eventually("the recorder to answer the guard", func() bool {
		said = refusal(s, a, flags...)
		return !strings.Contains(said, "the recorder is down or behind")
	})
	return said
}

func TestOneAtATime(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := guarded(parallel(t), v1.LabelOneAtATime)
			s.Grant("edit", "ann", "bob")
			version := func(n int) app { return app{Kind: kind, Image: s.Image(n)} }
			gated, ref := app{Kind: kind, Image: s.Image(2), ConfigMap: "gate"}, version(1).Ref()
			s.Roll(version(1))

			anns := s.Apply(gated, "--as=ann")
			for _, user := range []string{"bob", "ann", "admin"} {
				said := informedRefusal(s, version(3), "--as", user, "--as-group=system:masters")
				require.Contains(t, said, fmt.Sprintf("rollout %s of %s by ann is still Progressing", s.ID(anns), strings.ToLower(ref)))
			}
			s.Kubectl("label", ref, v1.LabelStamping+"="+v1.StampingDisabled)
			refusal(s, version(3))
			s.Kubectl("label", ref, v1.LabelStamping+"-")

			// What leaves the template alone, a dry run, and another workload are not held up.
			gated.MinReadySeconds = 1
			s.Apply(gated)
			s.Apply(version(3), "--dry-run=server")
			s.Apply(app{Kind: kind, Name: "other", Image: s.Image(1)})

			s.Kubectl("create", "configmap", "gate")
			s.Wait(anns).Ends(v1.StateSucceeded)
			s.Apply(app{Kind: kind, Image: harness.Broken})
			require.Equal(t, v1.CauseRollback, s.Records(s.Run(s.Apply(version(1)), env.CLI, "status", "-f", "-", "-o", "json").Stdout)[0].Spec.Cause)
		})
	}
}

func TestOneAtATimeAdmitsOneOfManyAtOnce(t *testing.T) {
	s := guarded(env.NewSpace(t), v1.LabelOneAtATime)
	s.Roll(app{Image: s.Image(1)})
	admitted := make(chan struct{}, 10)
	var writers sync.WaitGroup
	for n := range cap(admitted) {
		writers.Go(func() {
			patch := fmt.Sprintf(`{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "localhost/broken:%d"}]}}}}`, n)
			if _, err := cluster.Client.AppsV1().Deployments(s.Namespace).Patch(t.Context(), "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}); err == nil {
				admitted <- struct{}{}
			} else {
				assert.ErrorContains(t, err, "one rollout at a time")
			}
		})
	}
	writers.Wait()
	require.Len(t, admitted, 1)
}

func TestOneAtATimeWaitsOnlyForWhatIsProgressing(t *testing.T) {
	s := guarded(parallel(t), v1.LabelOneAtATime)
	broken := app{Image: harness.Broken}
	s.FailOn("problem: ", broken, s.Apply(broken))
	s.Apply(app{Image: harness.Broken, Replicas: new(int32(2))})
	s.Roll(app{Image: s.Image(1)})
	s.Wait(s.Apply(app{Image: s.Image(2), Paused: true})).Ends(v1.StateHeld)
	s.Apply(app{Image: s.Image(3)})
	// A pipeline that goes by the workload's status is not too quick.
	for n := range 3 {
		s.Kubectl("rollout", "status", "deploy/web")
		s.Apply(app{Image: s.Image(4 + n)})
	}
}

func TestAnOverrideIsRecordedAndWorksOnce(t *testing.T) {
	s := guarded(parallel(t), v1.LabelOneAtATime)
	s.Grant("edit", "bob")
	stuck := s.ID(s.Apply(app{Image: harness.Broken}))
	hotfix := app{Image: s.Image(2), ConfigMap: "gate"}

	// The command in the refusal works as it stands.
	_, command, _ := strings.Cut(informedRefusal(s, hotfix), "after: ")
	s.Must(s.Script(".", strings.Replace(command, "REASON", "incident 42", 1)))
	waiter := s.Wait(s.Apply(hotfix, "--as=bob"))
	require.Contains(t, informedRefusal(s, app{Image: s.Image(3)}), `by bob is still Progressing. The workload's override is for "`+stuck)
	s.Kubectl("create", "configmap", "gate")

	overrode := harness.Events(waiter.Ends(v1.StateSucceeded), v1.EventOverrode)
	require.Len(t, overrode, 1)
	require.Equal(t, stuck, overrode[0].ID)
	require.Equal(t, "bob", overrode[0].Actor.Username)
	require.Contains(t, overrode[0].Message, ": incident 42")

	// A rollback needs none, so one that someone else left is not put down to its actor.
	s.Kubectl("annotate", "deploy/web", "--overwrite", v1.AnnotationOverride+"="+s.ID(s.Apply(app{Image: harness.Broken + "0"})))
	require.Empty(t, harness.Events(s.Roll(hotfix), v1.EventOverrode))
}

func TestHelmRollsBackAcrossARestart(t *testing.T) {
	s := guarded(parallel(t), v1.LabelOneAtATime)
	upgrade := func(image string) []string {
		return []string{"--", env.Helm, "upgrade", "--install", "web", s.Chart(app{Image: image}.JSON())}
	}
	s.Wrap("", upgrade(s.Image(1))...).Exits(0)
	s.Wrap("", upgrade(s.Image(2))...).Exits(0)
	s.Wrap("", "--", env.Kubectl, "rollout", "restart", "deploy/web").Exits(0)
	s.Wrap("", append([]string{"--timeout=1ms"}, upgrade(harness.Broken)...)...).Exits(14)
	require.NotZero(t, s.Run("", env.Kubectl, "patch", "deploy/web", "-p",
		`{"spec": {"template": {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}}}`).Code, "a restart is no rollback")
	s.Wrap("", "--", env.Helm, "rollback", "web", "1").Exits(0)
}

func TestStrict(t *testing.T) {
	s := guarded(parallel(t), v1.LabelStrict)
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		s.Apply(app{Kind: kind, Image: s.Image(1)})
		s.Apply(app{Kind: kind, Image: s.Image(2)}, "--dry-run=server")
		s.Apply(app{Kind: kind, Image: s.Image(2)}, "--server-side", "--force-conflicts")
		s.Replace(app{Kind: kind, Image: s.Image(3)}.JSON())
	}
	s.Must(s.Run(strings.Replace(app{Image: s.Image(1)}.JSON(), `"name":"web"`, `"generateName":"web-"`, 1), env.Kubectl, "create", "-f", "-"))
	s.Kubectl("scale", "deploy/web", "--replicas=2")

	s.Kubectl("label", "deploy/web", v1.LabelStamping+"="+v1.StampingDisabled)
	require.Contains(t, refusal(s, app{Image: s.Image(4)}), "the workload has the label "+v1.LabelStamping)
	s.Kubectl("label", "deploy/web", v1.LabelStamping+"-")

	// With the stamper passed by, the former stamp is still there, and it is no longer valid.
	s.Kubectl("label", "namespace", s.Namespace, v1.LabelStamping+"="+v1.StampingDisabled)
	s.Eventually("the stamper to be passed by", func() bool {
		return s.ID(s.Kubectl("annotate", "deploy/web", v1.AnnotationID+"=mine", "--overwrite", "--dry-run=server", "-o", "json")) == "mine"
	})
	require.Contains(t, refusal(s, app{Image: s.Image(4)}), "has no valid stamp")
	require.Contains(t, refusal(s, app{Name: "new", Image: s.Image(4)}), "has no valid stamp")
	require.Contains(t, s.Rollstamp("doctor").Stdout, "every change to a workload is refused")
}

func TestTheGuardsWhileTheWebhookIsDown(t *testing.T) {
	s := env.NewSpace(t)
	strict, serial := guarded(s, v1.LabelStrict), guarded(env.NewSpace(t), v1.LabelOneAtATime)
	strict.Roll(app{Image: s.Image(1)})
	serial.Apply(app{Image: harness.Broken})
	var vital []*harness.Space
	for _, name := range []string{metav1.NamespaceSystem, controlplane.Name} {
		s.Kubectl("label", "namespace", name, v1.LabelStrict+"=enabled", v1.LabelOneAtATime+"=enabled")
		t.Cleanup(func() { s.Kubectl("label", "namespace", name, v1.LabelStrict+"-", v1.LabelOneAtATime+"-") })
		own := &harness.Space{TB: t, Env: env, Namespace: name}
		require.Contains(t, own.Must(own.Rollstamp("doctor")), "is never guarded")
		own.Apply(app{Image: harness.Broken})
		own.Apply(app{Image: harness.Broken + "0"})
		vital = append(vital, own)
	}

	during(s, installation.Webhook.Process, func() {
		serial.Apply(app{Image: s.Image(2)})
		said := refusal(strict, app{Image: s.Image(2)})
		require.Contains(t, said, "strict.rollstamp.dev")
		for path := range strings.FieldsSeq(s.Kubectl("get", "mutatingwebhookconfiguration/rollstamp", "validatingwebhookconfiguration/rollstamp", "-o", "jsonpath={..path}")) {
			if !strings.Contains(path, "strict") {
				require.NotContains(t, said, filepath.Base(path), "a tenant was shown a path that takes any actor's name")
			}
		}
		diagnosed(s, strict.Rollstamp("doctor"), 1, "FAIL +webhook .* are refused", " +Fix: .* rollstamp.dev/strict-")
		refusal(strict, app{Name: "new", Image: s.Image(2)})
		strict.Apply(app{Image: s.Image(2)}, "--dry-run=server")
		strict.Apply(app{Image: s.Image(1), Deadline: "5m"})
		strict.Kubectl("scale", "deploy/web", "--replicas=2")
		strict.Kubectl("delete", "deploy/web", "--cascade=foreground")
		for _, own := range vital {
			own.Apply(app{Image: s.Image(1)})
			own.Kubectl("delete", "deploy/web")
		}
	})
}

func TestTheGuardsWhileTheRecorderIsDown(t *testing.T) {
	s := guarded(env.NewSpace(t), v1.LabelStrict, v1.LabelOneAtATime)
	s.Grant("edit", "ann")
	s.Roll(app{Image: s.Image(1)})
	var hotfix string
	during(s, installation.Recorder.Process, func() {
		stuck := s.ID(s.Apply(app{Image: harness.Broken}, "--as=ann"))
		require.Contains(t, refusal(s, app{Image: s.Image(2)}), "rollout "+stuck+" of deployment/web by ann is not complete, and the recorder is down")
		s.Kubectl("annotate", "deploy/web", v1.AnnotationOverride+"="+stuck)
		hotfix = s.Apply(app{Image: s.Image(2), ConfigMap: "gate"})
		refusal(s, app{Image: s.Image(3)})
		s.Kubectl("rollout", "undo", "deploy/web", "--to-revision=1")
	})
	r := s.Records(s.Rollstamp("status", s.ID(hotfix), "-o", "json").Stdout)[0]
	require.Len(t, harness.Events(r, v1.EventOverrode), 1)
}
