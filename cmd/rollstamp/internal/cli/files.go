package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/rollstamp/rollstamp/internal/files"
)

// maxSmallBytes is for a file of keys, or a checkpoint.
const maxSmallBytes = 1 << 20

func readSmall(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", files.CannotRead(path, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(files.DecodeText(file), maxSmallBytes+1))
	if err != nil {
		return "", files.CannotRead(path, err)
	} else if len(text) > maxSmallBytes {
		return "", files.TooLarge(path, maxSmallBytes, "check that it is the right file")
	}
	return string(text), nil
}

// replaceFile replaces a file atomically. It creates a temporary file beside path, which fill must write and close, and then renames it.
func replaceFile(path string, fill func(draft *os.File) error) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); path == "" || path == "-" || (err == nil && !info.Mode().IsRegular()) {
		return fmt.Errorf("cannot write %q: name an ordinary file", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*.part")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	defer os.Remove(draft.Name())
	if err := fill(draft); err != nil {
		return err
	}
	return files.Replace(path, draft.Name())
}
