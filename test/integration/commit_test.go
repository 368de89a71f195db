//go:build integration

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// These tests play Argo CD's controller, on a real API server and with real Git. The real controller runs in the tests with the
// build tag full, and the recorder's own tests replay what it and Flux's did.

func TestAVerdictByCommit(t *testing.T) {
	s := parallel(t)
	a, first := newRepository(s).newFollowedApp("web", automated)
	_, viewer := s.ServiceAccount("view")
	tenant := &repository{Space: s.With(viewer), checkout: a.checkout}

	broken := a.push()
	waiter := tenant.wait(broken[:7]).Says("has yet to fetch it, and is at commit " + first[:7])
	// The rollout decides while the operation still waits for it.
	a.begin(broken)
	a.write(app{Image: malformed}, argoAccount)
	records, said := waiter.Exits(10)
	require.Equal(t, broken, records[0].Status.Source.Commit)
	require.Equal(t, "argocd/"+a.name, records[0].Status.Source.Application)
	require.Contains(t, said, "https://git.example.com/shop/deploy/commit/"+broken)
	a.end("Succeeded", "")

	retry := a.push()
	a.compare(retry, "Synced")
	_, said = tenant.wait(retry).Exits(10)
	require.Contains(t, said, "it changed nothing here")

	skipped, fix := a.push(), a.push()
	a.sync(fix, app{Image: s.Image(2)})
	_, said = tenant.wait(skipped).Exits(11)
	require.Contains(t, said, "skipped it for commit "+fix[:7])
	fixed := tenant.wait(skipped, "--follow").Ends(v1.StateSucceeded)

	// The answers outlast the Application.
	s.Kubectl("-n", "argocd", "delete", "application/"+a.name)
	for sha, code := range map[string]int{first: 0, broken: 10, retry: 10, skipped: 11, fix: 0} {
		require.Equal(t, code, tenant.Rollstamp("status", "--commit", sha, "--repo", a.checkout).Code, sha)
	}
	for _, args := range [][]string{{"history"}, {"history", "--commit", fix[:4]}, {"at", "now"}, {"describe", fixed.Name}, {"describe", "--commit", fix}, {"export", "-o", "csv"}, {"status", fixed.Name}} {
		require.Contains(t, s.Must(tenant.Rollstamp(args...)), fix[:7], args)
	}
	require.Len(t, s.History(app{}), 3)
	require.NotContains(t, s.Must(s.Rollstamp("export", "--journal")), "hunter2")
	require.Contains(t, s.Rollstamp("wait", "deploy/web", "--image", s.Image(2)).Stderr, "may answer for an earlier commit")
}

func TestOnlyTheControllersWriteForANewCommitIsCredited(t *testing.T) {
	s := parallel(t)
	a, first := newRepository(s).newFollowedApp("web", automated)
	s.Grant("edit", "mallory")
	a.write(app{Image: s.Image(9)}, "mallory")
	a.sync(first, app{Image: s.Image(1)})

	// A person writes in the middle of an operation, with Argo CD's annotation and field manager.
	second := a.push()
	a.begin(second)
	a.write(app{Name: "forged", Image: malformed}, "mallory")
	a.write(app{Image: s.Image(2)}, argoAccount)
	a.end("Succeeded", "")
	require.Equal(t, []string{s.Image(2)}, a.wait(second).Ends(v1.StateSucceeded).Spec.Images)
	var credited []string
	for _, r := range s.Records(s.Must(s.Rollstamp("history", "-o", "json"))) {
		if r.Status.Source != nil {
			credited = append(credited, r.Status.Source.Commit)
		}
	}
	require.Equal(t, []string{second, first}, credited)

	third := a.push()
	a.begin(third)
	a.write(app{Image: s.Image(3)}, "mallory")
	a.end("Succeeded", "")
	_, said := a.wait(third).Exits(15)
	require.Contains(t, said, "mallory wrote its workload during the sync")
}

func TestAnotherTenantsApplicationDecidesNothing(t *testing.T) {
	s := parallel(t)
	a, _ := newRepository(s).newFollowedApp("web", automated)
	other := env.NewSpace(t)
	intruder, sha := a.newApp(other.Namespace, "-web", automated), a.push()
	intruder.begin(sha)
	intruder.end("Failed", "forged")
	a.sync(sha, app{Image: s.Image(2)})
	a.wait(sha).Ends(v1.StateSucceeded)
	require.NotContains(t, s.Must(s.Rollstamp("history", "--cause=sync")), other.Namespace)

	// An application in any namespace counts once the controller has written for it.
	sha = a.push()
	intruder.sync(sha, app{Name: "api", Image: s.Image(1)})
	require.Equal(t, "api", a.wait(sha, "--app", other.Namespace+"/"+intruder.name).Ends(v1.StateSucceeded).Spec.Workload.Name)
}

