package cli

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollstamp/rollstamp/internal/files"
)

// decodeText allows for a byte order mark, and for the UTF-16 that PowerShell redirects in.
func decodeText(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

func cannotRead(path string, err error) error {
	if named := (*fs.PathError)(nil); errors.As(err, &named) {
		err = named.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// maxSmallBytes is for a file of keys, or a checkpoint.
const maxSmallBytes = 1 << 20

func readSmall(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", cannotRead(path, err)
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(decodeText(file), maxSmallBytes+1))
	if err != nil {
		return "", cannotRead(path, err)
	} else if len(text) > maxSmallBytes {
		return "", errTooLarge(path, maxSmallBytes, "check that it is the right file")
	}
	return string(text), nil
}

func errTooLarge(name string, limit int, advice string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB; %s", name, limit>>20, advice)
}

// replaceFile has a draft filled and closed beside a path, and puts it there if that worked.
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
