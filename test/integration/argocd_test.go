//go:build integration && full

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/porttest"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

const (
	argoObjects = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}, stringData: {server.secretkey: test}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], orphanedResources: {warn: true}}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: argocd-application-controller}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web},
  spec: {project: default, source: {repoURL: "file://%s", path: ., targetRevision: HEAD}, syncPolicy: {automated: {selfHeal: true}},
    destination: {server: "https://kubernetes.default.svc", namespace: %s}}}
`
)

// argoCD is the real programs with their default settings, and one Application that syncs deployment/web from a repository.
type argoCD struct {
	*repository
	own        *harness.Space
	controller *controlplane.Process
	// first is the commit of the first image.
	first string
}

func startArgoCD(t *testing.T) *argoCD {
	set, err := programs.Find(t.Context(), os.Stderr)
	require.NoError(t, err)
	bin, err := set.Conda(t.Context(), "argocd-3.4.3", "argocd-cli=3.4.3", "redis-server")
	require.NoError(t, err)
	a := &argoCD{repository: newRepository(env.NewSpace(t)), own: &harness.Space{TB: t, Env: env, Namespace: "argocd"}}
	a.first = a.commit(a.Image(1))
	require.NoError(t, installArgoCRDs())
	a.Kubectl("wait", "--for=condition=Established", "crd/applications.argoproj.io", "crd/appprojects.argoproj.io")
	a.own.Must(a.own.Run(fmt.Sprintf(argoObjects, a.origin, a.Namespace), env.Kubectl, "apply", "-f", "-"))
	t.Cleanup(func() { a.own.Kubectl("delete", "application/web") })
	account := &clientcmdapi.AuthInfo{Token: strings.TrimSpace(a.own.Kubectl("create", "token", "argocd-application-controller"))}

	var ports [4]string
	for i := range ports {
		port, err := porttest.Reserve()
		require.NoError(t, err)
		ports[i] = fmt.Sprint(port)
	}
	variables := []string{"env", a.own.KubeconfigOf(account), "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "TMPDIR=" + t.TempDir()}
	spawn := func(name, program string, args ...string) *controlplane.Process {
		p, err := cluster.Spawn(name, slices.Concat(variables, []string{"ARGOCD_BINARY_NAME=" + name, filepath.Join(bin, program)}, args)...)
		require.NoError(t, err)
		t.Cleanup(p.Kill)
		return p
	}
	redis := "--redis=127.0.0.1:" + ports[0]
	spawn("redis", "redis-server", "--bind", "127.0.0.1", "--port", ports[0], "--save", "")
	spawn("argocd-repo-server", "argocd", redis, "--address=127.0.0.1", "--port="+ports[1], "--metrics-address=127.0.0.1", "--metrics-port="+ports[2])
	a.controller = spawn("argocd-application-controller", "argocd", redis, "--repo-server=127.0.0.1:"+ports[1], "--metrics-port="+ports[3])
	return a
}

func (a *argoCD) commit(image string) (sha string) {
	require.NoError(a, os.WriteFile(filepath.Join(a.checkout, "web.json"), []byte(app{Image: image}.JSON()), 0o600))
	return a.push()
}

func (a *argoCD) refresh() {
	a.own.Kubectl("annotate", "application/web", "--overwrite", "argocd.argoproj.io/refresh=normal")
}

// awaitSync returns the Application once the image has been applied.
func (a *argoCD) awaitSync(image string) (application string) {
	a.Helper()
	defer func() {
		if a.Failed() {
			a.Log(application)
		}
	}()
	a.Eventually("Argo CD to apply "+image, func() bool {
		application = a.own.Kubectl("get", "application/web", "-o", "yaml")
		if !strings.Contains(application, "argocd.argoproj.io/refresh") {
			a.refresh()
		}
		applied := a.Run("", env.Kubectl, "get", "deploy/web", "-o", "jsonpath={..image}").Stdout
		return applied == image && strings.Contains(application, "status: Healthy") && strings.Contains(application, "- "+image+"\n")
	})
	return application
}

func TestArgoCDSyncsWhateverBecomesOfRollstamp(t *testing.T) {
	a := startArgoCD(t)
	a.awaitSync(a.Image(1))
	require.Equal(t, "argocd-controller", wait(a.Space, "deploy/web").Ends(v1.StateSucceeded).Spec.Actor.FieldManager)
	restartAndSync := func(n int) string {
		a.controller.Kill()
		a.commit(a.Image(n))
		require.NoError(t, a.controller.Start())
		return a.awaitSync(a.Image(n))
	}
	require.NotRegexp(t, "Orphaned|Error", restartAndSync(2))
	during(a.Space, installation.Recorder.Process, func() {
		restartAndSync(3)
		installation.Webhook.Kill()
		defer func() { require.NoError(t, installation.Webhook.Start()) }()
		restartAndSync(4)
	})
	require.Equal(t, []string{a.Image(4)}, wait(a.Space, "deploy/web").Ends(v1.StateSucceeded).Spec.Images)
	log, err := os.ReadFile(a.controller.Log)
	require.NoError(t, err)
	require.NotContains(t, string(log), "RolloutRecord")
}

// Every other commit is broken, so an answer for a neighbour would be wrong. Each image is in one commit only.
func TestArgoCDSyncsTwentyCommitsWhileTheRecorderIsKilled(t *testing.T) {
	a := startArgoCD(t)
	a.awaitSync(a.Image(1))
	last := a.first
	images, waiters, answers := map[string]string{last: a.Image(1)}, map[string]*harness.Running{last: a.wait(last)}, map[int]int{}
	for n := 2; n <= 21; n++ {
		image := a.Image(n)
		if n%2 == 0 {
			image = fmt.Sprint(malformed, n)
		}
		last = a.commit(image)
		images[last], waiters[last] = image, a.wait(last)
		// Most commits are left to Argo CD to sync or skip. Waiting for some makes sure that it does not skip all.
		if a.refresh(); n%3 == 0 {
			a.Eventually("Argo CD to apply "+image, func() bool {
				a.refresh()
				return a.Kubectl("get", "deploy/web", "-o", "jsonpath={..image}") == image
			})
		}
		switch n % 7 {
		case 3:
			installation.Recorder.Kill()
		case 5:
			require.NoError(t, installation.Recorder.Start())
			require.NoError(t, installation.Await(t.Context()))
		}
	}
	a.awaitSync(images[last])

	stored := a.History(app{})
	for _, r := range stored {
		if source := r.Status.Source; source != nil {
			require.Equal(t, []string{images[source.Commit]}, r.Spec.Images)
		}
	}
	for sha, image := range images {
		written := slices.IndexFunc(stored, func(r v1.RolloutRecord) bool { return r.Spec.Images[0] == image })
		for _, result := range []harness.Result{waiters[sha].Result(), a.wait(sha).Result()} {
			answers[result.Code]++
			switch state, judged := map[int]v1.State{0: v1.StateSucceeded, 10: v1.StateFailed}[result.Code]; {
			case judged:
				records := a.Records(result.Stdout)
				require.Len(t, records, 1)
				require.Equal(t, []string{image}, records[0].Spec.Images, result.Stderr)
				require.Equal(t, state, records[0].Status.State)
				require.Equal(t, strings.HasPrefix(image, malformed), result.Code == 10)
			case result.Code == 11:
				require.True(t, written < 0 || stored[written].Status.State == v1.StateSuperseded, result.Stderr)
			default:
				require.Equal(t, 15, result.Code, result.Stderr)
			}
		}
	}
	t.Log("Answers by exit code:", answers)
	a.wait(last).Ends(v1.StateSucceeded)
}
