//go:build e2e

package e2e

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/clientcmd"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// release is Rollstamp's own namespace, and a tenant's beside it.
type release struct {
	*harness.Space
	tenant  *harness.Space
	cluster harness.Real
	client  dynamic.Interface
	// first is the first rollout that was stamped.
	first *v1.RolloutRecord
}

type step struct {
	name string
	run  func(release)
}

// chartSteps has the rest of an installation's life too under the build tag full.
var chartSteps = []step{{"installs", release.install}}

// testChart leaves the chart installed.
func testChart(t *testing.T, cluster harness.Real) {
	env := cluster.Env
	config, err := clientcmd.BuildConfigFromFlags("", env.Kubeconfig)
	require.NoError(t, err)
	config.QPS = -1
	r := release{tenant: env.NewSpace(t), cluster: cluster, client: dynamic.NewForConfigOrDie(config), first: &v1.RolloutRecord{}}
	r.tenant.Kubectl("create", "namespace", "rollstamp")
	r.tenant.Apply(harness.App{Image: r.tenant.Image(1)})
	require.Contains(t, r.tenant.Rollstamp("history", "deploy/web").Stderr, "does not have Rollstamp installed")
	standalone := r.tenant.Rollstamp("wait", "deploy/web")
	require.Zero(t, standalone.Code, standalone.Stderr)
	require.Contains(t, standalone.Stderr, "the cluster has no Rollstamp server")

	for _, step := range chartSteps {
		require.True(t, t.Run("the chart "+step.name, func(t *testing.T) {
			r.Space, r.tenant = &harness.Space{TB: t, Env: env, Namespace: "rollstamp"}, &harness.Space{TB: t, Env: env, Namespace: r.tenant.Namespace}
			t.Cleanup(func() {
				if t.Failed() {
					t.Log(r.Run("", env.Kubectl, "logs", "-l", "app.kubernetes.io/name=rollstamp", "--prefix", "--tail=30").Stdout)
				}
			})
			step.run(r)
		}))
	}
}

func (r release) helm(args ...string) string {
	r.Helper()
	return r.Must(r.Run("", r.Env.Helm, args...))
}

func (r release) chart() string { return filepath.Join(r.cluster.Root, "charts", "rollstamp") }

func (r release) apply(values ...string) { r.cluster.Install(r.TB, values...) }

func (r release) install() {
	r.Kubectl("label", "namespace", r.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	followTutorial(r.Space, r.cluster, tutorial(r.Space, r.cluster)[0])
	require.Len(r, strings.Fields(r.Kubectl("get", "pods", "-o", "name", "-l", "app.kubernetes.io/component=webhook")), 2)

	// Once helm has returned, the very next write is stamped.
	*r.first = r.tenant.Roll(harness.App{Name: "first", Image: r.Image(2)})
	require.NotNil(r, r.first.Spec.Actor)
	adopted := r.tenant.Start("", r.Env.CLI, "wait", "deploy/web", "-o", "json").Ends(v1.StateSucceeded)
	require.Equal(r, v1.CauseAdopted, adopted.Spec.Cause)
	require.NotRegexp(r, "(?m)^(skip|FAIL) ", r.helmTest())
}

func (r release) helmTest() string {
	said := r.helm("test", "rollstamp", "--logs")
	require.Regexp(r, "(?m)^ok +webhook", said)
	return said
}