func TestAToolsMessageTellsNothingOfOtherNamespaces(t *testing.T) {
	s := parallel(t)
	a, _ := newRepository(s).newFollowedApp("web", automated)
	sha := a.push()
	a.begin(sha)
	a.end("Failed", `Deployment.apps "web" is invalid`)
	_, said := a.wait(sha).Exits(10)
	require.Contains(t, said, `Deployment.apps "web" is invalid`)

	sha = a.push()
	a.begin(sha)
	a.patch(`"status": {"operationState": {"syncResult": {"resources": [{"kind": "Secret", "namespace": "bank", "name": "vault", "status": "SyncFailed", "message": "vault is invalid"}]}}}`)
	a.end("Failed", "one or more objects failed to apply, reason: vault is invalid")
	a.wait(sha).Exits(10)
	require.NotRegexp(t, "vault|bank", s.Must(s.Rollstamp("export", "--journal")))
}

func TestAllApplicationsOfTheRepositoryCount(t *testing.T) {
	s := parallel(t)
	r := newRepository(s)
	web, _ := r.newFollowedApp("web", automated)
	api, _ := r.newFollowedApp("api", "")
	foreign := newRepository(s)
	foreignApp, foreignCommit := foreign.newApp("argocd", "-foreign", automated), foreign.push()
	foreignApp.patch(`"spec": {"source": {"repoURL": "https://git.example.com/shop/other.git"}}`)
	foreignApp.sync(foreignCommit, app{Name: "foreign", Image: malformed})

	sha := r.push()
	web.sync(sha, app{Image: s.Image(2)})
	r.wait(sha, "--app", "argocd/"+web.name).Ends(v1.StateSucceeded)
	r.wait(sha, "--timeout=1s").Exits(14)
	api.compare(sha, "OutOfSync")
	_, said := r.wait(sha).Exits(13)
	require.Contains(t, said, "argocd app sync argocd/"+api.name)
	api.sync(sha, app{Name: "api", Image: s.Image(2)})
	records, _ := r.wait(sha, "--wait-held").Exits(0)
	require.Equal(t, map[string]v1.State{"web": v1.StateSucceeded, "api": v1.StateSucceeded}, states(records))
}

func TestEachOfSeveralSourcesHasItsOwnCommits(t *testing.T) {
	s := parallel(t)
	a, values := newRepository(s).newFollowedApp("web", automated)
	charts := newRepository(s)
	a.patch(`"spec": {"source": null, "sources": [{"repoURL": "https://charts.example.com", "chart": "redis"}, {"repoURL": "` + shopURL + `"}, {"repoURL": "git@git.example.com:shop/charts"}]}`)
	sync := func(chart, image string) {
		a.operations++
		a.patch(fmt.Sprintf(`"status": {"operationState": {"phase": "Running", "startedAt": "2026-01-01T00:00:0%dZ", "finishedAt": null, "operation": {"sync": {"revision": null, "revisions": ["1.2.3", %q, %q]}}}}`,
			a.operations, values, chart))
		a.write(app{Image: image}, argoAccount)
		a.end("Succeeded", "")
	}
	chart := charts.push()
	sync(chart, malformed)
	require.Equal(t, chart, charts.wait(chart).Ends(v1.StateFailed).Status.Source.Commit)
	a.wait(values).Ends(v1.StateSucceeded)
}

func TestWhatOnlyGitKnows(t *testing.T) {
	s := parallel(t)
	a, _ := newRepository(s).newFollowedApp("web", automated)
	skipped := a.push()
	shallow := &repository{Space: s, checkout: s.TempDir()}
	s.Must(s.Script(shallow.checkout, "git clone -q --depth 1 file://"+a.origin+" ."))
	a.push()
	later := a.push()
	a.sync(later, app{Image: s.Image(2)})

	const state = "git for-each-ref; git rev-parse HEAD; git status --porcelain"
	before := s.Must(s.Script(shallow.checkout, state))
	shallow.wait(skipped).Exits(11)
	require.Equal(t, before, s.Must(s.Script(shallow.checkout, state)))

	nowhere := &repository{Space: s.With("GIT_CEILING_DIRECTORIES=" + os.TempDir()), checkout: s.TempDir()}
	nowhere.wait(later).Ends(v1.StateSucceeded)
	_, said := nowhere.wait(skipped, "--timeout=1s").Exits(1)
	require.Contains(t, said, "whether it is still to come or was skipped for a later commit cannot be known")
	refused(t, s.Rollstamp("wait", "--commit", "HEAD"), "try: git rev-parse HEAD")
	refused(t, s.Rollstamp("wait", "--commit", later, "--repo", filepath.Join(a.checkout, "missing")), "--repo")
}

