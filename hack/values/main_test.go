package main

import (
	"encoding/json"
	"os"
	"regexp"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

type schema struct {
	Properties map[string]schema `json:"properties"`
}

// values lists the schema's paths, down to those that are documented.
func (s schema) values(prefix string, documented []string) (paths []string) {
	for name, property := range s.Properties {
		if path := prefix + name; len(property.Properties) == 0 || slices.Contains(documented, path) {
			paths = append(paths, path)
		} else {
			paths = append(paths, property.values(path+".", documented)...)
		}
	}
	return paths
}

func TestTheReferenceIsCurrentAndCoversTheSchema(t *testing.T) {
	values, err := os.Open("../../charts/rollstamp/values.yaml")
	require.NoError(t, err)
	defer values.Close()
	page, err := reference(values)
	require.NoError(t, err)
	committed, err := os.ReadFile("../../docs/values.md")
	require.NoError(t, err)
	require.Equal(t, page, string(committed), "run make generate")

	// These two are for a parent chart.
	documented := []string{"global", "enabled"}
	for _, row := range regexp.MustCompile("(?m)^\\| `([^`]+)`").FindAllStringSubmatch(page, -1) {
		documented = append(documented, row[1])
	}
	raw, err := os.ReadFile("../../charts/rollstamp/values.schema.json")
	require.NoError(t, err)
	var root schema
	require.NoError(t, json.Unmarshal(raw, &root))
	require.ElementsMatch(t, documented, root.values("", documented))
}
