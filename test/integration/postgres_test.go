package integration

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/pgtest"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// member is a control plane of its own, whose two recorders keep its history in a shared database.
type member struct {
	*controlplane.Installation
	env *harness.Env
}

func join(t *testing.T, database *pgtest.Server, name string) member {
	set, err := programs.Find(t.Context(), os.Stderr)
	require.NoError(t, err)
	// Its logs stay, with the main cluster's, if anything fails.
	dir := filepath.Join(cluster.Dir, name)
	require.NoError(t, os.Mkdir(dir, 0o700))
	own, err := controlplane.Start(t.Context(), set, dir)
	require.NoError(t, err)
	t.Cleanup(own.Stop)
	m := member{env: &harness.Env{Kubeconfig: own.Kubeconfig, Kubectl: env.Kubectl, Helm: env.Helm, CLI: env.CLI, Images: env.Images, Cache: filepath.Join(dir, "cache")}}
	m.Installation, err = own.Install(t.Context(), filepath.Join(cluster.Dir, "rollstamp-server"), controlplane.Wiring{Postgres: database.URL(name), Cluster: name})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, checkLogs(m.Installation)) })
	return m
}

// documented returns the block of SQL in docs/postgres.md that starts with some words.
func documented(t *testing.T, start string) string {
	page, err := os.ReadFile(filepath.Join(root, "docs", "postgres.md"))
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```sql\n(" + start + ".*?)```").FindSubmatch(page)
	require.NotNil(t, block, start)
	return strings.ReplaceAll(string(block[1]), "'...'", "'"+pgtest.Password+"'")
}

func TestPostgres(t *testing.T) {
	database, err := pgtest.Start(t.Context(), "fsync=off")
	require.NoError(t, err)
	defer database.Stop()
	require.NoError(t, database.Exec(t.Context(), documented(t, "CREATE ROLE eu")))
	require.NoError(t, database.AddCluster(t.Context(), "us"))
	eu := join(t, database, "eu")
	t.Run("a standby answers, and passes on what takes the leader", func(t *testing.T) { testStandby(eu.env.NewSpace(t), eu) })
	t.Run("another recorder takes over", func(t *testing.T) { testFailover(eu.env.NewSpace(t), eu) })
	t.Run("the database is down", func(t *testing.T) { testDatabaseOutage(eu.env.NewSpace(t), eu, database) })
	us := join(t, database, "us")
	t.Run("a recorder is refused", func(t *testing.T) { testRefusals(t, us, database) })
	t.Run("a fleet is read as one", func(t *testing.T) { testFleet(t, eu.env.NewSpace(t), us.env.NewSpace(t), database) })
	t.Run("a history moves both ways", func(t *testing.T) { testMoving(env.NewSpace(t), eu, database) })
}

func (m member) roles(s *harness.Space) (leader, standby controlplane.Server) {
	require.NoError(s, m.Await(s.Context()))
	leader, err := m.Leader(s.Context())
	require.NoError(s, err)
	return leader, m.Recorders[1-slices.Index(m.Recorders, leader)]
}

func testStandby(s *harness.Space, m member) {
	_, standby := m.roles(s)
	m.Webhook.Kill()
	require.NoError(s, cmp.Or(m.Webhook.Start("--recorder="+standby.Address), m.Await(s.Context())))
	defer func() {
		m.Webhook.Kill()
		require.NoError(s, cmp.Or(m.Webhook.Start(), m.Await(s.Context())))
	}()

	record := s.Wait(s.Apply(app{Image: s.Image(1), ReadyAfter: 1}), "--claim=commit=4e1a").Ends(v1.StateSucceeded)
	require.Equal(s, "4e1a", s.Status(v1.StateSucceeded, record.Name).Status.Claims["commit"])
	s.Kubectl("delete", "deploy/web")
	s.Eventually("the deletion to be credited", func() bool { return s.History(app{})[0].Status.WorkloadDeletedBy != nil })
	require.Contains(s, s.Must(s.Rollstamp("doctor")), "in PostgreSQL")
}

