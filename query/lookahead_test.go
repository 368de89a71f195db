package query

import (
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestARecordThatMayHaveHealedUnseenIsLookedUpByItself(t *testing.T) {
	for _, c := range []struct {
		state  v1.State
		reason string
		want   bool
	}{
		{v1.StateProgressing, v1.ReasonStarted, true}, {v1.StateSucceeded, v1.ReasonComplete, true}, {v1.StateHeld, v1.ReasonPaused, true},
		{v1.StateHeld, v1.ReasonOnDelete, false}, {v1.StateFailed, v1.ReasonDeadlineExceeded, false},
	} {
		require.Equal(t, c.want, toleratesLag(&v1.RolloutRecord{Status: v1.RolloutRecordStatus{State: c.state, Reason: c.reason}}), c.reason)
	}
}
