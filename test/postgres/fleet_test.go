//go:build integration

package postgres

import (
	"encoding/json"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func testFleet(t *testing.T, first, second member, database *pgtest.Server) {
	eu, us := first.Env.NewSpace(t), second.Env.NewSpace(t)
	shared := eu.Image(20)
	records := []v1.RolloutRecord{eu.Roll(app{Image: shared}), us.Roll(app{Image: eu.Image(19)}), us.Roll(app{Image: shared})}
	require.Contains(t, eu.Run("", eu.Env.Kubectl, "get", "rolloutrecords", records[2].Name, "-n", us.Namespace).Stderr, "not found")
	require.NotContains(t, eu.Must(eu.Rollstamp("history", "-A")), records[2].Name)

	nowhere := eu.With("KUBECONFIG=/nowhere")
	run := func(args ...string) harness.Result {
		result := nowhere.Run("", eu.Env.CLI, append(args, "--namespace=", "--db", database.URL(pgtest.Auditor))...)
		require.NotContains(t, result.Stdout+result.Stderr, pgtest.Password)
		return result
	}
	ask := func(args ...string) string { return eu.Must(run(args...)) }
	running := regexp.MustCompile(`^CLUSTER +NAMESPACE +WORKLOAD.*\neu +` + eu.Namespace + ` .*` + records[0].Name + ` +admin .*\nus +` + us.Namespace + ` .*` + records[2].Name + ` +admin .*\n$`)
	eu.Eventually("both to run it, and to be heard of", func() bool {
		at := run("at", "now", "--image", shared)
		return running.MatchString(at.Stdout) && !strings.Contains(at.Stderr, "heard of")
	})
	var listed v1.RolloutRecordList
	require.NoError(t, json.Unmarshal([]byte(ask("history", "--limit=3", "-o", "json")), &listed))
	for i, cluster := range []string{"us", "us", "eu"} {
		require.Equal(t, []string{cluster, records[2-i].Name}, []string{listed.Items[i].Spec.Cluster, listed.Items[i].Name})
	}
	require.NotContains(t, ask("history", "--cluster=us"), records[0].Name)
	require.Regexp(t, `(?s)Cluster: +us\n.*Previous: +`+records[1].Name, ask("describe", records[2].Name))
	require.Regexp(t, `(?m)^`+records[0].Name+`,.*,eu,,,,,,$`, ask("export"))
	require.Regexp(t, `(?s)^Cluster eu\nWhole: .*\nCluster us\nWhole: `, ask("verify"))
	require.Regexp(t, `(?m)^us +`+us.Namespace+` +2 `, ask("report"))
	require.Contains(t, eu.Must(eu.Run(ask("export", "--journal", "--cluster=us"), eu.Env.CLI, "verify", "-A", "-")), "Whole: ")
	for want, args := range map[string][]string{
		"pick one with --cluster: eu, us": {"status", "deploy/web"}, "its own journal": {"export", "--journal"}, `no cluster "asia"; it has eu, us`: {"history", "--cluster=eu,asia"},
	} {
		result := run(args...)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, want)
	}
	require.Contains(t, nowhere.Run("", eu.Env.CLI, "history", "--db", database.URL("eu")).Stderr, "lacks a right", "no cluster is left out in silence")

	page, address := nowhere.ServePage("--namespace=", "--db", database.URL(pgtest.Auditor))
	changes := testFleetPage(address, eu, us, shared)

	require.NoError(t, database.Exec(t.Context(), documented(t, "DO ")))
	rows, err := database.Query(t.Context(), pgtest.Auditor, strings.ReplaceAll(documented(t, "SELECT cluster"), "shop/web:1.2", shared))
	require.NoError(t, err)
	require.Regexp(t, `^eu\|`+eu.Namespace+`\|web\|admin\|.*\nus\|`+us.Namespace+`\|web\|admin\|.*$`, rows)

	for _, recorder := range second.Recorders {
		recorder.Kill()
	}
	// The page asks again once its stream ends, and so learns that a recorder has gone silent.
	require.NoError(t, database.Exec(t.Context(), `UPDATE rollstamp_us.state SET current_at = 'epoch'`))
	_, err = io.Copy(io.Discard, changes)
	require.NoError(t, err)
	page.Signal(os.Interrupt)
	eu.Must(page.Result())

	require.NoError(t, database.Exec(t.Context(), `DELETE FROM rollstamp_us.history WHERE bucket = 'ids' AND key = '`+records[1].Name+`'`))
	verified := run("verify")
	require.Equal(t, 10, verified.Code)
	require.Regexp(t, `(?s)^Cluster eu\nWhole: .*\nCluster us\nNot whole: .*`+records[1].Name, verified.Stdout)
	require.NoError(t, database.Exec(t.Context(), `DELETE FROM rollstamp_us.history WHERE bucket IN ('journal', 'chains')`))
	require.Regexp(t, `Cluster us\nNot whole: `, run("verify").Stdout)
}

