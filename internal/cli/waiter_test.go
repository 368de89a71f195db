package cli

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/clock"
)

func TestAJumpOfTheClustersClockNeitherShortensNorStretchesAWait(t *testing.T) {
	for _, jump := range []time.Duration{0, time.Hour, -time.Hour} {
		at := metav1.NewMicroTime(time.Now().Add(jump))
		for _, status := range []v1.RolloutRecordStatus{
			{State: v1.StateProgressing, Problems: []v1.Problem{{Type: v1.ProblemCrash, Since: at}}},
			{State: v1.StateSucceeded, FinishedAt: &at},
		} {
			status.Timeline = []v1.Event{{Sequence: 1, Time: at}}
			a := &answer{record: &v1.RolloutRecord{}, cluster: &cluster{clock: clock.Steady(), display: &display{out: io.Discard, now: time.Now}}}
			a.update(&v1.RolloutRecord{Status: status})
			done, due := (&waiter{failsFast: true, failFast: 10 * time.Minute, settle: 10 * time.Minute}).assess(a)
			require.False(t, done)
			require.WithinDuration(t, time.Now().Add(10*time.Minute), due, time.Minute, "%s, %s", jump, status.State)
		}
	}
}

func TestALostIDFromAClockThatWasAheadIsUnknown(t *testing.T) {
	now := time.Now()
	gaps := []v1.Gap{{Reason: v1.ReasonHistoryLost, To: metav1.NewTime(now), IssuedUntil: new(metav1.NewTime(now.Add(time.Hour)))}}
	require.Equal(t, v1.StateUnknown, unrecorded(gaps, now.Add(time.Minute)).Status.State)
	require.Nil(t, unrecorded(gaps, now.Add(2*time.Hour)))
}

func TestAClusterWhoseFirstAnswerHangsIsWaitedFor(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }))
	defer server.Close()
	c, err := testApp().newCluster(&rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}}, "shop")
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	go func() { _, _ = c.get(ctx, "shop", anID) }()
	require.Eventually(t, c.reached.Load, time.Minute, time.Millisecond)
}
