package pgtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// folderVariable names a folder that holds initdb and postgres.
const folderVariable = "ROLLSTAMP_POSTGRES_BIN"

// findPrograms returns the folder of PostgreSQL's programs: the machine's own, else conda-forge's, else Debian's.
func findPrograms(ctx context.Context) (string, error) {
	if folder := os.Getenv(folderVariable); folder != "" {
		return filepath.Abs(folder)
	} else if folder := installed(); folder != "" {
		return folder, nil
	}
	cache, err := os.UserCacheDir()
	if os.Geteuid() == 0 {
		cache, err = "/var/cache", nil // the server runs as another user, who cannot read root's home
	}
	cache = filepath.Join(cache, "rollstamp")
	if err := errors.Join(err, os.MkdirAll(cache, 0o755)); err != nil {
		return "", err
	}
	// The tests of several packages start at once.
	lock, err := os.Open(cache)
	if err != nil {
		return "", err
	}
	defer lock.Close()
	if err := syscall.Flock(int(lock.Fd()), syscall.LOCK_EX); err != nil {
		return "", err
	}
	return install(ctx, filepath.Join(cache, "postgresql"))
}

func installed() string {
	if path, err := exec.LookPath("initdb"); err == nil {
		if path, err = filepath.EvalSymlinks(path); err == nil {
			return filepath.Dir(path)
		}
	}
	// Debian keeps them off the path.
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); len(found) > 0 {
		return filepath.Dir(found[len(found)-1])
	}
	return ""
}

func install(ctx context.Context, prefix string) (string, error) {
	folder, done := filepath.Join(prefix, "bin"), filepath.Join(prefix, ".complete")
	if _, err := os.Stat(done); err == nil {
		return folder, nil
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		if err := errors.Join(os.RemoveAll(prefix), run(ctx, "micromamba", "create", "-q", "-y", "-p", prefix, "-c", "conda-forge", "postgresql")); err != nil {
			return "", err
		}
		return folder, os.WriteFile(done, nil, 0o644)
	}
	if err := aptInstall(ctx, "postgresql"); err != nil {
		return "", fmt.Errorf("%w\ninstall PostgreSQL or micromamba, or set %s", err, folderVariable)
	}
	return installed(), nil
}

func aptInstall(ctx context.Context, name string) error {
	apt := []string{"sh", "-c", "apt-get update -qq && DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends " + name}
	if os.Geteuid() != 0 {
		apt = append([]string{"sudo", "--non-interactive"}, apt...)
	}
	return run(ctx, apt...)
}

func run(ctx context.Context, args ...string) error {
	if output, err := exec.CommandContext(ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
		return fmt.Errorf("running %s: %w\n%s", strings.Join(args, " "), err, output)
	}
	return nil
}
