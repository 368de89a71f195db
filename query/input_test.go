package query

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"sigs.k8s.io/yaml"
)

func replyJSON(name string) string {
	return `{
    "apiVersion": "apps/v1", "kind": "Deployment",
    "metadata": {"name": "` + name + `", "namespace": "shop", "uid": "1", "resourceVersion": "2", "generation": 3},
    "spec": {"template": {"spec": {"containers": [{"image": "app:1", "args": ["é\napiVersion: v1\n---\n"]}]}}}
}
`
}

func TestEveryFormOfAFileReadsTheSame(t *testing.T) {
	asYAML := func(text string) string {
		converted, err := yaml.JSONToYAML([]byte(text))
		require.NoError(t, err)
		return string(converted)
	}
	const other = `{"apiVersion": "example.com/v1", "kind": "Deployment", "metadata": {"name": "not-ours"}}`
	a, b := replyJSON("a"), replyJSON("b")
	list := `{"apiVersion": "v1", "kind": "List", "items": [` + a + `,` + other + `,` + b + `]}`
	want, err := ReadReplies("standard input", strings.NewReader(a+b))
	require.NoError(t, err)
	require.Len(t, want, 2)

	for name, text := range map[string]string{
		"JSON list":         list,
		"YAML list":         asYAML(list),
		"concatenated JSON": "\n" + a + other + b,
		"concatenated YAML": asYAML(a) + asYAML(other) + asYAML(b),
		"documents":         "# deployed\n---\n" + asYAML(a) + "---\n---\n" + asYAML(other) + "--- # next\n" + asYAML(b) + "---\n",
		"JSON documents":    a + "---\n" + b,
		"a list and more":   `{"apiVersion": "v1", "kind": "List", "items": [` + a + `]}` + b,
	} {
		wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		for form, saved := range map[string]string{"plain": text, "CRLF": strings.ReplaceAll(text, "\n", "\r\n"), "BOM": "\ufeff" + text, "UTF-16": wide} {
			got, err := ReadReplies("standard input", strings.NewReader(saved))
			require.NoError(t, err, "%s, %s", name, form)
			require.Equal(t, want, got, "%s, %s", name, form)
		}
	}
}

func TestABadFileIsRefusedWhole(t *testing.T) {
	good := replyJSON("a")
	for text, cause := range map[string]string{
		"\ufeff \r\n":                      "is empty",
		"deployment.apps/web configured\n": "is not Kubernetes JSON or YAML",
		good + strings.Replace(good, "Deployment", "deployment", 1): `has no kind "deployment"`,
		good + good[:60]:                                            "is not Kubernetes JSON or YAML",
		`{"data": {"password": "SECRET"}}`:                          "an object with a kind",
		`{"apiVersion": "v1", "kind": "List", "items": []}`:         "holds no Deployment",
		`{"apiVersion": "v1", "kind": "Service"}`:                   "holds no Deployment",
		good + strings.Replace(good, `"uid": "1",`, "", 1):          "has no UID",
		strings.Replace(good, `"resourceVersion": "2",`, "", 1):     "dry run",
		strings.Replace(good, `"generation": 3`, `"labels": {}`, 1): "not a whole reply",
		replyJSON(""):                        `is named ""`,
		replyJSON("a, b"):                    `is named "a, b"`,
		strings.Repeat(" ", maxInputBytes+1): "larger than the limit",
	} {
		_, err := ReadReplies("standard input", strings.NewReader(text))
		require.ErrorContains(t, err, cause)
		require.NotContains(t, err.Error(), "SECRET")
	}
}
