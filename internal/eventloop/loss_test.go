package eventloop

import (
	"context"
	"fmt"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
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

func TestAGapCoversTheTimeOfAStampFromAJumpThatTheRecorderMissed(t *testing.T) {
	for _, jump := range []time.Duration{time.Hour, -time.Hour} {
		t.Run(jump.String(), func(t *testing.T) {
			simulate(t, "", func(s *simulation) {
				lastGap := func() v1.Gap {
					gaps, err := s.history.Gaps()
					require.NoError(s, err)
					return gaps[len(gaps)-1]
				}
				s.at(long).stopRecorder()
				dated := time.Now().Add(jump)
				s.createStamped("api", dated)
				s.startRecorder()

				gap := lastGap()
				for _, neighbour := range []time.Time{dated.Add(-5 * time.Second), dated.Add(5 * time.Second), time.Now()} {
					require.WithinRange(s, neighbour, gap.From.Time, gap.To.Time)
				}

				// That stamp says nothing of a later outage.
				time.Sleep(5 * gapMargin)
				s.recorder.post(s.Context(), func(context.Context) { s.recorder.stateGap() })
				synctest.Wait()
				gap = lastGap()
				require.WithinRange(s, gap.From.Time, time.Now().Add(-2*gapMargin), time.Now())
				require.WithinDuration(s, time.Now(), gap.To.Time, gapMargin)
			})
		})
	}
}

// createStamped creates another Deployment, as through a webhook whose clock shows that time.
func (s *simulation) createStamped(name string, at time.Time) {
	object := fmt.Appendf(nil, `{"apiVersion": "apps/v1", "kind": "Deployment",
		"metadata": {"namespace": "shop", "name": %[1]q, "uid": %[1]q, "creationTimestamp": %q, "generation": 1, "resourceVersion": "VERSION"},
		"spec": {"replicas": 0, "selector": {}, %s}}`, name, timestamp(time.Now()), s.template())
	write := recordedWrite{Resource: "deployments", Time: at, Actor: &v1.Actor{Username: "ci"}}
	s.write(watch.Added, "deployments", name, string(stamped(s.T, write, nil, object)))
}
