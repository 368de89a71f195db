//go:build integration

// Package postgres tests the built programs on real control planes that keep their histories in one real PostgreSQL.
package postgres

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

type app = harness.App

// member is a cluster with two recorders.
type member struct{ testbed.Testbed }

// documented returns the block of SQL in docs/postgres.md that starts with some words.
func documented(t *testing.T, start string) string {
	page, err := os.ReadFile("../../docs/postgres.md")
	require.NoError(t, err)
	block := regexp.MustCompile("(?s)```sql\n(" + start + ".*?)```").FindSubmatch(page)
	require.NotNil(t, block, start)
	return strings.ReplaceAll(string(block[1]), "'...'", "'"+pgtest.Password+"'")
}

func TestPostgres(t *testing.T) {
	klog.SetLogger(logr.Discard())
	database, err := pgtest.Start(t.Context(), "fsync=off")
	require.NoError(t, err)
	t.Cleanup(database.Stop)
	join := func(name string) member {
		return member{testbed.Start(t, controlplane.Wiring{Postgres: database.URL(name), Cluster: name})}
	}
	require.NoError(t, database.Exec(t.Context(), documented(t, "CREATE ROLE eu")))
	require.NoError(t, database.AddCluster(t.Context(), "us"))
	eu := join("eu")
	t.Run("a standby answers, and passes on what takes the leader", func(t *testing.T) { testStandby(eu.Env.NewSpace(t), eu) })
	t.Run("another recorder takes over", func(t *testing.T) { testFailover(eu.Env.NewSpace(t), eu) })
	t.Run("the database is down", func(t *testing.T) { testDatabaseOutage(eu.Env.NewSpace(t), eu, database) })
	t.Run("the leader alone is cut off from it", func(t *testing.T) { testPartition(eu.Env.NewSpace(t), eu, database) })
	us := join("us")
	t.Run("a recorder is refused", func(t *testing.T) { testRefusals(t, us, database) })
	t.Run("a fleet is read as one", func(t *testing.T) { testFleet(t, eu, us, database) })
	t.Run("a history moves both ways", func(t *testing.T) { testMoving(eu.Env.NewSpace(t), database) })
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

	// It follows pods already, so that it need not list them when its turn comes.
	watches := func(resource string) float64 {
		return s.APIServerMetric("apiserver_longrunning_requests", "WATCH", "cluster", resource)
	}
	pods, workloads := watches("pods"), watches("deployments")
	standby.Kill()
	s.Eventually("its watch of pods to end", func() bool { return watches("pods") == pods-1 })
	require.NoError(s, cmp.Or(standby.Start(), m.Await(s.Context())))
	s.Eventually("it to watch pods again, and no workloads", func() bool { return watches("pods") == pods && watches("deployments") == workloads })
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
	s.Kubectl("rollout", "pause", "deploy/first")
	held := s.Wait(s.Kubectl("set", "image", "deploy/first", "app="+s.Image(2), "-o", "json")).Ends(v1.StateHeld)
	leader, _ := m.roles(s)
	leader.Kill()
	s.Kubectl("rollout", "resume", "deploy/first")
	resumed := s.Start("", s.Env.CLI, "wait", held.Name, "-o", "json")
	require.Contains(s, s.Must(s.Rollstamp("history", "deploy/first")), first.Name)
	s.Status(v1.StateSucceeded, first.Name)
	resumed.Ends(v1.StateSucceeded)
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

func testPartition(s *harness.Space, m member, database *pgtest.Server) {
	link, err := database.NewLink(s.Context(), "127.0.0.1")
	require.NoError(s, err)
	other, apart := m.roles(s)
	apart.Kill()
	require.NoError(s, apart.Start("--postgres-url-file="+s.WriteFiles(map[string]string{"uri": link.URL("eu")})+"/uri"))
	// With the other one gone, this one leads, and has the webhook's connection.
	require.NoError(s, other.Stop())
	s.Roll(app{Name: "first", Image: s.Image(1)})
	waiter := s.Wait(s.Apply(app{Image: s.Image(2), ConfigMap: "gate"})).Says("problem: ")
	require.NoError(s, cmp.Or(other.Start(), m.Await(s.Context())))

	link.Close()
	s.Kubectl("create", "configmap", "gate")
	waiter.Ends(v1.StateSucceeded)
	apart.Kill()
	require.NoError(s, apart.Start())
	leader, _ := m.roles(s)
	require.Equal(s, other, leader)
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
