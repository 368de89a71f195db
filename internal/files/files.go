// Package files reads text as people save it, and replaces files in a way that survives a crash.
package files

import (
	"errors"
	"os"
	"path/filepath"
	"runtime"
)

// Replace durably renames draft to path, so that a crash leaves either the old file or the new one.
func Replace(path, draft string) error {
	if err := os.Rename(draft, path); err != nil {
		return err
	}
	return SyncFolder(path)
}

// SyncFolder makes a rename to a path durable.
func SyncFolder(path string) error {
	if runtime.GOOS == "windows" {
		return nil // Windows cannot sync a directory
	}
	folder, err := os.Open(filepath.Dir(path))
	if err != nil {
		return err
	}
	return errors.Join(folder.Sync(), folder.Close())
}
