package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// serveReleases publishes each program with its own name for content. The tampered one differs from its checksum.
func serveReleases(t *testing.T, tampered string) (releases, *httptest.Server) {
	t.Helper()
	t.Setenv(FolderVariable, "")
	t.Setenv("PATH", t.TempDir())

	var archive bytes.Buffer
	zipped := gzip.NewWriter(&archive)
	files := tar.NewWriter(zipped)
	require.NoError(t, files.WriteHeader(&tar.Header{Name: "linux-" + runtime.GOARCH + "/helm", Size: 4}))
	_, err := io.WriteString(files, "helm")
	require.NoError(t, err)
	require.NoError(t, files.Close())
	require.NoError(t, zipped.Close())

	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, isSum := strings.CutSuffix(path.Base(r.URL.Path), ".sha256")
		content := name
		if strings.HasSuffix(name, ".tar.gz") {
			content = archive.String()
		}
		switch {
		case isSum:
			fmt.Fprintf(w, "%x\n", sha256.Sum256([]byte(content)))
		case name == tampered:
			fmt.Fprint(w, "something else")
		default:
			fmt.Fprint(w, content)
		}
	}))
	t.Cleanup(server.Close)
	return releases{kubernetes: server.URL, helm: server.URL}, server
}

func TestReleasesAreFetchedOnce(t *testing.T) {
	from, server := serveReleases(t, "")
	cache := filepath.Join(t.TempDir(), "cache")
	folder, err := findKubernetes(t.Context(), cache, from, io.Discard)
	require.NoError(t, err)
	for _, name := range append([]string{"helm"}, kubernetesPrograms...) {
		content, err := os.ReadFile(filepath.Join(folder, name))
		require.NoError(t, err)
		require.Equal(t, name, string(content))
	}

	server.Close()
	_, err = findKubernetes(t.Context(), cache, from, io.Discard)
	require.NoError(t, err)

	t.Setenv(FolderVariable, folder)
	named, err := findKubernetes(t.Context(), t.TempDir(), from, io.Discard)
	require.NoError(t, err)
	require.Equal(t, folder, named)
}

func TestAReleaseThatFailsItsChecksumIsNotKept(t *testing.T) {
	from, _ := serveReleases(t, "kube-scheduler")
	folder, err := findKubernetes(t.Context(), filepath.Join(t.TempDir(), "cache"), from, io.Discard)
	require.ErrorContains(t, err, "kube-scheduler does not match its published SHA-256")
	require.NoFileExists(t, filepath.Join(folder, "kube-scheduler"))
}

func TestANamedFolderMustHoldEveryProgram(t *testing.T) {
	from, _ := serveReleases(t, "")
	t.Setenv(FolderVariable, t.TempDir())
	_, err := findKubernetes(t.Context(), t.TempDir(), from, io.Discard)
	require.ErrorContains(t, err, FolderVariable+" names a folder without helm")
}
