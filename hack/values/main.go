// Command values prints the reference of the chart's values, from the comments in the values.yaml on its input.
package main

import (
	"fmt"
	"io"
	"os"
	"strings"

	"go.yaml.in/yaml/v3"
)

const heading = `<!-- make generate writes this page from charts/rollstamp/values.yaml. -->

# Chart values

A value that is not listed here is refused.

| value | default | |
| --- | --- | --- |
`

func main() {
	page, err := reference(os.Stdin)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Print(page)
}

func reference(values io.Reader) (string, error) {
	var document yaml.Node
	if err := yaml.NewDecoder(values).Decode(&document); err != nil {
		return "", err
	}
	rows, err := describe("", document.Content[0])
	return heading + rows, err
}

// describe takes a key with a comment for a value, and one without for a group of them.
func describe(prefix string, group *yaml.Node) (string, error) {
	if group.Kind != yaml.MappingNode || len(group.Content) == 0 {
		return "", fmt.Errorf("the value %s has no comment", strings.TrimSuffix(prefix, "."))
	}
	var rows strings.Builder
	for i := 0; i < len(group.Content); i += 2 {
		key, value := group.Content[i], group.Content[i+1]
		if key.HeadComment == "" {
			nested, err := describe(prefix+key.Value+".", value)
			if err != nil {
				return "", err
			}
			rows.WriteString(nested)
			continue
		}
		if value.Kind != yaml.ScalarNode {
			value.Style = yaml.FlowStyle
		}
		preset, err := yaml.Marshal(value)
		if err != nil {
			return "", err
		}
		comment := strings.Join(strings.Fields(strings.ReplaceAll(key.HeadComment, "# ", "")), " ")
		fmt.Fprintf(&rows, "| `%s%s` | `%s` | %s |\n", prefix, key.Value, strings.TrimSpace(string(preset)), comment)
	}
	return rows.String(), nil
}
