package store

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store/internal/journal"
)

func TestEveryFormatOpensWhole(t *testing.T) {
	requireEveryFormatWhole(t, func(file *File) *History { return &file.History })
}

// Each fixture was written by a recorder on a real control plane, with its records and its journal
// as they were exported then. None is ever rewritten: a new format adds another.
func requireEveryFormatWhole(t *testing.T, open func(file *File) *History) {
	fixtures, err := filepath.Glob("testdata/format-*.db")
	require.NoError(t, err)
	require.Len(t, fixtures, formatVersion)
	for _, fixture := range fixtures {
		read := func(suffix string) string {
			text, err := os.ReadFile(strings.TrimSuffix(fixture, ".db") + suffix)
			require.NoError(t, err)
			return string(text)
		}
		var want []v1.RolloutRecord
		for line := range strings.Lines(read(".records.jsonl")) {
			want = append(want, v1.RolloutRecord{})
			require.NoError(t, json.Unmarshal([]byte(line), &want[len(want)-1]))
		}
		path := tempPath(t)
		require.NoError(t, os.WriteFile(path, []byte(read(".db")), 0o600))
		s := open(opened(t, path))
		got := all(t, s, Filter{})
		require.Len(t, got, len(want))
		for i := range want {
			require.Equal(t, []any{want[i].Name, want[i].Namespace, want[i].Spec, want[i].Status}, []any{got[i].Name, got[i].Namespace, got[i].Spec, got[i].Status})
		}
		exported := export(t, s, "")
		require.Equal(t, read(".journal.jsonl"), strings.Join(exported, ""))

		commit(t, s, became(want[0].Name, v1.StateSucceeded))
		require.NoError(t, verify(journal.Verifier{Saved: checkpoint(t, exported)}, export(t, s, "")))
	}
}
