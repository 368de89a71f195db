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

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/porttest"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

const (
	argoKind = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]s.argoproj.io},
  spec: {group: argoproj.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]s},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
---
`
	argoObjects = `---
{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, labels: {app.kubernetes.io/part-of: argocd}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, labels: {app.kubernetes.io/part-of: argocd}}, stringData: {server.secretkey: test}}
---
{apiVersion: argoproj.io/v1alpha1, kind: AppProject, metadata: {name: default},
  spec: {sourceRepos: ["*"], destinations: [{server: "*", namespace: "*"}], orphanedResources: {warn: true}}}
---
{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: web},
  spec: {project: default, source: {repoURL: "file://%s", path: ., targetRevision: HEAD}, syncPolicy: {automated: {}},
    destination: {server: "https://kubernetes.default.svc", namespace: %s}}}
`
)

// argoCD is the real programs with their default settings, and one Application that syncs deployment/web from a repository.
type argoCD struct {
	*harness.Space
	own        *harness.Space
	repository string
	controller *controlplane.Process
}

func startArgoCD(t *testing.T) *argoCD {
	set, err := programs.Find(t.Context(), os.Stderr)
	require.NoError(t, err)
	bin, err := set.Conda(t.Context(), "argocd-3.4.3", "argocd-cli=3.4.3", "redis-server")
	require.NoError(t, err)
	a := &argoCD{Space: env.NewSpace(t), own: env.NewSpace(t), repository: t.TempDir()}
	a.Must(a.Script(a.repository, "git init -q"))
	a.commit(a.Image(1))
	a.Must(a.Run("---\n"+fmt.Sprintf(argoKind, "Application", "applications")+fmt.Sprintf(argoKind, "AppProject", "appprojects"), env.Kubectl, "apply", "-f", "-"))
	a.Kubectl("wait", "--for=condition=Established", "crd/applications.argoproj.io", "crd/appprojects.argoproj.io")
	a.own.Must(a.own.Run(fmt.Sprintf(argoObjects, a.repository, a.Namespace), env.Kubectl, "apply", "-f", "-"))

	var ports [4]string
	for i := range ports {
		port, err := porttest.Reserve()
		require.NoError(t, err)
		ports[i] = fmt.Sprint(port)
	}
	variables := []string{"env", a.own.KubeconfigOf(nil), "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false", "TMPDIR=" + t.TempDir()}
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

func (a *argoCD) commit(image string) {
	require.NoError(a, os.WriteFile(filepath.Join(a.repository, "web.json"), []byte(app{Image: image}.JSON()), 0o600))
	a.Must(a.Script(a.repository, "git add . && git -c user.name=test -c user.email=test@example.com commit -q -m "+image))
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
			a.own.Kubectl("annotate", "application/web", "--overwrite", "argocd.argoproj.io/refresh=normal")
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