func TestAFailureToRenderIsBlamedOnlyOnACommitThatWasTried(t *testing.T) {
	s := parallel(t)
	a, _ := newRepository(s).newFollowedApp("web", automated)
	broken := a.push()
	a.patch(`"status": {"sync": {"revision": "main", "status": "Unknown"}, "conditions": [{"type": "ComparisonError", "message": "failed to generate manifest: bad YAML"}]}`)
	_, said := a.wait(broken).Exits(10)
	require.Contains(t, said, "bad YAML")

	fix := a.push()
	waiter := a.wait(fix).Says("until it has looked at Git again")
	a.patch(`"status": {"sync": {"revision": "` + fix + `", "status": "Synced"}, "conditions": null}`)
	waiter.Ends(v1.StateSucceeded)
	a.wait(broken).Exits(10)
}

func TestAnApplicationOnAHub(t *testing.T) {
	s := parallel(t)
	r := newRepository(s)
	// To this cluster's recorder it is as good as absent: it is in no trusted namespace, and the writes name no other.
	hub := env.NewSpace(t)
	a := r.newApp(hub.Namespace, "", automated)
	a.patch(`"spec": {"destination": {"server": "https://spoke.example.com"}}, "status": {"resources": [{"group": "apps", "kind": "Deployment", "namespace": "` + s.Namespace + `", "name": "web"}]}`)
	sync := func(sha, image string) {
		now := func() string { return time.Now().UTC().Format(time.RFC3339) }
		a.patch(fmt.Sprintf(`"status": {"operationState": {"phase": "Running", "startedAt": %q, "finishedAt": null, "operation": {"sync": {"revision": %q}}}}`, now(), sha))
		s.Apply(app{Image: image, Annotations: map[string]string{"argocd.argoproj.io/tracking-id": "on-the-hub:apps/Deployment:web"}}, "--as", argoAccount)
		a.patch(fmt.Sprintf(`"status": {"operationState": {"phase": "Succeeded", "finishedAt": %q}}`, now()))
	}
	onHub := []string{"--app", hub.Namespace + "/" + a.name, "--app-context", strings.TrimSpace(s.Kubectl("config", "current-context"))}
	sha := r.push()
	waiter := r.wait(sha, onHub...).Says("has yet to fetch it")
	sync(sha, malformed)
	waiter.Ends(v1.StateFailed)
	sha = r.push()
	sync(sha, s.Image(2))
	require.Equal(t, []string{s.Image(2)}, r.wait(sha, onHub...).Ends(v1.StateSucceeded).Spec.Images)

	_, viewer := s.ServiceAccount("view")
	_, said := (&repository{Space: s.With(viewer), checkout: r.checkout}).wait(sha, onHub...).Exits(1)
	require.Contains(t, said, "cannot read Application "+hub.Namespace)
}

func TestACommitThatRunClaimed(t *testing.T) {
	s := parallel(t)
	const sha = "4e1a9c2b7d0f3a6e8b5c1d9f2a4e7b0c3d6f8a1b"
	claimed := s.WrapApply(app{Image: malformed}.JSON(), "--claim", "commit="+sha).Ends(v1.StateFailed)
	s.Roll(app{Image: s.Image(1)})
	require.Equal(t, claimed.Name, s.Start("", env.CLI, "wait", "--commit", sha[:8], "--repo", s.TempDir(), "-o", "json").Ends(v1.StateFailed).Name)
}

func TestSyncsThatTheRecorderMissed(t *testing.T) {
	s := env.NewSpace(t)
	a, _ := newRepository(s).newFollowedApp("web", automated)
	missed, latest := a.push(), a.push()
	during(s, installation.Recorder.Process, func() {
		a.sync(missed, app{Image: s.Image(2)})
		a.sync(latest, app{Image: malformed})
	})
	records, _ := a.wait(latest).Exits(10)
	require.Equal(t, []string{malformed}, records[0].Spec.Images)
	a.wait(missed).Exits(15)
}
