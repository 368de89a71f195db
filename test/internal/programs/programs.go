// Package programs finds or fetches the Kubernetes programs that the tests and the demo run.
package programs

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

const (
	// KubernetesVersion is the release that is fetched.
	KubernetesVersion = "1.34.3"
	// FolderVariable names a folder that already holds the programs.
	FolderVariable = "ROLLSTAMP_KUBE_BIN"

	etcdVersion  = "3.6.17"
	helmVersion  = "4.2.0"
	helm3Version = "3.19.0"
)

var kubernetesPrograms = []string{"kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubectl"}

// Set is where the programs are.
type Set struct {
	// Folder holds the Kubernetes programs and helm.
	Folder string
	Etcd   string
	// Root is the top of this repository.
	Root string

	cache string
}

// Find returns the programs, and fetches into the user's cache those that are missing.
func Find(ctx context.Context, progress io.Writer) (Set, error) {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/rollstamp/rollstamp").Output()
	if err != nil {
		return Set{}, fmt.Errorf("running go: %w", err)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return Set{}, err
	}
	cache = filepath.Join(cache, "rollstamp")
	set := Set{cache: cache, Root: strings.TrimSpace(string(root)), Etcd: filepath.Join(cache, "etcd-"+etcdVersion, "etcd")}
	if set.Folder, err = findKubernetes(ctx, filepath.Join(cache, "kubernetes-"+KubernetesVersion), official, progress); err != nil {
		return Set{}, err
	}
	// etcd is built from source, since the packaged 3.4 breaks watches.
	return set, once(filepath.Dir(set.Etcd), func() error {
		fmt.Fprintln(progress, "Building etcd", etcdVersion)
		return run(ctx, []string{"CGO_ENABLED=0"}, "go", "build", "-C", filepath.Join(set.Root, "tools"), "-trimpath", "-o", set.Etcd, "go.etcd.io/etcd/server/v3")
	})
}

// raceDetector is true if this program was built with it.
var raceDetector bool

// Build brings both of Rollstamp's programs, and the examples, up to date, and returns their folder. All tests share that, so that each is linked once.
// A test that has the race detector gets programs that have it too.
func (s Set) Build(ctx context.Context) (string, error) {
	folder, cgo := filepath.Join(s.Root, "bin", "test"), "CGO_ENABLED=0"
	if raceDetector {
		folder, cgo = folder+"-race", "CGO_ENABLED=1"
	}
	return folder, locked(folder, func() error {
		return run(ctx, []string{cgo}, "go", "build", "-C", s.Root, "-trimpath", fmt.Sprint("-race=", raceDetector), "-ldflags=-w", "-o", folder, "./cmd/...", "./examples/...")
	})
}

// Helm3 returns the path of the former major version, which many pipelines still run.
func (s Set) Helm3(ctx context.Context, progress io.Writer) (string, error) {
	if folder := os.Getenv(FolderVariable); folder != "" {
		return exec.LookPath(filepath.Join(s.Folder, "helm3"))
	}
	cache := filepath.Join(s.cache, "helm-"+helm3Version)
	folder := filepath.Join(cache, "bin")
	return filepath.Join(folder, "helm"), once(cache, func() error {
		fmt.Fprintln(progress, "Fetching Helm", helm3Version)
		if _, err := exec.LookPath("micromamba"); err != nil {
			return official.downloadHelm(ctx, helm3Version, folder)
		}
		return run(ctx, nil, "micromamba", "create", "-q", "-y", "-p", cache, "-c", "conda-forge", "kubernetes-helm="+helm3Version)
	})
}

// Conda returns the folder of the programs in some conda-forge packages, which it installs under a name in the cache.
func (s Set) Conda(ctx context.Context, name string, packages ...string) (string, error) {
	prefix := filepath.Join(s.cache, name)
	return filepath.Join(prefix, "bin"), once(prefix, func() error {
		return run(ctx, nil, "micromamba", append([]string{"create", "-q", "-y", "-p", prefix, "-c", "conda-forge"}, packages...)...)
	})
}

func findKubernetes(ctx context.Context, cache string, from releases, progress io.Writer) (string, error) {
	if folder := os.Getenv(FolderVariable); folder != "" {
		for _, name := range append([]string{"helm"}, kubernetesPrograms...) {
			if _, err := exec.LookPath(filepath.Join(folder, name)); err != nil {
				return "", fmt.Errorf("%s names a folder without %s: %w", FolderVariable, name, err)
			}
		}
		return filepath.Abs(folder)
	}
	folder := filepath.Join(cache, "bin")
	return folder, once(cache, func() error {
		if _, err := exec.LookPath("micromamba"); err != nil {
			fmt.Fprintln(progress, "Fetching Kubernetes", KubernetesVersion, "and Helm from their releases")
			return from.download(ctx, folder)
		}
		fmt.Fprintln(progress, "Fetching Kubernetes", KubernetesVersion, "and Helm from conda-forge")
		return run(ctx, nil, "micromamba", "create", "-q", "-y", "-p", cache, "-c", "conda-forge",
			"kubernetes-server="+KubernetesVersion, "kubernetes-client="+KubernetesVersion, "kubernetes-helm=4")
	})
}

// once fills a folder, unless that has been done to the end before.
func once(folder string, fill func() error) error {
	return locked(filepath.Dir(folder), func() error {
		done := filepath.Join(folder, ".complete")
		if _, err := os.Stat(done); err == nil {
			return nil
		}
		if err := os.RemoveAll(folder); err != nil {
			return err
		}
		if err := fill(); err != nil {
			return err
		}
		return os.WriteFile(done, nil, 0o644)
	})
}

// locked does some work on a folder that no other process is working on. The tests of several packages start at once.
func locked(folder string, work func() error) error {
	if err := os.MkdirAll(folder, 0o755); err != nil {
		return err
	}
	lock, err := os.Open(folder)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return err
	}
	return work()
}

func run(ctx context.Context, env []string, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Env = append(os.Environ(), env...)
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}
