package proxy

import (
	"context"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestACallerIsKnownByBothEndsOfItsConnection(t *testing.T) {
	server, other := httptest.NewServer(nil), httptest.NewServer(nil)
	defer server.Close()
	defer other.Close()
	connection, err := new(net.Dialer).DialContext(t.Context(), "tcp", server.Listener.Addr().String())
	require.NoError(t, err)
	defer connection.Close()
	request := func(to *httptest.Server) *http.Request {
		r := httptest.NewRequestWithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, to.Listener.Addr()), http.MethodGet, "/", nil)
		r.RemoteAddr = connection.LocalAddr().String()
		return r
	}

	// A read of /proc/net/tcp can miss a socket while other programs open and close theirs.
	require.Eventually(t, func() bool {
		process, found := caller(request(server))
		return found && process.PID == os.Getpid()
	}, time.Minute, time.Millisecond)
	_, found := caller(request(other))
	require.False(t, found)
}
