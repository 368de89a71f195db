//go:build integration

package integration

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// wrap runs a script under `rollstamp run`, with a manifest in $MANIFEST.
func wrap(s *harness.Space, a app, script string, flags ...string) *harness.Running {
	return s.With("MANIFEST="+a.JSON()).Wrap("", append(flags, "--", "bash", "-e", "-o", "pipefail", "-c", script)...)
}

const apply = `kubectl apply -f - <<<"$MANIFEST"`

func TestRunSeesEveryWayToWrite(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"apply":             apply,
		"server-side apply": apply + " --server-side --force-conflicts",
		"replace":           `until kubectl replace -f - <<<"$MANIFEST"; do sleep 1; done`,
		"patch":             `kubectl patch deploy/web -p "$MANIFEST"`,
		"set image":         `kubectl set image deploy/web app=localhost/app:v2; kubectl rollout status deploy/web`,
		"kustomize": `cd "$(mktemp -d)"; trap 'rm -r "$PWD"' EXIT; echo "$MANIFEST" >web.json; echo 'resources: [web.json]' >kustomization.yaml
			kubectl kustomize | kubectl apply -f -`,
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Roll(app{Image: s.Image(1)})
			r := wrap(s, app{Image: s.Image(2)}, script, "--claim", "try=first", "--require-change").Ends(v1.StateSucceeded)
			require.Equal(t, []string{s.Image(2)}, r.Spec.Images)
			require.Equal(t, v1.Claims{"try": "first"}, r.Status.Claims)

			// Again it changes nothing, and so claims nothing.
			require.Equal(t, r.Status.Claims, wrap(s, app{Image: s.Image(2)}, script, "--claim", "again=yes").Ends(v1.StateSucceeded).Status.Claims)
			_, said := wrap(s, app{Image: s.Image(2)}, script, "--require-change").Exits(1)
			require.Contains(t, said, "the command changed no workload")
		})
	}
}

func TestRunSeesRestartUndoAndScale(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Kind: "StatefulSet", Image: s.Image(1)})
	require.Equal(t, v1.CauseRestart, wrap(s, app{}, "kubectl rollout restart sts/web").Ends(v1.StateSucceeded).Spec.Cause)
	undone := wrap(s, app{}, "kubectl rollout undo sts/web").Ends(v1.StateSucceeded)
	require.Equal(t, v1.CauseRollback, undone.Spec.Cause)
	require.Equal(t, undone.Name, wrap(s, app{}, "kubectl scale sts/web --replicas=2").Ends(v1.StateSucceeded).Name)
}

func TestRunGatesOnItsOwnWriteAndNotOnALaterOne(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	// The other pipeline goes past the proxy, and the command then looks at what that pushed.
	script := apply + `; kubectl --kubeconfig "$OTHER" -n "$NAMESPACE" set image deploy/web app=localhost/app:v3; kubectl rollout status deploy/web`
	r := wrap(s.With("OTHER="+env.Kubeconfig, "NAMESPACE="+s.Namespace), app{Image: harness.Broken}, script).Ends(v1.StateSuperseded)
	require.Equal(t, []string{harness.Broken}, r.Spec.Images)

	// Nor does touching the other's template make it the command's own.
	for n, touch := range []string{"annotate deploy/web note=mine", "scale deploy/web --replicas=2", `patch deploy/web -p '{"spec": {"replicas": 3}}'`} {
		wrap(s.With("OTHER="+env.Kubeconfig, "NAMESPACE="+s.Namespace), app{Image: fmt.Sprint(harness.Broken, n)}, script+"; kubectl "+touch).Exits(11)
	}
}

func TestAWriteThatFailedIsNotForgotten(t *testing.T) {
	s := parallel(t)
	good, invalid := app{Image: s.Image(1)}, app{Image: s.Image(2), Replicas: new(int32(-1))}
	s.Roll(good)
	s.Roll(app{Name: "api", Image: s.Image(1)})
	const fine = "; kubectl set image deploy/api app=localhost/app:v1"
	for script, cause := range map[string]string{
		apply + " || kubectl annotate deploy/web note=anyway":    "deployment/web was refused with 422",
		"kubectl set image deploy/wbe app=x || true" + fine:      "deployment/wbe was never made",
		"kubectl create deploy web --image=x || true" + fine:     "deployment/web was refused with 409",
		"kubectl set env deploy/web --list":                      "applied no Deployment",
		"kubectl set image deploy/web app=x --dry-run=unchanged": "applied no Deployment",
	} {
		_, said := wrap(s, invalid, script).Exits(1)
		require.Contains(t, said, cause)
	}

	// A second try that works makes up for it.
	wrap(s, good, `kubectl create -f - <<<"$MANIFEST" || `+apply).Exits(0)
	late := "late-" + s.Namespace
	wrap(s, good, apply+" -n "+late+" || { kubectl create namespace "+late+"; "+apply+" -n "+late+"; }").Exits(0)
	_, said := wrap(s, good, "kubectl get deploy/web -n "+late, "--expect=deploy/web").Exits(1)
	require.Contains(t, said, "neither wrote nor read")
}

func TestRunGatesOnTheLastOfTwoWrites(t *testing.T) {
	s := parallel(t)
	records, _ := wrap(s, app{Image: harness.Broken}, apply+"; kubectl set image deploy/web app=localhost/app:v2").Exits(0)
	require.Len(t, records, 2)
	require.Equal(t, v1.StateSuperseded, records[0].Status.State)
	require.Equal(t, v1.StateSucceeded, records[1].Status.State)
}

