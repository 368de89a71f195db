//go:build integration

package integration

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const (
	argoAccount = "system:serviceaccount:argocd:argocd-application-controller"
	// shopURL is how the Applications spell the repository, which no checkout's remote does.
	shopURL = "https://bot:hunter2@git.example.com/shop/deploy.git"
)

// installArgoCRDs does so once, and leaves them. Argo CD's have no status subresource.
var installArgoCRDs = sync.OnceValue(func() error {
	const definition = `{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "%[2]s.argoproj.io"},
		"spec": {"group": "argoproj.io", "scope": "Namespaced", "names": {"kind": %[1]q, "plural": %[2]q},
			"versions": [{"name": "v1alpha1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}}`
	create := func(path, object string) error {
		return cluster.Client.Discovery().RESTClient().Post().AbsPath(path).Body([]byte(object)).Do(context.Background()).Error()
	}
	const definitions = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
	return errors.Join(
		create(definitions, fmt.Sprintf(definition, "Application", "applications")), create(definitions, fmt.Sprintf(definition, "AppProject", "appprojects")),
		create("/api/v1/namespaces", `{"metadata": {"name": "argocd"}}`),
		create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", `{"metadata": {"name": "argocd"}, "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
			"subjects": [{"kind": "ServiceAccount", "namespace": "argocd", "name": "argocd-application-controller"}]}`))
})

// repository is a Git repository, and the checkout that pushes to it.
type repository struct {
	*harness.Space
	origin, checkout string
}

func newRepository(s *harness.Space) *repository {
	r := &repository{Space: s, origin: s.TempDir(), checkout: s.TempDir()}
	s.Must(s.Script(r.origin, "git init -q --bare -b main"))
	s.Must(s.Script(r.checkout, "git init -q -b main && git remote add origin "+r.origin))
	return r
}

// push commits whatever is in the checkout, and returns the SHA.
func (r *repository) push() string {
	return strings.TrimSpace(r.Must(r.Script(r.checkout,
		`git add . && git -c user.name=test -c user.email=test@example.com commit -q --allow-empty -m "$RANDOM$RANDOM" && git push -q origin main && git rev-parse HEAD`)))
}

func (r *repository) wait(sha string, flags ...string) *harness.Running {
	return r.Start("", env.CLI, append([]string{"wait", "--commit", sha, "--repo", r.checkout, "-o", "json"}, flags...)...)
}

// playedApp is an Application whose controller a test plays.
type playedApp struct {
	*repository
	home, name string
	operations int
}

func (r *repository) newApp(home, suffix, policy string) *playedApp {
	require.NoError(r, installArgoCRDs())
	a := &playedApp{repository: r, home: home, name: r.Namespace + suffix}
	manifest := fmt.Sprintf(`{"apiVersion": "argoproj.io/v1alpha1", "kind": "Application", "metadata": {"name": %q},
		"spec": {"source": {"repoURL": %q, "targetRevision": "main"}, "destination": {"server": "https://kubernetes.default.svc", "namespace": %q}, "syncPolicy": {%s}}}`,
		a.name, shopURL, r.Namespace, policy)
	r.Eventually("the CRD to be served", func() bool { return r.Run(manifest, env.Kubectl, "-n", home, "create", "-f", "-").Code == 0 })
	return a
}

const automated = `"automated": {}`

// newFollowedApp returns an Application that the recorder has found, and whose first commit has rolled out deployment/NAME.
func (r *repository) newFollowedApp(name, policy string) (a *playedApp, first string) {
	a, first = r.newApp("argocd", "-"+name, policy), r.push()
	r.Eventually("the recorder to find it", func() bool {
		return strings.Contains(r.Kubectl("get", "rolloutrecords", "--field-selector=spec.cause=Application"), a.name)
	})
	a.sync(first, app{Name: name, Image: r.Image(1)})
	r.wait(first, "--app", "argocd/"+a.name).Ends(v1.StateSucceeded)
	return a, first
}

func (a *playedApp) patch(members string) {
	a.Kubectl("-n", a.home, "patch", "application/"+a.name, "--type=merge", "-p", "{"+members+"}")
}

func (a *playedApp) begin(sha string) {
	// Each operation gets a second of its own, long enough ago that nothing waits for a comparison to follow it.
	a.operations++
	a.patch(fmt.Sprintf(`"status": {"operationState": {"phase": "Running", "startedAt": %q, "finishedAt": null, "syncResult": null, "operation": {"sync": {"revision": %q}}}}`,
		time.Now().Add(time.Duration(a.operations)*time.Second-time.Minute).UTC().Format(time.RFC3339), sha))
}

func (a *playedApp) manifest(workload app) string {
	tracked := a.name
	if a.home != "argocd" {
		tracked = a.home + "_" + a.name
	}
	workload.Annotations = map[string]string{"argocd.argoproj.io/tracking-id": tracked + ":apps/Deployment:" + a.Namespace + "/web"}
	return workload.JSON()
}

func (a *playedApp) write(workload app, as string) {
	a.Must(a.Run(a.manifest(workload), env.Kubectl, "apply", "-f", "-", "--field-manager=argocd-controller", "--as", as))
}

func (a *playedApp) end(phase, message string) {
	a.patch(fmt.Sprintf(`"status": {"operationState": {"phase": %q, "message": %q, "finishedAt": %q}}`, phase, message, time.Now().Add(-5*time.Second).UTC().Format(time.RFC3339)))
}

func (a *playedApp) compare(sha, status string) {
	a.patch(fmt.Sprintf(`"status": {"sync": {"revision": %q, "status": %q}}`, sha, status))
}

func (a *playedApp) sync(sha string, workloads ...app) {
	a.begin(sha)
	for _, workload := range workloads {
		a.write(workload, argoAccount)
	}
	a.end("Succeeded", "")
	a.compare(sha, "Synced")
}
