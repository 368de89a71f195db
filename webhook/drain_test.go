package webhook

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReplicaThatIsToStopAnswersAndKeepsNoConnection(t *testing.T) {
	running, stop := context.WithCancel(t.Context())
	replica := httptest.NewServer(closeConnectionsAfter(running, http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	defer replica.Close()
	closes := func() bool {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, replica.URL, nil)
		require.NoError(t, err)
		response, err := replica.Client().Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, http.StatusOK, response.StatusCode)
		return response.Close
	}
	require.False(t, closes())
	stop()
	require.True(t, closes())
}