func testFailover(s *harness.Space, m member) {
	first := s.Roll(app{Name: "first", Image: s.Image(1)})
	for n, fault := range []struct {
		strike, mend func(controlplane.Server) error
	}{
		{func(p controlplane.Server) error { return p.Stop() }, func(p controlplane.Server) error { return p.Start() }},
		{func(p controlplane.Server) error { p.Kill(); return nil }, func(p controlplane.Server) error { return p.Start() }},
		{func(p controlplane.Server) error { return p.Signal(syscall.SIGSTOP) }, func(p controlplane.Server) error { return p.Signal(syscall.SIGCONT) }},
	} {
		name := fmt.Sprint("gated-", n)
		waiter := s.Wait(s.Apply(app{Name: name, Image: s.Image(2), ConfigMap: name})).Says("problem: ")
		leader, standby := m.roles(s)
		require.NoError(s, fault.strike(leader))
		s.Kubectl("create", "configmap", name)
		pushed := s.Wait(s.Apply(app{Image: s.Image(3 + n)}))
		require.NotNil(s, pushed.Ends(v1.StateSucceeded).Spec.Actor)
		waiter.Ends(v1.StateSucceeded)

		require.NoError(s, fault.mend(leader))
		now, _ := m.roles(s)
		require.Equal(s, standby, now)
		s.StillTells(first)
		require.Len(s, s.History(app{}), n+1)
		require.Len(s, s.History(app{Name: name}), 1)
	}

	// The other cannot take the Lease before it has run out, and answers meanwhile.
	leader, _ := m.roles(s)
	leader.Kill()
	require.Contains(s, s.Must(s.Rollstamp("history", "deploy/first")), first.Name)
	s.Status(v1.StateSucceeded, first.Name)
	require.NoError(s, leader.Start())
	require.Contains(s, s.Must(s.Rollstamp("verify", "-A")), "Whole")
}

func testDatabaseOutage(s *harness.Space, m member, database *pgtest.Server) {
	leader, _ := m.roles(s)
	database.Crash()
	replies := []string{s.Apply(app{Image: s.Image(1), ReadyAfter: 300}), s.Apply(app{Image: s.Image(2)})}
	s.Eventually("the recorder to say so", func() bool { return s.Metric(leader.Metrics, "rollstamp_store_write_failing") == 1 })
	require.Regexp(s, "FAIL +recorder .*no answer from PostgreSQL", s.Rollstamp("doctor").Stdout)
	overtaken, winner := s.Wait(replies[0]), s.Wait(replies[1])
	require.NoError(s, database.Resume(s.Context()))
	require.NotNil(s, overtaken.Ends(v1.StateSuperseded).Spec.Actor)
	require.NotNil(s, winner.Ends(v1.StateSucceeded).Spec.Actor)
}

func testRefusals(t *testing.T, m member, database *pgtest.Server) {
	for want, url := range map[string]string{
		"another cluster has the name":    database.URL("eu"),
		"which no two clusters can share": database.URL("us"),
		"does not accept the password":    strings.Replace(database.URL("eu"), "@", "2@", 1),
	} {
		secret := filepath.Join(t.TempDir(), "uri")
		require.NoError(t, os.WriteFile(secret, []byte(url), 0o600))
		said, err := m.Recorder.Refusal(t.Context(), "--postgres-url-file="+secret, "--cluster-name=eu")
		require.NoError(t, err)
		require.Contains(t, said, want)
		require.NotContains(t, said, pgtest.Password)
	}
}

