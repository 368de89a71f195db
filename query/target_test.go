package query

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// FuzzTargets requires that what is accepted can be printed and read again, and is safe in a path and in a selector.
func FuzzTargets(f *testing.F) {
	f.Add("01ARZ3NDEKTSV4RRFFQ69G5FAV", "rolloutrecord.rollstamp.dev/01arz3ndektsv4rrffq69g5fav")
	f.Add("sts", "db")
	f.Add("deployments.v1.apps/web", "ds/a,b=c")
	f.Fuzz(func(t *testing.T, first, second string) {
		targets, _ := ParseTargets(first, second)
		for _, parsed := range targets {
			text := parsed.ID
			if text == "" {
				text = parsed.String()
				selector, err := fields.ParseSelector(parsed.fields().String())
				require.NoError(t, err)
				require.Len(t, selector.Requirements(), 2)
				require.True(t, selector.Matches(fields.Set{v1.FieldWorkloadKind: parsed.Kind, v1.FieldWorkloadName: parsed.Name}))
			}
			require.Regexp(t, `^([0-9a-z]{26}|[a-z]+/[-.a-z0-9]+)$`, text)
			again, err := parseTarget(text)
			require.NoError(t, err)
			require.Equal(t, parsed, again)
		}
	})
}
