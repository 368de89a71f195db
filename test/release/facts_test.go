//go:build integration

package release

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Each of these splits a text into facts, such that adding to the text loses none.

func lines(_ testing.TB, text string) []string { return strings.Split(strings.TrimSpace(text), "\n") }

// values gives each value of JSON or YAML documents, with its path.
func values(t testing.TB, text string) (facts []string) {
	eachValue(t, text, func(index int) string { return fmt.Sprintf("[%d]", index) }, func(path string, value any) {
		facts = append(facts, fmt.Sprintf("%s = %#v", path, value))
	})
	return facts
}

// fields gives only their paths and types, for output whose values a later version may correct.
func fields(t testing.TB, text string) (facts []string) {
	eachValue(t, text, func(int) string { return "[]" }, func(path string, value any) {
		facts = append(facts, fmt.Sprintf("%s is a %T", path, value))
	})
	return facts
}

func eachValue(t testing.TB, text string, element func(index int) string, visit func(path string, value any)) {
	var walk func(path string, value any)
	walk = func(path string, value any) {
		switch value := value.(type) {
		case map[string]any:
			for key, member := range value {
				walk(path+"."+key, member)
			}
		case []any:
			for i, item := range value {
				walk(path+element(i), item)
			}
		default:
			visit(path, value)
		}
	}
	for decoder, n := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096), 0; ; n++ {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return
		}
		require.NoError(t, err)
		walk(element(n), document)
	}
}

// cells gives each cell of a CSV file, with its place.
func cells(t testing.TB, text string) (facts []string) {
	rows, err := csv.NewReader(strings.NewReader(text)).ReadAll()
	require.NoError(t, err)
	for r, row := range rows {
		for c, cell := range row {
			facts = append(facts, fmt.Sprintf("row %d, column %d (%s) = %q", r, c, rows[0][c], cell))
		}
	}
	return facts
}
