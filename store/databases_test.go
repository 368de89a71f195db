package store

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// testingT is a test, or one case of a property.
type testingT interface {
	require.TestingT
	Cleanup(func())
}

// maker begins a history, which is checked when the test ends. Each call of open ends the process before, and starts another on it.
type maker func(t testingT) (open func() *History)

// databases has PostgreSQL too under the build tag integration.
var databases = map[string]maker{"bbolt": inFile, "memory": inMemory}

func onEachDatabase(t *testing.T, test func(*testing.T, maker)) {
	t.Parallel()
	for name, begin := range databases {
		t.Run(name, func(t *testing.T) { test(t, begin) })
	}
}

func inFile(t testingT) func() *History {
	dir, err := os.MkdirTemp("", "rollstamp-store-")
	require.NoError(t, err)
	var s *File
	t.Cleanup(func() { require.NoError(t, errors.Join(s.Check(), s.Close(), os.RemoveAll(dir))) })
	return func() *History {
		if s != nil {
			require.NoError(t, s.Close())
		}
		s, err = openSigned(filepath.Join(dir, "history.db"))
		require.NoError(t, err)
		s.file.NoSync = true
		return &s.History
	}
}

func inMemory(t testingT) func() *History {
	first, err := InMemory()
	require.NoError(t, err)
	return func() *History {
		s := &History{db: first.db, created: first.created}
		signWith(s, 1)
		return s
	}
}

// tamper changes a row behind the history's back, and returns what undoes that.
func tamper(t require.TestingT, s *History, change row) (undo func()) {
	was := row{bucket: change.bucket, key: change.key}
	require.NoError(t, s.update(func(tx kv.Tx) error {
		was.value = bytes.Clone(tx.Bucket(change.bucket).Get(change.key))
		return (&writer{tx: tx}).putRows([]row{change})
	}))
	return func() { tamper(t, s, was) }
}

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		require.NoError(t, err)
		return value
	}
}
