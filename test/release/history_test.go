//go:build integration

package release

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// historyFile returns a copy of the file that the release's recorder wrote.
func (r release) historyFile() string {
	return filepath.Join(r.WriteFiles(map[string]string{"history.db": r.read("history.db")}), "history.db")
}

// records are those in that file, newest first, as the release exported them.
func (r release) records() (records []v1.RolloutRecord) {
	for _, line := range lines(r, r.read("records.jsonl")) {
		var record v1.RolloutRecord
		require.NoError(r, json.Unmarshal([]byte(line), &record))
		records = append(records, record)
	}
	return records
}

// verifyFlags require a history to go on from the end of the release's journal.
func (r release) verifyFlags() []string {
	journal := lines(r, r.read("journal.jsonl"))
	return []string{"--checkpoint", filepath.Join(r.WriteFiles(map[string]string{"checkpoint": journal[len(journal)-1]}), "checkpoint")}
}

func TestWhatTheHistoryFileIsReadAs(t *testing.T) {
	withEachRelease(t, func(r release) {
		file := r.historyFile()
		ask := func(args ...string) string { return r.Must(r.Rollstamp(append(args, "--db", file)...)) }
		r.requireKept("records.jsonl", ask("export", "-o", "jsonl"), values)
		r.requireKept("records.csv", ask("export"), cells)
		r.requireKept("history.json", ask("history", "--limit=2", "-o", "json"), values)
		r.requireKept("history.json", ask("history", "--limit=2", "-o", "yaml"), values)

		moment := r.records()[0].Spec.StartedAt.Format(time.RFC3339Nano)
		r.requireKept("at.json", ask("at", moment, "-n", "bank", "-o", "json"), values)
		r.requireKept("report.json", ask("report", "--until", moment, "--by", "workload", "-o", "json"), fields)
		ask(append([]string{"verify"}, r.verifyFlags()...)...)
	})
}

func TestTheJournalExport(t *testing.T) {
	withEachRelease(t, func(r release) {
		for file, scope := range map[string]string{"journal.jsonl": "-A", "journal-bank.jsonl": "--namespace=bank"} {
			exported := r.Must(r.Rollstamp("export", "--journal", scope, "--db", r.historyFile()))
			require.Equal(r, r.released(file, exported), exported)
			r.Must(r.Rollstamp("verify", scope, r.path(file)))
		}
	})
}

func TestExitCodes(t *testing.T) {
	withEachRelease(t, func(r release) {
		file := r.historyFile()
		var facts []string
		exits := func(what string, args ...string) {
			facts = append(facts, fmt.Sprint(what, " exits ", r.Rollstamp(args...).Code))
		}
		ids := map[v1.State]string{}
		for _, record := range r.Records(r.Must(r.Rollstamp("history", "-o", "json", "--db", file))) {
			ids[record.Status.State] = record.Name
		}
		for state, id := range ids {
			exits(fmt.Sprint("status of ", state), "status", id, "--db", file)
			exits(fmt.Sprint("status of ", state, " with --ok superseded,held,deleted"), "status", id, "--ok=superseded,held,deleted", "--db", file)
			for other, otherID := range ids {
				if state < other {
					exits(fmt.Sprint("status of ", state, " and ", other), "status", id, otherID, "--db", file)
				}
			}
		}
		require.Len(r, ids, 7)

		edited := strings.Replace(r.Must(r.Rollstamp("export", "--journal", "--db", file)), `"alice"`, `"admin"`, 1)
		exits("verify of an edited export", "verify", filepath.Join(r.WriteFiles(map[string]string{"edited": edited}), "edited"))
		for _, args := range [][]string{{"status", "deploy/nothing"}, {"history", "deploy/nothing"}, {"no-such-command"}, {"status", "--no-such-flag"}} {
			exits(strings.Join(args, " "), slices.Concat(args, []string{"--db", file})...)
		}
		exits("wait with no cluster", "wait", "deploy/web")
		r.requireListed("exit-codes.txt", facts)
	})
}