func testFleet(t *testing.T, eu, us *harness.Space, database *pgtest.Server) {
	shared := eu.Image(20)
	records := []v1.RolloutRecord{eu.Roll(app{Image: shared}), us.Roll(app{Image: eu.Image(19)}), us.Roll(app{Image: shared})}
	require.Equal(t, 1, eu.Rollstamp("status", records[2].Name, "--timeout=1s").Code)
	require.NotContains(t, eu.Must(eu.Rollstamp("history", "-A")), records[2].Name)

	nowhere := eu.With("KUBECONFIG=/nowhere")
	run := func(args ...string) harness.Result {
		result := nowhere.Run("", env.CLI, append(args, "--namespace=", "--db", database.URL(pgtest.Auditor))...)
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
	require.Regexp(t, `(?m)^`+records[0].Name+`,.*,eu$`, ask("export"))
	require.Regexp(t, `(?s)^Cluster eu\nWhole: .*\nCluster us\nWhole: `, ask("verify"))
	require.Regexp(t, `(?m)^us +`+us.Namespace+` +2 `, ask("report"))
	require.Contains(t, eu.Must(eu.Run(ask("export", "--journal", "--cluster=us"), env.CLI, "verify", "-A", "-")), "Whole: ")
	for want, args := range map[string][]string{
		"pick one with --cluster: eu, us": {"status", "deploy/web"}, "its own journal": {"export", "--journal"}, `no cluster "asia"; it has eu, us`: {"history", "--cluster=eu,asia"},
	} {
		result := run(args...)
		require.Equal(t, 1, result.Code)
		require.Contains(t, result.Stderr, want)
	}
	require.Contains(t, nowhere.Run("", env.CLI, "history", "--db", database.URL("eu")).Stderr, "lacks a right", "no cluster is left out in silence")

	page := nowhere.Start("", env.CLI, "ui", "--open=false", "--namespace=", "--db", database.URL(pgtest.Auditor)).Says("If no page opens")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, strings.TrimSpace(page.Stdout())+"api/rollouts?image="+shared, nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Regexp(t, `"cluster":"us".*"cluster":"eu"`, string(body))
	page.Signal(os.Interrupt)
	eu.Must(page.Result())

	require.NoError(t, database.Exec(t.Context(), documented(t, "DO ")))
	rows, err := database.Query(t.Context(), pgtest.Auditor, strings.ReplaceAll(documented(t, "SELECT cluster"), "shop/web:1.2", shared))
	require.NoError(t, err)
	require.Regexp(t, `^eu\|`+eu.Namespace+`\|web\|admin\|.*\nus\|`+us.Namespace+`\|web\|admin\|.*$`, rows)

	require.NoError(t, database.Exec(t.Context(), `DELETE FROM rollstamp_us.history WHERE bucket = 'ids' AND key = '`+records[1].Name+`'`))
	verified := run("verify")
	require.Equal(t, 10, verified.Code)
	require.Regexp(t, `(?s)^Cluster eu\nWhole: .*\nCluster us\nNot whole: .*`+records[1].Name, verified.Stdout)
}

func testMoving(s *harness.Space, m member, database *pgtest.Server) {
	record := s.Roll(app{Image: s.Image(1)})
	folder := s.TempDir()
	there, back, live := filepath.Join(folder, "there.db"), filepath.Join(folder, "back.db"), filepath.Join(folder, "live.db")
	s.Must(s.Rollstamp("backup", there))
	require.NoError(s, database.AddCluster(s.Context(), "moved"))
	migrate := func() string {
		return s.Must(s.Rollstamp("migrate", "--from", there, "--to", database.URL("moved"), "--cluster", "moved"))
	}
	require.Contains(s, migrate(), "Migrated and verified")
	require.Contains(s, migrate(), "already")

	inDatabase := []string{"--db", database.URL(pgtest.Auditor), "--cluster=moved"}
	require.Equal(s, record.Spec.Actor, s.Status(v1.StateSucceeded, append(inDatabase, record.Name)...).Spec.Actor)
	s.Must(s.Rollstamp(append([]string{"backup", back}, inDatabase...)...))
	journal := func(source ...string) string {
		return s.Must(s.Rollstamp(append([]string{"export", "--journal", "-A"}, source...)...))
	}
	require.Equal(s, journal("--db", there), journal(inDatabase...))
	require.Equal(s, journal("--db", there), journal("--db", back))
	require.Contains(s, s.Must(s.With("KUBECONFIG="+m.env.Kubeconfig).Rollstamp("backup", live)), "Wrote and verified")
}
