package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/diff"
)

func TestADiffIsColouredOnATerminalUnlessThatIsTurnedOff(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	require.NoError(t, err)
	defer terminal.Close()
	t.Setenv("TERM", "xterm")
	for noColor, want := range map[string]string{
		"":  "\x1b[36m@@ -1 +1 @@ spec\x1b[0m\n\x1b[31m-image: a\x1b[0m\n\x1b[32m+image: b\x1b[0m\n",
		"1": "@@ -1 +1 @@ spec\n-image: a\n+image: b\n",
	} {
		t.Setenv("NO_COLOR", noColor)
		var out strings.Builder
		printer := newDiffPrinter(terminal, "")
		printer.out = &out
		printer.printHunks(&diff.Diff{From: &v1.RolloutRecord{}, To: &v1.RolloutRecord{}, Hunks: []diff.Hunk{
			{Range: "-1 +1", Path: "spec", Lines: []diff.Line{{Mark: diff.Removed, Text: "image: a"}, {Mark: diff.Added, Text: "image: b"}}},
		}})
		require.Equal(t, want, out.String())
	}
}
