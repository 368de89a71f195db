//go:build integration

package release

import (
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
)

const module = "github.com/rollstamp/rollstamp/"

// publicPackages are the ones that a release is recorded with.
var publicPackages = []string{"api/v1", "query", "recorder", "store", "webhook"}

func TestGoNames(t *testing.T) {
	withEachRelease(t, func(r release) {
		output := func(program string, args ...string) string {
			var stderr strings.Builder
			cmd := exec.CommandContext(r.Context(), program, args...)
			cmd.Dir, cmd.Stderr = tools.Root, &stderr
			stdout, err := cmd.Output()
			require.NoError(r, err, stderr.String())
			return strings.TrimSpace(string(stdout))
		}
		apidiff := output("go", "tool", "-C", "tools", "-n", "apidiff")
		if r.folder == recording {
			for _, path := range publicPackages {
				file := strings.ReplaceAll(path, "/", "_") + ".apidiff"
				output(apidiff, "-w", r.path(file), module+path)
				// The file names folders of the machine that wrote it. Its format needs replacements of the same length.
				anywhere := r.read(file)
				for _, folder := range []string{tools.Root, output("go", "env", "GOMODCACHE"), output("go", "env", "GOROOT")} {
					anywhere = strings.ReplaceAll(anywhere, folder, strings.Repeat(".", len(folder)))
				}
				require.NoError(r, os.WriteFile(r.path(file), []byte(anywhere), 0o644))
			}
		}
		files, err := filepath.Glob(r.path("*.apidiff"))
		require.NoError(r, err)
		require.NotEmpty(r, files)
		for _, file := range files {
			path := strings.ReplaceAll(strings.TrimSuffix(filepath.Base(file), ".apidiff"), "_", "/")
			require.Empty(r, output(apidiff, "-incompatible", file, module+path))
		}
	})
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
