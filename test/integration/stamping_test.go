//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// manifest has room for one more line in the pod's spec, and one in its container.
func manifest(kind, pod, container string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: %s
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      %s
      containers:
        - name: app
          image: localhost/app:v1
          %s
`, kind, pod, container)
}

func helmUpgrade(s *harness.Space, chart string, flags ...string) {
	s.Must(s.Run("", env.Helm, append([]string{"upgrade", "--install", "web", chart, "--history-max=2"}, flags...)...))
}

func wait(s *harness.Space, args ...string) *harness.Running {
	return s.Start("", env.CLI, append([]string{"wait", "-o", "json"}, args...)...)
}

func live(s *harness.Space, ref string) string { return s.Kubectl("get", ref, "-o", "json") }

// gatedField is dropped by this API server after admission, since its feature gate is off.
const gatedField = "hostnameOverride: other"

func TestTheSameManifestOverAndOverChangesNothing(t *testing.T) {
	t.Parallel()
	tools := map[string]func(s *harness.Space, manifest string){
		"apply": func(s *harness.Space, manifest string) { s.Must(s.Run(manifest, env.Kubectl, "apply", "-f", "-")) },
		"server-side apply": func(s *harness.Space, manifest string) {
			s.Must(s.Run(manifest, env.Kubectl, "apply", "--server-side", "-f", "-"))
		},
		"helm": func(s *harness.Space, manifest string) { helmUpgrade(s, s.Chart(manifest)) },
	}
	for tool, push := range tools {
		t.Run(tool, func(t *testing.T) {
			s := parallel(t)
			// It has a default spelled out, a gigabyte as bytes, and a field that is dropped.
			same := manifest("Deployment", "dnsPolicy: ClusterFirst\n      "+gatedField, "resources: {limits: {memory: 1073741824}}")
			push(s, same)
			first := wait(s, "deploy/web").Ends(v1.StateSucceeded)
			s.Kubectl("rollout", "status", "deploy/web")
			require.NotContains(t, s.Kubectl("get", "deploy/web", "-o", "jsonpath={.spec}"), "hostnameOverride")

			push(s, same)
			settled := s.Meta(live(s, "deploy/web"))
			for range 48 {
				push(s, same)
			}
			after := s.Meta(live(s, "deploy/web"))
			require.Equal(t, first.Name, after.Annotations[v1.AnnotationID])
			require.Equal(t, settled.Generation, after.Generation)
			require.Equal(t, settled.ResourceVersion, after.ResourceVersion)
			require.Len(t, s.History(app{}), 1)
		})
	}
}

func TestAnotherSpellingOfTheSameSpecKeepsTheStamp(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		t.Run(kind, func(t *testing.T) {
			s := parallel(t)
			id := s.ID(s.Must(s.Run(manifest(kind, "", "resources: {limits: {memory: 1Gi}}"), env.Kubectl, "create", "-f", "-", "-o", "json")))
			s.Kubectl("rollout", "status", kind+"/web")
			// A replace also strips the annotations.
			reply := s.Replace(manifest(kind, "restartPolicy: Always", "resources: {limits: {memory: 1073741824}}"))
			require.Equal(t, id, s.ID(reply))
			require.Equal(t, id, s.Wait(reply).Ends(v1.StateSucceeded).Name)

			// This one looks like a change to the webhook, and is none to the API server.
			dropped := manifest(kind, gatedField, "resources: {limits: {memory: 1Gi}}")
			alias := s.Replace(dropped)
			require.Equal(t, id, s.Wait(alias).Ends(v1.StateSucceeded).Name)
			require.Equal(t, id, s.Status(v1.StateSucceeded, s.ID(alias)).Name)
			require.Equal(t, s.ID(alias), s.ID(s.Replace(dropped)))
			require.Len(t, s.History(app{Kind: kind}), 1)
		})
	}
}

func TestTheSameManifestAfterAScaleIsARealChange(t *testing.T) {
	s := parallel(t)
	two := app{Image: s.Image(1), Replicas: new(int32(2))}
	created := s.Roll(two)
	s.Kubectl("scale", "deploy/web", "--replicas=1")
	require.Equal(t, created.Name, s.Status(v1.StateSucceeded, "deploy/web").Name)

	back := s.Roll(two)
	require.Equal(t, v1.CauseScale, back.Spec.Cause)
	require.Equal(t, "admin", back.Spec.Actor.Username)
}

func TestWritesThatDoNotCommitLeaveNoTrace(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	open := s.Apply(app{Image: s.Image(2), NeverReady: true})
	next := app{Image: s.Image(3)}

	diff := s.Run(next.JSON(), env.Kubectl, "diff", "-f", "-")
	require.Equal(t, 1, diff.Code, diff.Stderr)
	require.Contains(t, diff.Stdout, s.Image(3))
	require.NotRegexp(t, `(?m)^[+-].*rollstamp\.dev`, diff.Stdout)

	dry := s.Apply(next, "--dry-run=server", "--warnings-as-errors")
	require.Equal(t, s.ID(open), s.ID(dry))

	invalid := s.Run(app{Image: s.Image(3), Replicas: new(int32(-1))}.JSON(), env.Kubectl, "apply", "-f", "-")
	require.Contains(t, invalid.Stderr, "must be greater than or equal to 0")

	addLaterWebhook(s, "refused")
	refused := s.Run(app{Image: "localhost/refused:1"}.JSON(), env.Kubectl, "apply", "-f", "-")
	require.Contains(t, refused.Stderr, "denied the request")

	require.Equal(t, s.ID(open), s.Status(v1.StateProgressing, "deploy/web").Name)
	require.Len(t, s.History(app{}), 2)
}

func TestALaterWebhookRewritesTheImage(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	addLaterWebhook(s, "rewritten")

	reply := s.Apply(app{Image: "localhost/rewritten:1"})
	r := s.Wait(reply).Ends(v1.StateSucceeded)
	require.Equal(t, s.ID(reply), r.Name)
	require.Equal(t, []string{mirroredImage}, r.Spec.Images)
	require.Contains(t, s.Meta(reply).Annotations[v1.AnnotationStamp], `"images":["`+mirroredImage+`"]`)

	// The first call now sees a change each time, and the second sees that there is none.
	require.Equal(t, r.Name, s.ID(s.Apply(app{Image: "localhost/rewritten:1"})))
	require.Len(t, s.History(app{}), 2)
}

func TestUndoAndHelmRollbackAreRollbacks(t *testing.T) {
	s := parallel(t)
	chart := s.Chart(strings.Replace(manifest("Deployment", "", ""), "app:v1", "app:v{{ .Values.n }}", 1))
	ids := map[string]bool{}
	next := func(cause v1.Cause, image int) {
		t.Helper()
		r := wait(s, "deploy/web").Ends(v1.StateSucceeded)
		require.Equal(t, cause, r.Spec.Cause)
		require.Equal(t, []string{s.Image(image)}, r.Spec.Images)
		require.Equal(t, r.Name, s.ID(live(s, "deploy/web")))
		require.NotContains(t, ids, r.Name)
		ids[r.Name] = true
	}
	helmUpgrade(s, chart, "--set", "n=1")
	next(v1.CauseCreate, 1)
	helmUpgrade(s, chart, "--set", "n=2")
	next(v1.CauseTemplate, 2)
	s.Must(s.Run("", env.Helm, "rollback", "web"))
	next(v1.CauseRollback, 1)
	s.Kubectl("rollout", "undo", "deploy/web")
	next(v1.CauseRollback, 2)
}

func TestAStampCannotBeOverwritten(t *testing.T) {
	s := parallel(t)
	id := s.Roll(app{Image: s.Image(1)}).Name
	forged := `{"metadata": {"annotations": {"rollstamp.dev/id": "01arz3ndektsv4rrffq69g5fav", "rollstamp.dev/stamp": null}}}`
	for _, flags := range [][]string{nil, {"--subresource=status"}} {
		reply := s.Kubectl(append([]string{"patch", "deploy/web", "--type=merge", "-p", forged, "-o", "json"}, flags...)...)
		require.Equal(t, id, s.ID(reply))
		require.NotEmpty(t, s.Meta(reply).Annotations[v1.AnnotationStamp])
	}
}

func TestAGeneratedNameIsStamped(t *testing.T) {
	s := parallel(t)
	generated := strings.Replace(manifest("Deployment", "", ""), "{name: web}", "{generateName: web-}", 1)
	reply := s.Must(s.Run(generated, env.Kubectl, "create", "-f", "-", "-o", "json"))
	require.Equal(t, s.ID(reply), s.Wait(reply).Ends(v1.StateSucceeded).Name)
}

func TestNoSecretOfATemplateIsStored(t *testing.T) {
	s := parallel(t)
	const secret = "hunter2-in-the-template"
	reply := s.Must(s.Run(manifest("Deployment", "", "env: [{name: PASSWORD, value: "+secret+"}]\n          args: ["+secret+"]"), env.Kubectl, "apply", "-f", "-", "-o", "json"))
	r := s.Wait(reply).Ends(v1.StateSucceeded)

	encoded, err := json.Marshal(r)
	require.NoError(t, err)
	file, err := os.ReadFile(installation.DB)
	require.NoError(t, err)
	require.Positive(t, strings.Count(string(file), r.Name))
	for _, kept := range []string{string(encoded), string(file), s.Meta(reply).Annotations[v1.AnnotationStamp]} {
		require.Zero(t, strings.Count(kept, secret))
	}
}
