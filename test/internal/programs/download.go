package programs

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

// releases is where the projects publish their programs.
type releases struct{ kubernetes, helm string }

var official = releases{kubernetes: "https://dl.k8s.io/release", helm: "https://get.helm.sh"}

func (r releases) download(ctx context.Context, folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	for _, name := range kubernetesPrograms {
		program, err := getVerified(ctx, fmt.Sprintf("%s/v%s/bin/linux/%s/%s", r.kubernetes, KubernetesVersion, runtime.GOARCH, name))
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(folder, name), program, 0o755); err != nil {
			return err
		}
	}
	return r.downloadHelm(ctx, helmVersion, folder)
}

func (r releases) downloadHelm(ctx context.Context, version, folder string) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	archive, err := getVerified(ctx, fmt.Sprintf("%s/helm-v%s-linux-%s.tar.gz", r.helm, version, runtime.GOARCH))
	if err != nil {
		return err
	}
	helm, err := extract(archive, "linux-"+runtime.GOARCH+"/helm")
	if err != nil {
		return fmt.Errorf("unpacking helm: %w", err)
	}
	return os.WriteFile(filepath.Join(folder, "helm"), helm, 0o755)
}

func getVerified(ctx context.Context, url string) ([]byte, error) {
	published, err := get(ctx, url+".sha256")
	if err != nil {
		return nil, err
	}
	content, err := get(ctx, url)
	if err != nil {
		return nil, err
	}
	if sum := fmt.Sprintf("%x", sha256.Sum256(content)); !strings.HasPrefix(string(published), sum) {
		return nil, fmt.Errorf("%s does not match its published SHA-256", url)
	}
	return content, nil
}

func get(ctx context.Context, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, fmt.Errorf("%w; install micromamba, or set %s to a folder with the programs", err, FolderVariable)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s: %s", url, response.Status)
	}
	return io.ReadAll(response.Body)
}

func extract(archive []byte, name string) ([]byte, error) {
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return nil, err
	}
	for files := tar.NewReader(unzipped); ; {
		header, err := files.Next()
		if err != nil {
			return nil, err
		}
		if header.Name == name {
			return io.ReadAll(files)
		}
	}
}
