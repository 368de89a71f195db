//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// changesIn returns the feed as lines of type, workload and actor.
func changesIn(s *harness.Space, args ...string) (lines []string) {
	s.Helper()
	var list struct {
		Items []struct {
			Type     string
			Workload v1.WorkloadReference
			Actor    v1.Actor
		}
	}
	require.NoError(s, json.Unmarshal([]byte(s.Must(s.Rollstamp(append([]string{"changes", "-o", "json"}, args...)...))), &list))
	for _, c := range list.Items {
		lines = append(lines, fmt.Sprint(c.Type, " ", c.Workload.Name, " ", c.Actor.Username))
	}
	return lines
}

func TestTheFeedHasWhatHistoryLeavesOut(t *testing.T) {
	s := parallel(t)
	deployer, kubeconfig := s.ServiceAccount("edit")
	s.Grant("edit", "bob")
	ci := s.With(kubeconfig)
	ci.Roll(app{Image: s.Image(1)})
	watch := ci.Start("", s.Env.CLI, "changes", "--watch")
	s.Eventually("the watch to begin", func() bool { return strings.Contains(watch.Stdout(), "created with") })

	s.FailOn("problem: ", app{}, ci.Apply(app{Name: "web", Image: harness.Broken}))
	ci.Roll(app{Image: s.Image(2)})
	ci.Roll(app{Name: "api", Image: s.Image(1)})
	ci.Apply(app{Kind: "CronJob", Name: "nightly", Image: s.Image(1)})
	s.Kubectl("rollout", "pause", "deploy/web", "--as=bob")
	s.Kubectl("rollout", "resume", "deploy/web", "--as=bob")
	s.Kubectl("patch", "deploy/web", "-p", `{"spec": {"minReadySeconds": 1}}`, "--as=bob")
	s.Eventually("the edit", func() bool { return changesIn(s, "--type=edited") != nil })
	s.Kubectl("patch", "cronjob/nightly", "-p", `{"spec": {"suspend": true}}`, "--as=bob")
	s.Eventually("the suspension", func() bool { return changesIn(s, "cronjob/nightly", "--type=paused") != nil })
	s.Kubectl("scale", "deploy/web", "--replicas=0", "--as=bob")
	s.Kubectl("delete", "deploy/api", "--as=bob")

	bobs := []string{"Paused web bob", "Resumed web bob", "Edited web bob", "Paused nightly bob", "Scaled web bob", "Deleted api bob"}
	s.Eventually("the deletion", func() bool { return changesIn(s, "--type=deleted") != nil })
	require.Equal(t, bobs, changesIn(ci, "--actor=bob", "--since=10m"))
	require.Equal(t, bobs[4:], changesIn(ci, "--limit=2"))
	require.Equal(t, []string{"Scaled web bob"}, changesIn(ci, "--cause=scale"))
	short := strings.TrimPrefix(deployer, "system:serviceaccount:")
	require.Equal(t, []string{"Rollout web " + deployer, "Rollout web " + deployer, "Failed web " + deployer, "Rollout web " + deployer}, changesIn(ci, "deploy/web", "--actor", short))
	require.Len(t, s.Records(s.Must(ci.Rollstamp("history", "--actor", short, "-o", "json"))), 5)
	refused(t, ci.Rollstamp("changes", "-A"), "no permission")

	s.Eventually("the watch to catch up", func() bool { return strings.Contains(watch.Stdout(), "Deleted") })
	require.Regexp(t, `(?s)Rollout.*Failed.*Paused.*Resumed.*Scaled +deployment/web +bob .*from 1 to 0\n.*Deleted +deployment/api +bob`, watch.Stdout())
	require.Equal(t, 1, strings.Count(watch.Stdout(), "Scaled"), watch.Stdout())
}

func TestDiffShowsTheValuesForAsLongAsTheRevisionsAreKept(t *testing.T) {
	s := parallel(t)
	_, kubeconfig := s.ServiceAccount("view")
	viewer := s.With(kubeconfig)
	diff := func(args ...string) string { return s.Must(viewer.Rollstamp(append([]string{"diff"}, args...)...)) }
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		w := app{Kind: kind, Name: strings.ToLower(kind), Image: s.Image(1)}
		first := s.Roll(w)
		second := s.Wait(s.Kubectl("set", "env", w.Ref(), "COLOUR=blue\x1b[2J", "-o", "json")).Ends(v1.StateSucceeded)
		third := s.Wait(s.Kubectl("set", "image", w.Ref(), "app="+s.Image(2), "-o", "json")).Ends(v1.StateSucceeded)

		require.Contains(t, diff(first.Name), "\n+spec:\n")
		require.Regexp(t, `\n\+ +- name: COLOUR\n\+ +value: "blue\\e\[2J"\n`, diff(second.Name))
		require.Regexp(t, `@@ spec.containers\[app\]\n(?s:.*)\n-    image: `+s.Image(1)+`\n\+    image: `+s.Image(2)+"\n", diff(w.Ref()))
		require.Regexp(t, `(?s)\n- +- name: COLOUR.*\n\+  - image: `+s.Image(1), diff(third.Name, first.Name))
		require.Contains(t, diff(third.Name, w.Ref()), "The templates are the same")
		require.Contains(t, s.Must(viewer.Rollstamp("describe", third.Name)), "\n  +    image: "+s.Image(2))
		require.NotContains(t, diff(second.Name), "\x1b")
	}

	records := s.History(app{Name: "deployment"})
	s.Kubectl("create", "role", "reader", "--verb=get,list", "--resource=rolloutrecords.rollstamp.dev")
	s.Kubectl("create", "rolebinding", "reader", "--role=reader", "--user=ann")
	s.Eventually("the right to take effect", func() bool { return s.Rollstamp("history", "--as=ann").Code == 0 })
	require.Regexp(t, `(?s)no permission to read deployment/deployment.*changed: spec.containers\[app\].env\[COLOUR\]`, s.Must(s.Rollstamp("diff", records[1].Name, "--as=ann")))

	s.Kubectl("patch", "deploy/deployment", "-p", `{"spec": {"revisionHistoryLimit": 0}}`)
	s.Eventually("the revisions to be pruned", func() bool { return strings.Count(s.Kubectl("get", "rs", "-o", "name"), "\n") == 1 })
	require.Regexp(t, `pruned by revisionHistoryLimit.*\nchanged: .*COLOUR.*\nchanged: .*image\n-image: `+s.Image(1)+`\n\+image: `+s.Image(2), diff(records[0].Name, records[2].Name))
	s.Kubectl("delete", "deploy/deployment")
	require.Contains(t, diff(records[2].Name), "has been deleted")
}
