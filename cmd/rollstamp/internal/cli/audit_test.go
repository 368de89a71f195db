package cli

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

const (
	fixture = "../../../../store/testdata/format-1.db"
	oldKey  = "ed25519:2kiM0o9Sw70BBClPHFc1hFdNNtCqCaQqHeD7M4yzLbc="
	newKey  = "ed25519:KIw8yO9yY01YxSkBPHMdpxfe+jgj4qvi7ZAoBq88NjE="
)

func rollstamp(t *testing.T, args ...string) (code int, stdout, stderr string) {
	streams, _, out, errOut := genericiooptions.NewTestIOStreams()
	code = Run(t.Context(), append([]string{"rollstamp"}, args...), streams)
	return code, out.String(), errOut.String()
}

func TestAnAuditorWithABackupAndNoCluster(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	var transcript bytes.Buffer
	timeOfDay := regexp.MustCompile(`(?m)^\d\d:\d\d:\d\d `)
	for _, line := range []string{
		"history", "history -n bank --since 2026-12-25", "history --actor bob --cause template --state failed,held -o wide",
		"at 2026-12-25 19:53:03.9 -n shop", "at 2026-12-25T20:53:06+01:00 deploy/web -n shop -o wide", "at 2026-12-25 19:52:56 -n bank", "at 2026-01-01",
		"changes", "changes deploy/web -n shop --actor bob --since 2026-12-25T19:53:00Z -o wide", "changes --limit 1 -o json", "changes --limit 1 -o yaml", "changes -o jsonpath={.items[*].type}", "changes --type deleted,failed -o name",
		"diff 01maqc76e0qrkkbzfebtj7xagx", "diff deploy/web 01maqc716yw4tcqnh1be5nqeqx -n shop", "diff deploy/api -n bank",
		"describe 01maqc716yw4tcqnh1be5nqeqx", "describe deploy/api -n bank",
		"status 01maqc794yt3dcre645ahjhsw3 --no-headers -o name", "status 01maqc728tj7wkvc4mt3rdh871 -o name", "status 01maqc6dscenzrm59zqym34bh2",
		"report --until 2026-12-26", "report -n shop --since 2026-12-25T19:53:00Z -o markdown", "export -n bank", "export --journal --actor bob", "verify", "verify -n nowhere", "verify --save-checkpoint " + fixture, "verify --key " + newKey, "verify --key " + newKey + " --key " + oldKey,
	} {
		code, stdout, stderr := rollstamp(t, append(strings.Fields(line), "--db", fixture)...)
		fmt.Fprintf(&transcript, "$ rollstamp %s\n%s%s[%d]\n\n", line, timeOfDay.ReplaceAllString(stderr, ""), stdout, code)
	}
	requireGolden(t, "testdata/audit.golden", transcript.String())
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	write := func(text string) string {
		path := filepath.Join(t.TempDir(), "file")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		return path
	}
	_, export, _ := rollstamp(t, "export", "--journal", "--db", fixture)
	var checkpoint bytes.Buffer
	require.NoError(t, json.Indent(&checkpoint, []byte(export[strings.LastIndex(export, `{"v":`):]), "", "  "))
	const pem = "-----BEGIN PUBLIC KEY-----\nMCowBQYDK2VwAyEAKIw8yO9yY01YxSkBPHMdpxfe+jgj4qvi7ZAoBq88NjE=\n-----END PUBLIC KEY-----\n"
	for name, save := range map[string]func(string) string{
		"as it is":              strings.Clone,
		"with no last new line": strings.TrimSpace,
		"by Notepad":            func(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n" },
		"indented":              func(text string) string { return "\n  " + strings.ReplaceAll(text, "\n", " \n  ") },
		"by PowerShell": func(text string) string {
			text, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
			require.NoError(t, err)
			return text
		},
	} {
		code, stdout, stderr := rollstamp(t, "verify", write(save(export)), "--checkpoint", write(save(checkpoint.String())), "--key", write(save(pem+oldKey+"\n")))
		require.Zero(t, code, "%s: %s%s", name, stdout, stderr)
	}

	backup, err := os.ReadFile(fixture)
	require.NoError(t, err)
	_, records, _ := rollstamp(t, "export", "-o", "jsonl", "--db", fixture)
	for text, want := range map[string]int{"": 1, records: 1, export[:len(export)/2]: 10, string(backup[:len(backup)/2]): 10} {
		code, stdout, stderr := rollstamp(t, "verify", write(text))
		require.Equal(t, want, code, stdout+stderr)
		code, _, stderr = rollstamp(t, "history", "--db", write(text))
		require.Equal(t, 1, code)
		require.Contains(t, stderr, cmp.Or(map[string]string{records: "is records in JSON", export[:len(export)/2]: "is a journal export"}[text], "is no whole file of rollstamp backup"))
	}
}

func TestACellStaysText(t *testing.T) {
	for text, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@a": "'@a", "\t=1": "' =1", "\r\n=1": "'  =1", "a;=1": "a;'=1", "a=1; -2": "a=1; -2", "": "",
	} {
		require.Equal(t, want, asText(text))
	}
}
