package verdict

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheChartNamesEveryKind(t *testing.T) {
	helpers, err := os.ReadFile("../../../charts/rollstamp/templates/_helpers.tpl")
	require.NoError(t, err)
	lists := map[string][]string{}
	for _, kind := range Kinds {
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
	for _, kind := range Kinds {
		found, err := KindNamed(kind.String())
		require.NoError(t, err)
		require.Equal(t, kind, found)
	}
	_, err := KindNamed("Job")
	require.ErrorContains(t, err, `"Job" is not a kind`)
}
