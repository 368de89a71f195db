package verdict

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

func TestTheChartNamesEveryKind(t *testing.T) {
	helpers, err := os.ReadFile("../../../charts/rollstamp/templates/_helpers.tpl")
	require.NoError(t, err)
	lists := map[string][]string{}
	for _, kind := range AppsKinds {
		lists["workload"] = append(lists["workload"], kind.Resource().Resource)
		lists["revision"] = slices.Compact(append(lists["revision"], kind.RevisionResource().Resource))
		if kind.HasReplicas() {
			lists["scale"] = append(lists["scale"], kind.Resource().Resource+"/scale")
		}
	}
	for name, resources := range lists {
		require.Contains(t, string(helpers), `"rollstamp.`+name+`Resources" }}`+strings.Join(resources, ", ")+"{{")
	}
}

func TestAnUnknownKindIsAnError(t *testing.T) {
	for _, kind := range AppsKinds {
		found, err := BuiltinKinds.Find("", kind.String())
		require.NoError(t, err)
		require.Equal(t, kind, found)
	}
	_, err := BuiltinKinds.Find("apps.kruise.io", "StatefulSet")
	require.ErrorContains(t, err, `"StatefulSet.apps.kruise.io" is not a kind`)
}

func TestAStatefulSetsPartitionAndOrdinalsAreChanges(t *testing.T) {
	before, err := workload.Parse(StatefulSet, []byte(`{"spec": {"template": {}}}`))
	require.NoError(t, err)
	after, err := workload.Parse(StatefulSet, []byte(`{"spec": {"template": {}, "updateStrategy": {"rollingUpdate": {"partition": 1}}, "ordinals": {"start": 1}}}`))
	require.NoError(t, err)
	require.NotEqual(t, before.Spec.Digest, after.Spec.Digest)
	require.Equal(t, workload.Changes{workload.ChangePartition, workload.ChangeOrdinals}, after.Spec.ChangesFrom(before.Spec.Shape))
}
