//go:build integration && full

// Package browser tests the page and the HTML report in Chromium, on a history of several days: from a backup, from PostgreSQL and from a cluster.
package browser

import (
	"net/url"
	"os"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/test/internal/chromium"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

// source is one way to read the history.
type source struct {
	*history
	name  string
	env   *harness.Env
	flags []string
}

// page is a browser on a source.
type page struct {
	*chromium.Browser
	source
}

// anySource are the tests of the past, which every source has.
var anySource = map[string]func(page){
	"the worst state is visible at every zoom": testWorstStaysVisible,
	"what ran is the answer of at":             testRunningAt,
	"an actor is taken as it is shown":         testActors,
	"a rollout's page tells its own story":     testRolloutPage,
	"Back returns to the same place":           testBack,
	"names and gaps can be read":               testNamesAndGaps,
	"the search takes what people paste":       testSearch,
	"old addresses still work":                 testOldAddresses,
	"the feed lists what was done":             testFeed,
	"the report fits a phone":                  testReport,
}

func (s source) run(t *testing.T, tables ...map[string]func(page)) {
	for _, tests := range tables {
		for name, test := range tests {
			t.Run(name, func(t *testing.T) { test(s.browse(t)) })
		}
	}
}

func (s source) browse(t *testing.T) page {
	return page{chromium.Browse(&harness.Space{TB: t, Env: s.env}, s.flags...), s}
}

// cli runs a command on the page's source.
func (p page) cli(args ...string) harness.Result {
	return p.Command("", p.Env.CLI, append(args, p.flags...)...).Result()
}

// noCluster has the CLI, and no kubeconfig.
func noCluster(t *testing.T) *harness.Env {
	set, err := programs.Find(t.Context(), os.Stderr)
	require.NoError(t, err)
	bin, err := set.Build(t.Context())
	require.NoError(t, err)
	return testbed.NewEnv(set, bin, "/nowhere", t.TempDir())
}

func TestBackup(t *testing.T) {
	h := writeHistory(t, true)
	source{h, "backup", noCluster(t), []string{"--db", h.path}}.run(t, anySource, map[string]func(page){
		"it opens on what needs attention": testAttention,
		"nothing runs on past its end":     testBackupEnds,
	})
}

func TestPostgres(t *testing.T) {
	database, err := pgtest.Start(t.Context(), "fsync=off")
	require.NoError(t, err)
	t.Cleanup(database.Stop)
	require.NoError(t, database.AddCluster(t.Context(), "eu"))
	h, s := writeHistory(t, true), &harness.Space{TB: t, Env: noCluster(t)}
	s.Must(s.Rollstamp("migrate", "--from", h.path, "--to", database.URL("eu"), "--cluster", "eu"))
	source{h, "postgres", s.Env, []string{"--db", database.URL(pgtest.Auditor)}}.run(t, anySource, map[string]func(page){
		"it opens on what needs attention": testAttention,
	})
	t.Run("it is live only while a recorder writes", func(t *testing.T) {
		testDatabaseIsLive(source{h, "postgres", s.Env, []string{"--db", database.URL(pgtest.Auditor)}}.browse(t), database)
	})
}

func TestCluster(t *testing.T) {
	klog.SetLogger(logr.Discard())
	// The cluster does not have the workloads of the past.
	h := writeHistory(t, false)
	bed := testbed.Start(t, controlplane.Wiring{DB: h.path})
	s := source{h, "cluster", bed.Env, nil}
	s.run(t, anySource, map[string]func(page){
		"the overview follows a bad night":    testOverviewIsLive,
		"the timeline is live if it says so":  testTimelineIsLive,
		"a rollout's page shows the template": testDiff,
	})
	t.Run("it says when the recorder has gone", func(t *testing.T) { testRecorderGone(s.browse(t), bed) })
}

func spell(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }

// timeline returns the timeline's address with some names and values.
func timeline(pairs ...string) string {
	parameters := url.Values{}
	for i := 0; i < len(pairs); i += 2 {
		parameters.Set(pairs[i], pairs[i+1])
	}
	return "#/timeline?" + parameters.Encode()
}
