package protocol

import (
	"fmt"
	"runtime"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/version"
)

// UserAgent returns the CLI's User-Agent header.
func UserAgent() string {
	return fmt.Sprintf("rollstamp/%s (%s/%s)", version.String(), runtime.GOOS, runtime.GOARCH)
}

// The first release's CLI named no platform.
var firstCLI = lazyregexp.New(`^rollstamp/\S*$`)

// IsFirstCLI reports whether a user agent is that of the first release's CLI.
func IsFirstCLI(userAgent string) bool { return firstCLI().MatchString(userAgent) }
