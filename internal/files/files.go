// Package files reads text as people save it, and replaces files in a way that survives a crash.
package files

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Replace renames a finished draft, so that a crash leaves the one file or the other.
func Replace(path, draft string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return SyncFolder(path)
}

// SyncFolder makes a rename to a path durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // it has no such call
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
