//go:build integration

package release

import (
	"cmp"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

// installed is this checkout's servers, on a control plane of their own.
type installed struct {
	release
	*controlplane.Installation
}

func (r release) install(wiring controlplane.Wiring) installed {
	own := testbed.Start(r.TB, wiring)
	r.Space = own.Env.NewSpace(r.TB)
	return installed{r, own.Installation}
}

func TestServersOnTheReleasesFile(t *testing.T) {
	withEachRelease(t, func(r release) {
		in := r.install(controlplane.Wiring{DB: r.historyFile()})
		in.requireHistoryGoesOn()
		in.requireRoutes()
		in.requireMetrics()
		in.requireStamps()
		require.Equal(r, 20, in.Rollstamp("run", "--", "false").Code)
	})
}

func TestServersOnTheReleasesPostgreSQLSchema(t *testing.T) {
	withEachRelease(t, func(r release) {
		database, err := pgtest.Start(r.Context(), "fsync=off")
		require.NoError(r, err)
		r.Cleanup(database.Stop)
		query := func(statement string) string {
			rows, err := database.Query(r.Context(), pgtest.Admin, statement)
			require.NoError(r, err)
			return rows + "\n"
		}
		requireSchema := func() {
			r.requireKept("postgres-columns.txt", query(`SELECT table_name, ordinal_position, column_name, udt_name, is_nullable
				FROM information_schema.columns WHERE table_schema = 'rollstamp_eu' ORDER BY 1, 2`), lines)
			r.requireKept("postgres-view.jsonl", query(`SET TimeZone = 'UTC'; SELECT row_to_json(r) FROM rollstamp_eu.rollouts r ORDER BY started_at, id`), values)
		}

		// A schema that this version makes, and then the one that the release made.
		r.Must(r.Rollstamp("migrate", "--from", r.historyFile(), "--to", database.URL(pgtest.Admin), "--cluster=eu"))
		requireSchema()
		dump, err := database.Dump(r.Context(), "eu")
		require.NoError(r, cmp.Or(err, database.Exec(r.Context(), "DROP SCHEMA rollstamp_eu CASCADE;"+r.released("postgres.sql", dump))))
		r.install(controlplane.Wiring{Postgres: database.URL(pgtest.Admin), Cluster: "eu"}).requireHistoryGoesOn()
		r.Must(r.Rollstamp(append([]string{"verify", "--db", database.URL(pgtest.Auditor), "-A"}, r.verifyFlags()...)...))
	})
}

// requireHistoryGoesOn leaves out open rollouts. Their workloads are not in this cluster, so they end as Unknown.
func (in installed) requireHistoryGoesOn() {
	served := map[string]v1.RolloutRecord{}
	for _, record := range in.Records(in.Must(in.Rollstamp("history", "-A", "-o", "json"))) {
		served[record.Name] = record
	}
	for _, was := range in.records() {
		now := served[was.Name]
		require.Equal(in, was.Spec, now.Spec)
		require.Subset(in, now.Status.Timeline, was.Status.Timeline)
		if was.Status.State.Final() {
			require.Equal(in, was.Status.State, now.Status.State)
			require.Equal(in, was.Status.FinishedAt, now.Status.FinishedAt)
		}
	}
	require.NotNil(in, in.Roll(harness.App{Image: in.Image(1)}).Spec.Actor)
	in.Must(in.Rollstamp(append([]string{"verify", "-A"}, in.verifyFlags()...)...))
}

// requireRoutes calls each one, since a route can work without being in discovery.
func (in installed) requireRoutes() {
	const api = "/apis/rollstamp.dev/v1/"
	names := strings.NewReplacer("NAMESPACE", in.Namespace, "ID", in.Status(v1.StateSucceeded, "deploy/web").Name)
	const records = "namespaces/NAMESPACE/rolloutrecords"
	var facts []string
	answers := func(route, reply string) {
		for _, fact := range values(in, reply) {
			if kind, found := strings.CutPrefix(fact, "[0].kind = "); found {
				facts = append(facts, route+" gives "+kind)
			}
		}
	}
	for _, route := range []string{
		"rolloutrecords", records, records + "/ID", "rolloutlocations/ID", "rollstampstatuses/cluster",
		"namespaces/NAMESPACE/rolloutjournals/first", "namespaces/NAMESPACE/rolloutjournals/first/check",
		"clusterrolloutjournals/first", "clusterrolloutjournals/first/check", "clusterrolloutjournals/first/backup",
	} {
		answers("GET "+route, in.Kubectl("get", "--raw", api+names.Replace(route)))
	}
	for field := range strings.FieldsSeq(`metadata.name spec.workload.kind spec.workload.name spec.workload.uid spec.workload.namespaceUID
		spec.actor.username spec.cause spec.previous status.state status.claims.commit image since until runningAt timeline`) {
		answers("GET "+records+" by "+field, in.Kubectl("get", "--raw", api+names.Replace(records)+"?fieldSelector="+field+"=2026-03-01T14:05:00Z"))
	}
	const claims = `{"apiVersion": "rollstamp.dev/v1", "kind": "RolloutClaims", "claims": {"commit": "4e1a"}}`
	answers("POST "+records+"/ID/claims", in.Must(in.Run(claims, in.Env.Kubectl, "create", "--raw", api+names.Replace(records+"/ID/claims"), "-f", "-")))
	in.requireListed("routes.txt", facts)

	watcher := in.Start("", in.Env.Kubectl, "get", "--raw", api+names.Replace(records)+"?watch=true")
	in.Eventually("a watch to send the record", func() bool { return strings.Contains(watcher.Stdout(), `"type":"ADDED"`) })
}

func (in installed) requireMetrics() {
	in.Eventually("an Event to be counted", func() bool { return in.Metric(in.Recorder.Metrics, "rollstamp_notifications_total") > 0 })
	var facts []string
	for server, address := range map[string]string{"webhook": in.Webhook.Metrics, "recorder": in.Recorder.Metrics} {
		for name, family := range in.Metrics(address) {
			if !strings.HasPrefix(name, "rollstamp_") {
				continue
			}
			facts = append(facts, fmt.Sprint(server, ": ", name, " is a ", family.GetType()))
			for _, label := range family.GetMetric()[0].GetLabel() {
				facts = append(facts, fmt.Sprint(server, ": ", name, " has the label ", label.GetName()))
			}
		}
	}
	in.requireListed("metrics.txt", facts)
}
