//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

var (
	consoleBlock = regexp.MustCompile("(?s)```console\n(.*?)```")
	rolloutID    = regexp.MustCompile(`\b01[0-9a-z]{24}\b`)
	spaces       = regexp.MustCompile(` +`)
)

// tutorial returns the examples of docs/tutorial.md, with this cluster's images. The first installs Rollstamp.
func tutorial(s *harness.Space, cluster harness.Real) (examples []string) {
	text, err := os.ReadFile(filepath.Join(cluster.Root, "docs", "tutorial.md"))
	require.NoError(s, err)
	colon := max(strings.LastIndex(cluster.Image, ":"), 0)
	local := strings.NewReplacer(
		"REGISTRY/rollstamp", cluster.Image[:colon], "tag=0.1.0", "tag="+strings.TrimPrefix(cluster.Image[colon:], ":"), " tutorial", " test-tutorial",
		"nginx:1.28", s.Image(1), "nginx:1.29", s.Image(2), "nginx:no-such-tag", harness.Broken, "nginx:typo", harness.Broken+"0")
	for _, block := range consoleBlock.FindAllStringSubmatch(local.Replace(string(text)), -1) {
		examples = append(examples, block[1])
	}
	require.Greater(s, len(examples), 1)
	return examples
}

// followTutorial runs the commands of some examples in one shell, and requires the lines that are shown after each, in order.
// A command has to succeed, unless the next one prints its exit code.
func followTutorial(s *harness.Space, cluster harness.Real, examples ...string) {
	const separator = "--- next command ---\n"
	steps := strings.Split("\n"+strings.Join(examples, ""), "\n$ ")[1:]
	script := "exec 2>&1; set +e\n"
	for i, step := range steps {
		command, _, _ := strings.Cut(step, "\n")
		if i+1 == len(steps) || !strings.HasPrefix(steps[i+1], "echo $?") {
			command += " || exit"
		}
		script += fmt.Sprintf("%s\ncode=$?; echo %q; (exit $code)\n", command, strings.TrimSpace(separator))
	}
	outputs := strings.Split(s.Must(s.With("FOLDER="+cluster.Root).Command("", "bash", "-c", `cd "$FOLDER"; `+script).Result()), separator)
	require.Len(s, outputs, len(steps)+1)
	for i, step := range steps {
		command, shown, _ := strings.Cut(step, "\n")
		pattern := "(?m)"
		for line := range strings.Lines(shown) {
			line = spaces.ReplaceAllString(regexp.QuoteMeta(strings.TrimSpace(line)), " +")
			pattern += "^" + strings.ReplaceAll(rolloutID.ReplaceAllString(line, `\w{26}`), `\.\.\.`, ".*") + "$(?s:.*)"
		}
		require.Regexp(s, pattern, outputs[i], command)
	}
}
