package query

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestATakeBackThatCannotBeRuledOutIsNoPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := newSimulation(t)
		rule := func() (*answer, error) {
			c := clientFor(s, s)
			step := func(spec v1.RolloutRecordSpec) *answer {
				a := &answer{record: &v1.RolloutRecord{Spec: spec}, client: c, own: true}
				a.record.Namespace = "shop"
				return a
			}
			steps := answers{step(v1.RolloutRecordSpec{TemplateDigest: "second", Previous: anID}), step(v1.RolloutRecordSpec{TemplateDigest: "first"})}
			return steps[0], failIfTakenBack(t.Context(), WorkloadWrites{Writes: []Write{{}, {AfterWait: true}}}, steps)
		}
		pushed, err := rule()
		require.NoError(t, err)
		require.True(t, pushed.takenBack)

		goesDown(s)
		_, err = rule()
		require.ErrorContains(t, err, "cannot tell whether the command took back")
	})
}
