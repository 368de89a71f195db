package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeText converts input to UTF-8.
// It handles a byte order mark, and the UTF-16 that PowerShell writes when output is redirected.
func DecodeText(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// CannotRead returns the error for an unreadable file. It unwraps an [fs.PathError], so that the path is not printed twice.
func CannotRead(path string, err error) error {
	if named := (*fs.PathError)(nil); errors.As(err, &named) {
		err = named.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// TooLarge returns the error for a file that exceeds a size limit. The limit is in bytes, and is printed in whole MiB.
func TooLarge(name string, limit int, advice string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB; %s", name, limit>>20, advice)
}
