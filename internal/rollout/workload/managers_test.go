package workload

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestWhoseZeroItIs(t *testing.T) {
	const (
		template = `{"manager": "deployer", "time": "2026-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:template": {}}}}`
		both     = `{"manager": "deployer", "time": "2026-01-01T00:00:00Z", "fieldsV1": {"f:spec": {"f:replicas": {}, "f:template": {}}}}`
	)
	for managedFields, own := range map[string]bool{
		both:     true,
		template: false,
		template + `, {"manager": "flagger", "fieldsV1": {"f:spec": {"f:replicas": {}}}}`:                          false,
		template + `, {"manager": "deployer", "subresource": "scale", "fieldsV1": {"f:spec": {"f:replicas": {}}}}`: false,
	} {
		w, err := Parse(deployment, []byte(`{"metadata": {"managedFields": [`+managedFields+`]}, "spec": {"replicas": 0, "template": {}}}`))
		require.NoError(t, err)
		require.Equal(t, own, w.ZeroOwnedBy("deployer"), managedFields)
		require.Equal(t, own, w.ZeroOwnedBy(""), managedFields)
		require.False(t, w.ZeroOwnedBy("kubectl-set"))
	}
}
