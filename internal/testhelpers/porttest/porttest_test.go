package porttest

import (
	"fmt"
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAReservedPortGoesToItsServerAndToNoOther(t *testing.T) {
	reserved := map[int]bool{}
	var address string
	for range 200 {
		port, err := Reserve()
		require.NoError(t, err)
		reserved[port], address = true, fmt.Sprint("127.0.0.1:", port)
	}
	require.Len(t, reserved, 200)

	// Were these ports only found free, about one listener in forty would get one of them.
	for range 2000 {
		other, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
		require.NoError(t, err)
		require.False(t, reserved[other.Addr().(*net.TCPAddr).Port])
		require.NoError(t, other.Close())
	}

	for range 2 {
		_, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		require.ErrorIs(t, err, syscall.ECONNREFUSED)
		server, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
		require.NoError(t, err)
		require.NoError(t, server.Close())
	}
}
