package clock

import (
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// ask makes a request to a server whose clock is off by that much, and returns the clock's correction.
func ask(t *testing.T, c *Clock, off time.Duration) time.Duration {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Date", time.Now().Add(off).UTC().Format(http.TimeFormat))
	}))
	defer server.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	response, err := c.Follow(server.Client().Transport).RoundTrip(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	now, offset := c.Read()
	require.WithinDuration(t, time.Now().Add(offset), now, time.Second)
	return offset.Round(time.Minute)
}

func TestItFollowsOnlyAPlainDifference(t *testing.T) {
	c := New()
	ask(t, c, 2*time.Second)
	require.Zero(t, c.offset.Load())
	for _, off := range []time.Duration{time.Hour, -time.Hour, 0} {
		require.Equal(t, off, ask(t, c, off))
	}
}

func TestASteadyClockIsSetOnce(t *testing.T) {
	c := Steady()
	require.Equal(t, -time.Hour, ask(t, c, -time.Hour))
	require.Equal(t, -time.Hour, ask(t, c, time.Hour))
}

func TestAJumpIsRememberedAndTheFirstSettingIsNone(t *testing.T) {
	c := New()
	c.syncTo(time.Now().Add(time.Hour))
	require.Zero(t, c.JumpWithin(time.Hour))
	c.syncTo(time.Now())
	require.InDelta(t, -time.Hour, c.JumpWithin(time.Hour), float64(tolerance))
	require.Zero(t, c.JumpWithin(-time.Second))
}