func TestSeeingNothingIsNeverAPass(t *testing.T) {
	s := parallel(t)
	good := app{Image: s.Image(1)}
	id := s.Roll(good).Name
	for _, script := range []string{
		"true",
		"kubectl get deploy/web; kubectl rollout status deploy/web; kubectl diff -f - <<<\"$MANIFEST\"; kubectl apply view-last-applied deploy/web",
		apply + " --dry-run=client; " + apply + " --dry-run=server; kubectl set image deploy/web app=other --dry-run=server",
		"KUBECONFIG=" + env.Kubeconfig + " " + apply + " -n " + s.Namespace,
	} {
		_, said := wrap(s, good, script).Exits(1)
		require.Contains(t, said, "the command applied no Deployment, StatefulSet or DaemonSet", script)
	}
	records, _ := wrap(s, good, "true", "--allow-none").Exits(0)
	require.Empty(t, records)

	// A dry run beside a real apply does not hide it.
	require.Equal(t, id, wrap(s, good, apply+" --dry-run=client -o yaml | kubectl apply -f -").Ends(v1.StateSucceeded).Name)
	require.Equal(t, id, wrap(s, good, "kubectl get deploy/web", "--expect", "deploy/web").Ends(v1.StateSucceeded).Name)
	_, said := wrap(s, good, apply, "--expect", "deploy/api").Exits(1)
	require.Contains(t, said, "neither wrote nor read deployment/api")
	_, said = wrap(s, app{Image: s.Image(2), Replicas: new(int32(-1))}, apply+" || true").Exits(1)
	require.Contains(t, said, "its write to deployment/web was refused with 422")
	_, said = wrap(s, good, "kubectl create configmap settings").Exits(1)
	require.Contains(t, said, "changed configmaps/settings and no pod template, so no pods were replaced")
}

func TestRetryingABrokenDeployStaysRedUntilWhatItLackedIsThere(t *testing.T) {
	s := parallel(t)
	needy := app{Image: s.Image(1), ConfigMap: "settings"}
	failed := s.FailOn("not found", needy, s.Apply(needy))
	const other = `kubectl create configmap other --dry-run=client -o yaml | kubectl apply --server-side -f -; `
	s.Must(s.Script(".", other+"true"))

	// It would wait ten minutes if it took the ConfigMap for changed.
	require.Equal(t, failed.Name, wrap(s, needy, other+apply).Ends(v1.StateFailed).Name)

	s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"=1s")
	_, said := wrap(s, needy, "kubectl create configmap useless; "+apply, "--undo-on-failure").Exits(10)
	require.Contains(t, said, "it did not recover within one more deadline; it was not undone, since this command did not start it")
	s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"-")

	running := wrap(s, needy, "kubectl label configmap other step=2; "+apply).Says("more to recover")
	s.Kubectl("create", "configmap", "settings")
	records, said := running.Exits(0)
	require.Equal(t, failed.Name, records[0].Name)
	require.Contains(t, said, "Recovered: ")
}

func TestACommandThatFailsStillHasItsRolloutsReported(t *testing.T) {
	s := parallel(t)
	records, said := wrap(s, app{Image: s.Image(1)}, apply+"; exit 3").Exits(20)
	require.Equal(t, v1.StateSucceeded, records[0].Status.State)
	require.True(t, strings.HasSuffix(said, "error: the command failed: bash ended with exit status 3\n"), said)
	refused(t, s.Rollstamp("run", "--", "no-such-program"), "cannot start the command")
}

func TestWhereTheCommandsOutputGoes(t *testing.T) {
	s := parallel(t)
	manifest := app{Image: s.Image(1)}.JSON()
	require.Regexp(t, `^deployment.apps/web created\nID +WORKLOAD`, s.Must(s.Run(manifest, env.CLI, "run", "--", env.Kubectl, "apply", "-f", "-")))
	named := s.Run(manifest, env.CLI, "run", "-o", "name", env.Kubectl, "apply", "-f", "-")
	require.Regexp(t, `^rolloutrecord.rollstamp.dev/\w{26}\n$`, s.Must(named))
	require.Contains(t, named.Stderr, "deployment.apps/web ")
}

// From eight workloads on, one list takes the place of a lookup for each.
func TestRunTellsManyWorkloadsApart(t *testing.T) {
	s := parallel(t)
	var apps []app
	for n := range 9 {
		apps = append(apps, app{Name: fmt.Sprint("web-", n), Image: s.Image(1)})
	}
	s.WrapApply(harness.Manifests(apps...)).Exits(0)
	s.Kubectl("scale", "deploy/web-0", "--replicas=2")
	apps[1].Image, apps[2].Image, apps[2].Paused, apps[3].Image, apps[3].Paused = malformed, s.Image(2), true, s.Image(2), true

	// The resume goes past the proxy, and has to count all the same.
	folder := s.WriteFiles(map[string]string{"all.json": harness.Manifests(apps...)})
	script := fmt.Sprintf("kubectl apply -f %s; kubectl --kubeconfig %s -n %s rollout resume deploy/web-3", folder, s.Env.Kubeconfig, s.Namespace)
	records, _ := s.WrapScript(script).Exits(10)
	want := map[string]v1.State{"web-1": v1.StateFailed, "web-2": v1.StateHeld}
	for _, r := range records {
		require.Equal(t, cmp.Or(want[r.Spec.Workload.Name], v1.StateSucceeded), r.Status.State, r.Spec.Workload.Name)
	}
	require.Len(t, records, len(apps))
}
