package proxy

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheCommandSharesTheUsersCacheAndCannotMakeItGrow(t *testing.T) {
	users := t.TempDir()
	t.Setenv(cacheVariable, users)
	for _, folder := range []string{"http", "discovery/api.example.com_6443"} {
		require.NoError(t, os.MkdirAll(filepath.Join(users, folder, "cached"), 0o700))
	}
	start := func(server string) (discovery, http string, stable bool) {
		c := newCache(t.TempDir())
		listener, err := c.listen(t.Context(), server)
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, listener.Close()) })
		dir := strings.TrimPrefix(c.variable(), cacheVariable+"=")
		return filepath.Join(dir, "discovery", strings.Replace(listener.Addr().String(), ":", "_", 1), "cached"), filepath.Join(dir, "http", "cached"), !c.unstable
	}
	discovery, http, stable := start("https://api.example.com:6443")
	require.DirExists(t, discovery)
	_, err := os.Stat(http)
	require.Equal(t, stable, err == nil, "any other program may have the port")

	// The usual port is taken now.
	discovery, http, _ = start("https://api.example.com:6443")
	require.DirExists(t, discovery)
	require.NoDirExists(t, http)

	discovery, _, _ = start("https://other.example.com")
	require.NoDirExists(t, discovery)
}
