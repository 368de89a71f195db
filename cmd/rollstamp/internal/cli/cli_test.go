package cli

import (
	"bytes"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/query"
)

const anID = "01arz3ndektsv4rrffq69g5fav"

func TestACommandLineThatCannotBeAnswered(t *testing.T) {
	empty := filepath.Join(t.TempDir(), "kubeconfig")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	t.Setenv("KUBECONFIG", empty)
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	t.Setenv("GITHUB_ACTIONS", "")
	gone := httptest.NewServer(nil)
	gone.Close()
	const password = "Never-shown"
	database := "postgres://eu:" + password + "@" + gone.Listener.Addr().String() + "/db"

	for line, cause := range map[string]string{
		"wiat deploy/web":                           `no command "wiat"`,
		"wait":                                      "name a rollout ID",
		"wait web":                                  "neither a rollout ID",
		"wait " + anID[1:]:                          "neither a rollout ID",
		"wait pod/web":                              "not a kind that Rollstamp records",
		"wait deploy/":                              "not a valid name",
		"wait deploy/web --timeout 5":               "missing unit",
		"wait deploy/web --timeout=-1s":             "cannot be negative",
		"wait deploy/web --for ready":               "--for takes",
		"wait deploy/web --ok failed":               "--ok takes",
		"wait deploy/web --image=":                  "--image is empty",
		"wait deploy/web --generation 0":            "a number from 1",
		"wait deploy/web --image a --generation 1":  "pass one of them",
		"status " + anID + " --image a":             "go with a workload",
		"status deploy/web -o xml":                  "-o takes",
		"status -f nowhere.json":                    "cannot read nowhere.json: no such file",
		"status -f .":                               "is a directory",
		"history " + anID:                           "rollstamp describe",
		"history --state done":                      `no state "done"`,
		"changes --type moved":                      `no type "moved"`,
		"diff":                                      "one rollout ID or two",
		"diff deploy/web -U -1":                     "cannot be negative",
		"run":                                       "name the command",
		"run -- kubectl apply --kubeconfig=other":   "its own --kubeconfig",
		"run -- kubectl -s https://other apply":     "its own -s",
		"run -- helm3 upgrade --kube-apiserver x":   "its own --kube-apiserver",
		"run -- env KUBECONFIG=other kubectl apply": "its own KUBECONFIG",
		"run --fail-fast 2m -- true":                "--fail-fast=2m",
		"run --expect web -- true":                  "--expect takes a workload",
		"run --claim commit -- true":                "KEY=VALUE",
		"run --claim a,b=c -- true":                 "the claim key",
		"run --claim a= -- true":                    "needs a value",
		"run --junit /dev/null/report.xml -- true":  "cannot write the JUnit report",
		"wait deploy/web --claim a=b":               "--claim goes with -f",
		"undo deploy/web":                           "undo takes one rollout ID",
		"describe":                                  "takes one rollout ID",
		"status deploy/web":                         "no cluster is configured",
		"status deploy/web --context nope":          `"nope" does not exist`,
		"wait deploy/web --server " + gone.URL:      "no answer from the cluster at " + gone.URL,

		"history --db " + database:                                     "no answer from PostgreSQL at",
		"verify " + database:                                           "no answer from PostgreSQL at",
		"history -db=" + database:                                      "unknown shorthand flag",
		"history " + database:                                          "goes with --db",
		"history --db eu:" + password + "@db/x":                        "not of the form",
		"history --db password='" + password:                           "not of the form",
		"history --db history.db --cluster eu":                         "a backup is of one cluster",
		"history --cluster , --db " + database:                         "--cluster is empty",
		"history --cluster eu, --db " + database:                       "a name in it",
		"history --cluster= --db " + database:                          "--cluster is empty",
		"migrate --from history.db --to " + database:                   "migrate takes",
		"migrate --from " + database + " --to history.db --cluster eu": "for the other way",
	} {
		var stdout, stderr bytes.Buffer
		code := Run(t.Context(), strings.Fields("rollstamp "+line), genericiooptions.IOStreams{In: strings.NewReader(""), Out: &stdout, ErrOut: &stderr})
		require.Equal(t, 1, code, line)
		require.Empty(t, stdout.String(), line)
		require.Contains(t, stderr.String(), cause, line)
		require.NotContains(t, stderr.String(), password, line)
		require.Equal(t, 1, strings.Count(stderr.String(), "\n"), line)
	}
}

func TestTheFirstCodeThatAppliesWins(t *testing.T) {
	states := []v1.State{v1.StateFailed, v1.StateDeleted, "OfALaterVersion", v1.StateProgressing, v1.StateHeld, v1.StateSuperseded, v1.StateSucceeded}
	for i, want := range []exit{10, 12, 15, 14, 13, 11} {
		var all query.Results
		for _, state := range states[i:] {
			all = append(all, query.ResultOf(&v1.RolloutRecord{Status: v1.RolloutRecordStatus{State: state}}))
		}
		r := reporter{app: testApp()}
		require.Equal(t, want, r.finish(t.Context(), outcome{results: all}))
	}
}
