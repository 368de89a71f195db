package diff

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func unified(t *testing.T, before, after string, contextLines int) string {
	t.Helper()
	var from []byte
	if before != "" {
		from = []byte(before)
	}
	hunks, err := compare(from, []byte(after), contextLines)
	require.NoError(t, err)
	var text strings.Builder
	for _, hunk := range hunks {
		text.WriteString("\n@@ " + hunk.Range + " @@" + hunk.Path)
		for _, line := range hunk.Lines {
			text.WriteString("\n" + string(line.Mark) + line.Text)
		}
	}
	return text.String()
}

func TestAHunkNamesWhereItsChangeIs(t *testing.T) {
	before := `{"spec": {"containers": [{"name": "proxy", "args": ["-v"], "image": "p:1"}, {"name": "app", "image": "a:1", "env": [{"name": "MODE", "value": "slow"}]}]}}`
	after := strings.NewReplacer(`"slow"`, `"fast"`, `"args": ["-v"], `, `"args": ["-v", "-q"], `).Replace(before)
	require.Equal(t, `
@@ -4,0 +5,1 @@spec.containers[proxy].args
+    - -q
@@ -9,1 +10,1 @@spec.containers[app].env[MODE]
-      value: slow
+      value: fast`, unified(t, before, after, 0))
	require.Contains(t, unified(t, after, before, 0), "@@spec.containers[proxy].args\n-    - -q")
}

func TestANewTemplateIsAllAdded(t *testing.T) {
	require.Equal(t, "\n@@ -0,0 +1,2 @@\n+spec:\n+  hostname: a", unified(t, "", `{"spec": {"hostname": "a"}}`, DefaultContext))
}

func TestTheOrderOfKeysAndAnEmptyTimestampAreNoDifference(t *testing.T) {
	require.Empty(t, unified(t, `{"metadata": {"creationTimestamp": null, "name": "a"}, "spec": {}}`, `{"spec": {}, "metadata": {"name": "a"}}`, DefaultContext))
}
