package timeline

import (
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestAChangeCauseThatIsLeftFromTheRolloutBeforeIsNotItsOwn(t *testing.T) {
	rollout := func(atWrite, setLater string) *v1.RolloutRecord {
		r := &v1.RolloutRecord{Spec: v1.RolloutRecordSpec{ChangeCause: atWrite}}
		if setLater != "" {
			r.Status.Timeline = []v1.Event{{Type: v1.EventObserved, Reason: v1.ReasonChangeCause, Message: setLater}}
		}
		return r
	}
	require.Equal(t, "first", ChangeCause(rollout("first", ""), nil))
	require.Equal(t, "second", ChangeCause(rollout("second", ""), rollout("first", "")))
	require.Empty(t, ChangeCause(rollout("first", ""), rollout("first", "")))
	require.Empty(t, ChangeCause(rollout("first", ""), rollout("", "first")))
	require.Equal(t, "second", ChangeCause(rollout("first", "second"), rollout("first", "")))
}
