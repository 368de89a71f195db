// Package dburl recognises PostgreSQL connection strings among arguments, so that no password is printed.
package dburl

import (
	"strings"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

// Is reports whether text is a connection string, even a mistyped one, and not a file name.
// A connection string must never be printed.
func Is(text string) bool { return connectionString().MatchString(text) }

var (
	connectionString = lazyregexp.New(`://|^postgres(ql)?:|\b(host|password)=|^[^/\\]*:[^/\\]*@`)
	passwords        = lazyregexp.New(`\bpassword=(\S+)|^(?:.*?:/+)?[^:]*:(.+)@[^@]*$`)
)

// PasswordIn returns whatever may be the password in a connection string, or nothing.
func PasswordIn(text string) string {
	found := passwords().FindStringSubmatch(text)
	if found == nil || !Is(text) || strings.Contains(text, "@sha256:") {
		return ""
	}
	return found[1] + found[2]
}