// testFleetPage returns a stream of changes that is still open.
func testFleetPage(address string, eu, us *harness.Space, shared string) io.Reader {
	client := http.Client{Timeout: 2 * harness.Patience}
	get := func(path string) io.Reader {
		request, err := http.NewRequestWithContext(eu.Context(), http.MethodGet, address+"api/"+path, nil)
		require.NoError(eu, err)
		response, err := client.Do(request) //nolint:bodyclose // the test's end closes it
		require.NoError(eu, err)
		require.Equal(eu, http.StatusOK, response.StatusCode)
		return response.Body
	}
	type brief struct{ ID, Cluster, State string }
	var listing struct {
		Items   []brief
		Version string
	}
	require.NoError(eu, json.NewDecoder(get("rollouts?image="+shared)).Decode(&listing))
	require.Len(eu, listing.Items, 2)
	require.Equal(eu, []string{"us", "eu"}, []string{listing.Items[0].Cluster, listing.Items[1].Cluster})

	// One comes between the list and the watch, and one after.
	missed := brief{eu.Roll(app{Name: "live", Image: eu.Image(18)}).Name, "eu", "Succeeded"}
	stream := get("changes?version=" + listing.Version)
	changes := json.NewDecoder(stream)
	later := brief{us.Roll(app{Name: "live", Image: eu.Image(18)}).Name, "us", "Succeeded"}
	for told := map[brief]bool{}; !told[missed] || !told[later]; {
		var change brief
		require.NoError(eu, changes.Decode(&change))
		told[change] = true
	}
	// A rollout's page has only its own cluster's version.
	var own brief
	require.NoError(eu, json.NewDecoder(get("changes?version=2&id="+later.ID)).Decode(&own))
	require.Equal(eu, later, own)
	return stream
}

func testMoving(s *harness.Space, database *pgtest.Server) {
	reply := s.Apply(app{Image: s.Image(1)})
	record := s.Wait(reply).Ends(v1.StateSucceeded)
	unchanged := s.Kubectl("get", "deploy/web", "-o", "json")
	open := s.Apply(app{Name: "open", Image: s.Image(1), ReadyAfter: 300})
	s.Status(v1.StateProgressing, "deploy/open")
	folder := s.TempDir()
	there, back := filepath.Join(folder, "there.db"), filepath.Join(folder, "back.db")
	require.Contains(s, s.Must(s.Rollstamp("backup", there)), "Wrote and verified")
	require.NoError(s, database.AddCluster(s.Context(), "moved"))
	migrate := func() string {
		return s.Must(s.Rollstamp("migrate", "--from", there, "--to", database.URL("moved"), "--cluster", "moved"))
	}
	require.Contains(s, migrate(), "Migrated and verified")
	require.Contains(s, migrate(), "already")

	inDatabase := []string{"--db", database.URL(pgtest.Auditor), "--cluster=moved"}
	require.Equal(s, record.Spec.Actor, s.Status(v1.StateSucceeded, append(inDatabase, record.Name)...).Spec.Actor)
	// No recorder writes there, so only what cannot change is answered.
	stale := s.Rollstamp(append([]string{"status", "deploy/web"}, inDatabase...)...)
	require.Equal(s, 1, stale.Code)
	require.Contains(s, stale.Stderr, "no recorder of cluster moved has been heard of")
	byReply := func(reply string, source ...string) harness.Result {
		return s.Run(reply, s.Env.CLI, append([]string{"status", "-f", "-"}, source...)...)
	}
	s.Must(byReply(reply, inDatabase...))
	for _, reply := range []string{open, unchanged} {
		stale = byReply(reply, inDatabase...)
		require.Equal(s, 1, stale.Code)
		require.Contains(s, stale.Stderr, "no recorder of cluster moved has been heard of")
	}
	require.Contains(s, byReply(s.Apply(app{Image: s.Image(2)}), inDatabase...).Stderr, "only up to generation 1")
	require.Contains(s, byReply(reply, "--db", database.URL(pgtest.Auditor)).Stderr, "pick one with --cluster")
	require.Contains(s, s.Rollstamp(append([]string{"history"}, inDatabase...)...).Stderr, "heard of lately in moved")
	require.Contains(s, s.Rollstamp(append([]string{"history", "--since=1h"}, inDatabase...)...).Stderr, "in cluster moved, no recorder")
	require.NoError(s, database.AddCluster(s.Context(), "clone"))
	s.Must(s.Rollstamp("migrate", "--from", there, "--to", database.URL("clone"), "--cluster", "clone"))
	require.Contains(s, s.Rollstamp("status", record.Name, "--db", database.URL(pgtest.Auditor), "--cluster=clone,moved").Stderr, "both clone and moved have")
	s.Must(s.Rollstamp(append([]string{"backup", back}, inDatabase...)...))
	journal := func(source ...string) string {
		return s.Must(s.Rollstamp(append([]string{"export", "--journal", "-A"}, source...)...))
	}
	require.Equal(s, journal("--db", there), journal(inDatabase...))
	require.Equal(s, journal("--db", there), journal("--db", back))
}
