//go:build e2e && full

package e2e

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/test/internal/chromium"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// withPostgres follows docs/postgres.md there and back.
func (r release) withPostgres() {
	database, err := pgtest.Start(r.Context(), "fsync=off")
	require.NoError(r, err)
	defer database.Stop()
	link, err := database.NewLink(r.Context(), r.nodeAddress())
	require.NoError(r, cmp.Or(err, database.AddCluster(r.Context(), "eu")))
	defer link.Close()
	r.Kubectl("create", "secret", "generic", "postgres", "--from-literal=uri="+link.URL("eu"))
	folder := r.TempDir()
	checkpoint, backup := filepath.Join(folder, "checkpoint"), filepath.Join(folder, "backup.db")
	r.Must(r.Rollstamp("verify", "-A", "--save-checkpoint", checkpoint))

	before := r.tenant.Roll(harness.App{Name: "moved", Image: r.Image(10)})
	waiter := r.tenant.Wait(r.tenant.Apply(harness.App{Name: "gated", Image: r.Image(11), ConfigMap: "moved"})).Says("problem: ")
	values := []string{"recorder.postgres.secret=postgres", "recorder.postgres.cluster=eu"}
	r.underWrites(func() {
		r.apply(append(values, "recorder.postgres.migrate=true")...)
		r.apply(values...)
	})
	r.Start("", r.Env.CLI, "wait", "sts/rollstamp-recorder-pg", "-o", "json").Ends(v1.StateSucceeded)
	leader, _, _ := strings.Cut(r.Kubectl("get", "lease/rollstamp-leader", "-o", "jsonpath={.spec.holderIdentity}"), ":")
	r.Kubectl("delete", "pod", "--field-selector=status.podIP="+leader, "--wait=false")
	r.tenant.Kubectl("create", "configmap", "moved")
	waiter.Ends(v1.StateSucceeded)
	r.tenant.StillTells(before)
	after := r.tenant.Roll(harness.App{Name: "moved", Image: r.Image(12)})
	require.Equal(r, before.Name, after.Spec.Previous)
	require.Contains(r, r.helmTest(), "in PostgreSQL")
	require.Contains(r, r.Must(r.Rollstamp("verify", "--db", database.URL(pgtest.Auditor), "-A", "--checkpoint", checkpoint)), "It goes on from your checkpoint")

	b := chromium.Browse(r.tenant, "--db", database.URL(pgtest.Auditor))
	b.Click("#timeline")
	b.Sees(".lane small", "eu / "+r.tenant.Namespace)
	b.Inspect("database")
	b.Sees("#link", "^Live")
	r.tenant.Roll(harness.App{Name: "later", Image: r.Image(12)})
	b.Sees(".lane b", "later")
	b.Open("#/rollouts/" + after.Name)
	b.Sees("h1", "Succeeded.*deployment/moved.*eu / ")

	r.Must(r.Rollstamp("backup", backup))
	r.apply()
	r.Kubectl("wait", "pod", "rollstamp-recorder-pg-0", "rollstamp-recorder-pg-1", "--for=delete", "--timeout=2m")
	whole, err := os.ReadFile(backup)
	require.NoError(r, err)
	r.Must(r.stage(whole))
	r.Kubectl("delete", "pod", "rollstamp-recorder-0")
	r.Eventually("the restored history", func() bool { return r.tenant.Rollstamp("status", after.Name).Code == 0 })
}
