package workload

import (
	"fmt"
	"io"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// listStyle spells a list. Each item takes an API version, a kind and a name.
type listStyle struct{ begin, item, between, end string }

var listStyles = map[string]listStyle{
	"JSON":                    {`{"apiVersion": "v1", "items": [`, `{"apiVersion": %q, "kind": %q, "metadata": {"name": %q}, "spec": {"data": "}]"}}`, ",", `], "kind": "List"}`},
	"YAML":                    {"apiVersion: v1\nitems:\n", "- apiVersion: %s\n  kind: %s\n  metadata:\n    name: %s\n  spec:\n    data: |\n      - a\n      items:\n    args:\n    - b\n", "", "kind: List\n"},
	"indented YAML with CRLF": {"kind: List\r\nitems: # all\r\n\r\n", "  -\r\n    apiVersion: %s\r\n    kind: %s\r\n    metadata: {name: %s}\r\n    spec: {}\r\n", "# next\r\n", "apiVersion: v1"},
	"KYAML":                   {"---\n{\n  apiVersion: \"v1\",\n  items: [{\n", "    apiVersion: %q,\n    kind: %q,\n    metadata: {name: %q},\n    spec: {\n      args: [{\n      }, {\n      }],\n    },\n", "  }, {\n", "  }],\n  kind: \"List\",\n}\n"},
	"documents":               {"", "apiVersion: %s\nkind: %s\nmetadata: {name: %s}\nspec: {}\n", "---\n", ""},
}

// measuring notes the most memory in use each time that it is read past.
type measuring struct{ most *uint64 }

func (m measuring) Read([]byte) (int, error) {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	*m.most = max(*m.most, stats.HeapAlloc)
	return 0, io.EOF
}

func TestALargeListIsReadInMemoryThatDoesNotGrow(t *testing.T) {
	const parts, partBytes = 8, 96 << 10
	for name, style := range listStyles {
		ignored := fmt.Sprintf(style.item, "v1", "ConfigMap", strings.Repeat("n", 200)) + style.between
		filler := strings.Repeat(ignored, partBytes/len(ignored))
		var early, late uint64
		var want []string
		text := []io.Reader{strings.NewReader(style.begin), measuring{&early}}
		for i := range parts {
			want = append(want, fmt.Sprint("web-", i))
			text = append(text, strings.NewReader(filler), strings.NewReader(fmt.Sprintf(style.item, "apps/v1", "Deployment", want[i])), measuring{&late}, strings.NewReader(style.between))
		}
		text[len(text)-1] = strings.NewReader(style.end)

		found, err := Decode(io.MultiReader(text...), kinds)
		require.NoError(t, err, name)
		require.Equal(t, want, namesOf(found), name)
		require.Less(t, late, early+parts*partBytes/2, name)
	}
}

func namesOf(workloads []*Workload) (names []string) {
	for _, w := range workloads {
		names = append(names, w.Name)
	}
	return names
}

func TestEveryShapeOfListIsRead(t *testing.T) {
	const web, untyped = `{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"}, "spec": {}}`, `{"metadata": {"name": "web"}, "spec": {}}`
	filler := strings.Repeat("- {apiVersion: v1, kind: Service}\n", pieceBytes/20)
	for name, text := range map[string]string{
		"typed":                     `{"kind": "DeploymentList", "apiVersion": "apps/v1", "items": [` + untyped + `]}`,
		"typed, with its kind last": `{"items": [` + untyped + `], "apiVersion": "apps/v1", "kind": "DeploymentList"}`,
		"typed, of another kind":    `{"apiVersion": "v1", "items": [` + untyped + `], "kind": "PodList"}` + web,
		"nested":                    `{"kind": "List", "items": [{"kind": "List", "items": [` + web + `]}]}`,
		"edited, with a last comma": `{"kind": "List", "items": [` + web + `,],}`,
		"edited, with a comment":    "{\"kind\": \"List\",\n# ours\n\"items\": [" + web + "]}",
		"empty":                     `{"kind": "DeploymentList", "apiVersion": "apps/v1", "items": null}` + web,
		"with a distant alias":      "kind: List\nitems:\n- kind: Service\n  metadata: &shared\n    name: web\n" + filler + "- {apiVersion: apps/v1, kind: Deployment, metadata: *shared, spec: {}}\n",
		"before other lists":        "kind: List\nitems:\n- " + web + "\nothers:\n" + strings.ReplaceAll(filler, "v1, kind: Service", "apps/v1, kind: Unread"),
	} {
		found, err := Decode(strings.NewReader(text), kinds)
		require.NoError(t, err, name)
		require.Equal(t, []string{"web"}, namesOf(found), name)
	}
	for _, text := range []string{`{"kind": "List", "items": [` + web, `{"kind": "List", "items": [` + web + `]`, `{"kind": "List", "apiVersion": "v1", "items": [` + untyped + `]}`, `{"kind": "List", "items": [7]}`} {
		_, err := Decode(strings.NewReader(text), kinds)
		require.Error(t, err, text)
	}
}
