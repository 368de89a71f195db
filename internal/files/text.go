package files

import (
	"errors"
	"fmt"
	"io"
	"io/fs"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// DecodeText allows for a byte order mark, and for the UTF-16 that PowerShell redirects in.
func DecodeText(in io.Reader) io.Reader {
	return transform.NewReader(in, unicode.BOMOverride(unicode.UTF8.NewDecoder()))
}

// CannotRead names a file once, and says why it cannot be read.
func CannotRead(path string, err error) error {
	if named := (*fs.PathError)(nil); errors.As(err, &named) {
		err = named.Err
	}
	return fmt.Errorf("cannot read %s: %w", path, err)
}

// TooLarge refuses a file that is past a limit of whole MiB.
func TooLarge(name string, limit int, advice string) error {
	return fmt.Errorf("%s is larger than the limit of %d MiB; %s", name, limit>>20, advice)
}
