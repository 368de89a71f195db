// Package lazyregexp keeps the CLI from compiling, at each start, the expressions of commands that it does not run.
package lazyregexp

import (
	"regexp"
	"sync"
	"testing"
)

// New returns a function that compiles an expression at its first call. In a test it compiles at once, so that a mistake cannot go unseen.
func New(expression string) func() *regexp.Regexp {
	compile := sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(expression) })
	if testing.Testing() {
		compile()
	}
	return compile
}
