//go:build integration

// Package release fails if anything that a release promised is lost or changed. Adding something breaks no test here.
//
// Each folder in testdata holds what one release's programs printed and stored, and is named after its commit.
// None is ever edited. The tests use only the built programs, the chart and api/v1, so no refactoring has to touch them.
package release

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

var (
	tools programs.Set
	// bin is the folder of the programs under test.
	bin string
	// recording, if set, is the folder to fill from this checkout. Only the build tag record sets it.
	recording string
)

func TestMain(m *testing.M) {
	// The tests mostly wait, so more of them fit than there are cores.
	err := flag.Set("test.parallel", "4")
	klog.SetLogger(logr.Discard())
	if err == nil {
		tools, err = programs.Find(context.Background(), os.Stderr)
	}
	if err == nil {
		bin, err = tools.Build(context.Background())
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// release is one folder of testdata, and a place to run programs that has no cluster.
type release struct {
	*harness.Space
	folder string
}

func withEachRelease(t *testing.T, test func(release)) {
	t.Parallel()
	folders, err := filepath.Glob(filepath.Join(tools.Root, "test", "release", "testdata", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, folders)
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			test(release{folder: folder, Space: &harness.Space{TB: t, Env: testbed.NewEnv(tools, bin, os.DevNull, t.TempDir()), Variables: []string{"TZ=UTC"}}})
		})
	}
}

func (r release) path(file string) string { return filepath.Join(r.folder, file) }

func (r release) read(file string) string {
	content, err := os.ReadFile(r.path(file))
	require.NoError(r, err)
	require.NotEmpty(r, content)
	return string(content)
}

// released returns what the release had in place of some text. A release that is being recorded keeps the first text that it is given.
func (r release) released(file, now string) string {
	if _, err := os.Stat(r.path(file)); err != nil && r.folder == recording {
		require.NoError(r, os.WriteFile(r.path(file), []byte(now), 0o644))
	}
	return r.read(file)
}

// requireKept requires a text to state every fact that the release's did.
func (r release) requireKept(file, now string, factsOf func(testing.TB, string) []string) {
	r.Helper()
	released, kept := factsOf(r, r.released(file, now)), factsOf(r, now)
	require.NotEmpty(r, released)
	if lost := slices.DeleteFunc(released, func(fact string) bool { return slices.Contains(kept, fact) }); len(lost) > 0 {
		require.Fail(r, "a promise is broken", "These no longer hold, and release %s has them in %s:\n%s", filepath.Base(r.folder), file, strings.Join(lost, "\n"))
	}
}

// requireListed is requireKept for facts that a test has worded itself.
func (r release) requireListed(file string, facts []string) {
	r.Helper()
	r.requireKept(file, strings.Join(slices.Compact(slices.Sorted(slices.Values(facts))), "\n")+"\n", lines)
}
