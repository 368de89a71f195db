//go:build integration

package release

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const module = "github.com/rollstamp/rollstamp/"

// publicPackages are the ones that a release is recorded with.
var publicPackages = []string{"api/v1", "query", "recorder", "store", "webhook"}

var updateNames = flag.Bool("update-names", false, "rewrite the Go names in unreleased/ from this checkout")

func TestGoNames(t *testing.T) {
	withEachRelease(t, func(r release) {
		if r.folder == recording {
			r.recordNames()
		}
		r.requireNamesKept()
	})
}

// The folder unreleased has the names that the next release will promise, so that none is lost by accident until then.
func TestGoNamesThatAreNotReleasedYet(t *testing.T) {
	t.Parallel()
	next := release{folder: filepath.Join(tools.Root, "test", "release", "unreleased"), Space: &harness.Space{TB: t}}
	if *updateNames {
		next.recordNames()
	}
	next.requireNamesKept()
}

func (r release) output(program string, args ...string) string {
	var stderr strings.Builder
	cmd := exec.CommandContext(r.Context(), program, args...)
	cmd.Dir, cmd.Stderr = tools.Root, &stderr
	stdout, err := cmd.Output()
	require.NoError(r, err, stderr.String())
	return strings.TrimSpace(string(stdout))
}

func (r release) apidiff(args ...string) string {
	return r.output(r.output("go", "tool", "-C", "tools", "-n", "apidiff"), args...)
}

func (r release) recordNames() {
	for _, path := range publicPackages {
		file := strings.ReplaceAll(path, "/", "_") + ".apidiff"
		r.apidiff("-w", r.path(file), module+path)
		// The file names folders of the machine that wrote it. Its format needs replacements of the same length.
		anywhere := r.read(file)
		for _, folder := range []string{tools.Root, r.output("go", "env", "GOMODCACHE"), r.output("go", "env", "GOROOT")} {
			anywhere = strings.ReplaceAll(anywhere, folder, strings.Repeat(".", len(folder)))
		}
		require.NoError(r, os.WriteFile(r.path(file), []byte(anywhere), 0o644))
	}
}

func (r release) requireNamesKept() {
	files, err := filepath.Glob(r.path("*.apidiff"))
	require.NoError(r, err)
	require.NotEmpty(r, files)
	for _, file := range files {
		path := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(file), ".apidiff"), "_", "/")
		require.Empty(r, r.apidiff("-incompatible", file, module+path))
	}
}

// apidiff does not read struct tags.
func TestTheJSONFieldsOfEveryKind(t *testing.T) {
	withEachRelease(t, func(r release) {
		scheme := runtime.NewScheme()
		require.NoError(r, v1.AddToScheme(scheme))
		var facts []string
		for _, kind := range scheme.KnownTypes(v1.GroupVersion) {
			facts = append(facts, jsonTags(kind)...)
		}
		r.requireListed("json-fields.txt", facts)
	})
}

func jsonTags(t reflect.Type) (facts []string) {
	switch {
	case t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice || t.Kind() == reflect.Map:
		return jsonTags(t.Elem())
	case t.Kind() == reflect.Struct && strings.HasPrefix(t.PkgPath(), module):
		for field := range t.Fields() {
			facts = append(append(facts, fmt.Sprintf("%s.%s is %q", t.Name(), field.Name, field.Tag.Get("json"))), jsonTags(field.Type)...)
		}
	}
	return facts
}
