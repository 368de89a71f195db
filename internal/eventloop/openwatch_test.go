package eventloop

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestAWatchWhoseStreamIsResetMissesNoWrite(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.at(5 * time.Second).update(func() { s.lagging = "deployments" })
		s.push()
		s.push()
		s.update(func() { s.reset = errors.New("stream error: stream ID 7; INTERNAL_ERROR; received from peer") })

		// The Deployment has no stamp, so only the watch can show the write in between.
		between, err := s.history.Get(s.at(20 * time.Second).latest().Spec.Previous)
		require.NoError(t, err)
		require.Equal(t, int64(3), between.Spec.Generation)
		require.Equal(t, v1.StateSuperseded, between.Status.State)
	})
}
