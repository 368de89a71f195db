package workload

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestChangedPathsNameNoValue(t *testing.T) {
	spec := func(annotations, containers string) *Spec {
		w, err := Parse(deployment, fmt.Appendf(nil, `{"spec": {"template": {"metadata": {"annotations": %s}, "spec": {"containers": [%s]}}}}`, annotations, containers))
		require.NoError(t, err)
		return &w.Spec
	}
	const app, proxy = `{"name": "app", "image": "a", "args": ["x"], "env": [{"name": "A", "value": "1"}], "resources": {"limits": {"memory": "1Gi"}}}`, `{"name": "proxy", "image": "p"}`
	old := spec("null", app+","+proxy)
	require.Equal(t, []string{
		"metadata.annotations[kubectl.kubernetes.io/restartedAt]", "spec.containers[app].args", "spec.containers[app].env[A].value",
		"spec.containers[app].env[TOKEN]", "spec.containers[app].image", "spec.containers[proxy]",
	}, spec(`{"kubectl.kubernetes.io/restartedAt": "now"}`, `{"name": "app", "image": "b", "args": ["secret"],
		"env": [{"name": "A", "value": "2"}, {"name": "TOKEN", "value": "secret"}], "resources": {"limits": {"memory": "1073741824"}}}`).ChangedPaths(old))
	require.Equal(t, []string{"spec.containers"}, spec("null", proxy+","+app).ChangedPaths(old))

	many := app
	for n := range 100 {
		many += fmt.Sprintf(`, {"name": "c%d"}`, n)
	}
	paths := spec("null", many+","+proxy).ChangedPaths(old)
	require.Len(t, paths, maxPaths)
	require.Equal(t, "(69 more)", paths[maxPaths-1])
}
