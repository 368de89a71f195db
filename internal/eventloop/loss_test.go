package eventloop

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAGapCoversBothClocksIfTheTimeWentBackDuringARestart(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.at(long).stopRecorder()
		stopped := time.Now()
		time.Sleep(3 * gapMargin)
		missed := time.Now()
		s.transport = roundTripper(func(request *http.Request) (*http.Response, error) {
			response, err := s.RoundTrip(request)
			if err == nil && response.Header != nil {
				response.Header.Set("Date", time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat))
			}
			return response, err
		})
		s.startRecorder()

		gaps, err := s.history.Gaps()
		require.NoError(t, err)
		gap := gaps[len(gaps)-1]
		require.WithinRange(t, missed, gap.From.Time, gap.To.Time)
		require.WithinRange(t, stopped.Add(-time.Hour), gap.From.Time, gap.To.Time)
	})
}
