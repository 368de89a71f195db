//go:build integration

package integration

import (
	"encoding/csv"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

func TestHistoryAndExportTakeTheSameFilters(t *testing.T) {
	s := parallel(t)
	s.Grant("edit", "=alice", "bob")
	first := s.Wait(s.Apply(app{Image: s.Image(1)}, "--as==alice"), "--as==alice", "--claim=ticket=a,b").Ends(v1.StateSucceeded)
	s.Kubectl("label", "deploy/web", "team=shop")
	s.Kubectl("annotate", "deploy/web", `kubernetes.io/change-cause=@SUM(A1);-1 "x"`)
	second := s.FailOn("problem: ", app{}, s.Apply(app{Image: harness.Broken}, "--as=bob"))
	third := s.Roll(app{Kind: "StatefulSet", Name: "db", Image: s.Image(12)})
	s.Kubectl("delete", "namespace", s.Namespace)

	ids := strings.NewReplacer("1", first.Name, "2", second.Name, "3", third.Name)
	moment := second.Spec.StartedAt.In(time.FixedZone("", -5*3600)).Format(time.RFC3339Nano)
	for flags, want := range map[string]string{
		"": "3 2 1", "sts/db": "3", "--actor==alice": "1", "--image=localhost/app": "3 1", "--image=" + s.Image(1): "1",
		"--image=" + s.Status(v1.StateSucceeded, first.Name).Status.Ran[0].Digest[:19]: "1",
		"--state=failed": "2", "--state=failed,succeeded": "3 2 1", "--cause=create": "3 1", "--claim=ticket=a,b": "1", "--label=team=shop": "2", "-l!team": "3 1",
		"--since=" + moment: "3 2", "--until=" + moment: "2 1", "--since=7d --limit=2": "3 2", "--until=2020-01-01": "",
	} {
		listed := s.Must(s.Rollstamp(append([]string{"history", "-o", "jsonpath={.items[*].metadata.name}"}, strings.Fields(flags)...)...))
		require.Equal(t, ids.Replace(want), listed, flags)
		rows, err := csv.NewReader(strings.NewReader(s.Must(s.Rollstamp(append([]string{"export"}, strings.Fields(flags)...)...)))).ReadAll()
		require.NoError(t, err)
		var exported []string
		for _, row := range rows[1:] {
			exported = append(exported, row[0])
		}
		require.Equal(t, ids.Replace(want), strings.Join(exported, " "), flags)
	}
	exported := s.Must(s.Rollstamp("export"))
	require.Contains(t, exported, `,'=alice,`)
	require.Contains(t, exported, `,"'@SUM(A1);'-1 ""x""",`)
	require.Equal(t, 3, strings.Count(s.Must(s.Rollstamp("export", "-o", "jsonl")), "\n"))
	require.Contains(t, s.Rollstamp("history", "--since=03/04/2026").Stderr, "ambiguous")
	require.Contains(t, s.Rollstamp("history", "--actor=").Stderr, "--actor is empty")
	require.Regexp(t, ` STARTED\n.* 20\d\d-\d\d-\d\dT\d\d:\d\d:\d\d\+05:30\n`, s.Must(s.With("TZ=Asia/Kolkata").Rollstamp("history")))
}

func TestAWatchPrintsEachStateOnce(t *testing.T) {
	s := parallel(t)
	first := s.Roll(app{Image: s.Image(1)})
	watcher := s.Start("", env.CLI, "history", "--watch")
	s.Eventually("the list", func() bool { return strings.Contains(watcher.Stdout(), first.Name) })
	id := s.ID(s.Apply(app{Image: s.Image(2), ConfigMap: "gate"}))
	s.Eventually("the start", func() bool { return strings.Contains(watcher.Stdout(), id) })
	s.Kubectl("create", "configmap", "gate")
	s.Eventually("the end", func() bool { return strings.Count(watcher.Stdout(), "Succeeded") == 2 })
	watcher.Signal(os.Interrupt)
	require.Regexp(t, `^ID .*\n`+first.Name+` .*Succeeded.*\n`+id+` .*Progressing.*\n`+id+` .*Succeeded.*\n$`, s.Must(watcher.Result()))
}

func TestDescribeSaysWhoChangedWhat(t *testing.T) {
	s := parallel(t)
	s.Must(s.Run("", env.Helm, "install", "shop", s.Chart(app{Image: s.Image(1)}.JSON())))
	first := wait(s, "deploy/web").Ends(v1.StateSucceeded)
	s.Kubectl("annotate", "deploy/web", "kubernetes.io/change-cause=the first release")
	s.Kubectl("label", "deploy/web", "kustomize.toolkit.fluxcd.io/name=apps", "kustomize.toolkit.fluxcd.io/namespace=flux-system")
	const flux = "system:serviceaccount:flux-system:kustomize-controller"
	s.Grant("edit", flux)
	second := s.Wait(s.Kubectl("set", "env", "deploy/web", "TOKEN=hunter2", "--as", flux, "-o", "json")).Ends(v1.StateSucceeded)

	require.Regexp(t, `(?s)Managed by: +Helm release `+s.Namespace+`/shop\n.*Change cause: +the first release \(set at .*Next: +`+second.Name, s.Must(s.Rollstamp("describe", first.Name)))
	require.Regexp(t, `(?s)Managed by: +Flux Kustomization flux-system/apps\n.*Changed: +spec.containers\[app\].env\[TOKEN\]\n.*Actor: +`+flux+
		`\n.*GitOps controller.*Previous: +`+first.Name, s.Must(s.Rollstamp("describe", second.Name)))
	require.NotContains(t, s.Must(s.Rollstamp("export", "--journal")), "hunter2")
}

func TestATagThatCameToMeanAnotherDigest(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	s.Kubectl("patch", "deploy/web", "-p", `{"spec": {"template": {"metadata": {"annotations": {"`+kubelet.Build+`": "2"}}}}}`)
	s.Eventually("the new digest", func() bool { return strings.Contains(s.Must(s.Rollstamp("at", "now")), "the tag was sha256:") })
}

func TestATenantVerifiesItsOwnJournalAndNoOther(t *testing.T) {
	s, other := parallel(t), env.NewSpace(t)
	other.Roll(app{Image: s.Image(1)})
	past := s.Roll(app{Image: s.Image(1)})
	s.Kubectl("delete", "namespace", s.Namespace)
	s.Kubectl("create", "namespace", s.Namespace)
	_, kubeconfig := s.ServiceAccount("view")
	tenant := s.With(kubeconfig)
	require.Contains(t, tenant.Rollstamp("export", "--journal").Stderr, "it has no journal")
	present := s.Roll(app{Image: s.Image(2)})

	folder := t.TempDir()
	require.Regexp(t, `Whole: the journal of namespace `+s.Namespace+`.*\nIts records and indexes agree with it.\nTrusted the key `+store.KeyPrefix,
		s.Must(tenant.Rollstamp("verify", "--save-checkpoint", filepath.Join(folder, "checkpoint"))))
	exported := s.Must(tenant.Rollstamp("export", "--journal"))
	require.Contains(t, exported, present.Name)
	require.NotRegexp(t, other.Namespace+"|"+past.Name, exported)
	s.Must(tenant.Run(exported, env.CLI, "verify", "-", "--checkpoint", filepath.Join(folder, "checkpoint")))
	edited := tenant.Run(strings.Replace(exported, `"admin"`, `"alice"`, 1), env.CLI, "verify", "-")
	require.Equal(t, 10, edited.Code)
	require.Contains(t, edited.Stdout, "Not whole: line 1 (position ")
	require.Contains(t, edited.Stdout, present.Name)

	for _, args := range [][]string{{"export", "--journal", "-A"}, {"verify", "-A"}, {"verify", "-n", other.Namespace}, {"backup", filepath.Join(folder, "backup")}} {
		refused := tenant.Rollstamp(args...)
		require.Equal(t, 1, refused.Code, args)
		require.Empty(t, refused.Stdout, args)
		require.Regexp(t, "no permission|for cluster-wide auditors", refused.Stderr)
	}
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Len(t, left, 1)
}

// This reads the whole history several times, which would starve other tests.
func TestABackupAnswersAsTheClusterDoes(t *testing.T) {
	s := env.NewSpace(t)
	auditor := "--as=auditor-" + s.Namespace
	s.Kubectl("create", "clusterrolebinding", "auditor-"+s.Namespace, "--clusterrole=rollstamp-auditor", "--user=auditor-"+s.Namespace)
	s.Roll(app{Image: s.Image(1)})
	failed := s.FailOn("problem: ", app{}, s.Apply(app{Image: harness.Broken}))
	s.Eventually("the last annotation", func() bool { return len(harness.Events(s.Status(v1.StateFailed, "deploy/web"), v1.EventObserved)) == 2 })
	backup, moment := filepath.Join(t.TempDir(), "history.db"), time.Now().Format(time.RFC3339Nano)
	s.Must(s.Rollstamp("backup", backup, auditor))
	s.Must(s.Rollstamp("verify", "-A", auditor))
	before := read(t, backup)

	offline := s.With("KUBECONFIG=/nowhere")
	for _, args := range [][]string{
		{"history"}, {"at", moment}, {"describe", failed.Name}, {"status", "deploy/web", "-o", "json"}, {"export"}, {"export", "--journal"}, {"verify"},
	} {
		live, copied := s.Rollstamp(args...), offline.Rollstamp(append(args, "--db", backup)...)
		require.Equal(t, live.Code, copied.Code, copied.Stderr)
		if args[0] == "describe" {
			// Only the cluster has the templates.
			var fromCluster, fromBackup string
			live.Stdout, fromCluster, _ = strings.Cut(live.Stdout, "\nDiff:\n")
			copied.Stdout, fromBackup, _ = strings.Cut(copied.Stdout, "\nDiff:\n")
			require.Contains(t, fromCluster, harness.Broken)
			require.Contains(t, fromBackup, "stores no template")
		}
		if args[0] != "verify" {
			require.Equal(t, live.Stdout, copied.Stdout)
		}
	}
	require.Equal(t, before, read(t, backup))
}

func TestAPrunedRolloutIsNeverAnsweredForByAnother(t *testing.T) {
	s := env.NewSpace(t)
	serving := s.Roll(app{Kind: "StatefulSet", Image: s.Image(1)})
	reply := s.Kubectl("patch", "sts/web", "-p", `{"spec": {"replicas": 2}}`, "-o", "json")
	pruned := s.Wait(reply).Ends(v1.StateSucceeded)
	current := s.Wait(s.Kubectl("patch", "sts/web", "-p", `{"spec": {"replicas": 3}}`, "-o", "json")).Ends(v1.StateSucceeded)
	keepHistory(t, s)
	installation.Recorder.Kill()
	require.NoError(t, installation.Recorder.Start("--retention-age=10s"))
	s.Eventually("the pruning", func() bool {
		return s.Rollstamp("status", pruned.Name).Code == 1 && installation.Await(t.Context()) == nil
	})

	for _, asked := range []harness.Result{s.Rollstamp("status", pruned.Name), s.Rollstamp("status", "sts/web", "--generation=2"), s.Wait(reply).Result()} {
		require.Equal(t, 1, asked.Code)
		require.Contains(t, asked.Stderr, "is older than the history")
	}
	s.StillTells(serving)
	s.StillTells(current)
	require.Contains(t, s.Must(s.Rollstamp("at", "now")), serving.Name)
	require.Contains(t, s.Must(s.Rollstamp("verify", "-A")), "of them pruned")
}
