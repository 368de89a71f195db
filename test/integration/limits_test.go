//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// These run alone. Under the race detector their objects hold up the watch of Deployments for longer than a guard waits.

// crowded is a Deployment of no pods, with many containers and long images.
func crowded(containers, imageBytes int) string {
	all := make([]string, containers)
	for n := range all {
		all[n] = fmt.Sprintf(`{"name":"c%d","image":"localhost/%s:%[1]d"}`, n, strings.Repeat("a", imageBytes))
	}
	return strings.Replace(app{Image: "x", Replicas: new(int32(0))}.JSON(), `{"name":"app","image":"x","resources":{}}`, strings.Join(all, ","), 1)
}

func TestAWorkloadWith200Containers(t *testing.T) {
	s := env.NewSpace(t)
	reply := s.Must(s.Run(strings.Replace(crowded(200, 100), `"replicas":0`, `"replicas":1`, 1), env.Kubectl, "create", "-f", "-", "-o", "json"))
	require.Less(t, len(s.Meta(reply).Annotations[v1.AnnotationStamp]), 4<<10)
	r := s.Wait(reply).Ends(v1.StateSucceeded)
	require.Len(t, r.Spec.Images, 200)
	require.Equal(t, "admin", r.Spec.Actor.Username)
}

func TestAWorkloadWithNoRoomForAStampIsStillWritten(t *testing.T) {
	s := env.NewSpace(t)
	full := strings.Replace(manifest("Deployment", "", ""), "{name: web}", "{name: web, annotations: {big: "+strings.Repeat("x", 256<<10-600)+"}}", 1)
	reply := s.Must(s.Run(full, env.Kubectl, "create", "-f", "-", "-o", "json"))
	require.NotContains(t, s.Meta(reply).Annotations, v1.AnnotationStamp)
	require.Nil(t, s.Wait(reply).Ends(v1.StateSucceeded).Spec.Actor)
}

func TestATenantsGarbageStaysOnItsOwnRecord(t *testing.T) {
	s := env.NewSpace(t)
	garbage := strings.Repeat(`\u001b[2J{\"ü`, 4000)
	manifest := strings.Replace(app{Image: s.Image(1), ConfigMap: "gate"}.JSON(), `"name":"web"`, fmt.Sprintf(
		`"name":"web","annotations":{"%[2]s":"%[1]s","%[3]s":"%[1]s","%[4]s":"%[1]s","%[5]s":"%[1]s","%[6]s":"%[1]s"}`,
		garbage, v1.AnnotationID, v1.AnnotationStamp, v1.AnnotationProgressDeadline, v1.AnnotationOverride, v1.AnnotationProbe), 1)
	// The webhook would replace the first two, so this namespace passes it by.
	unstamped := s.Namespace + "-unstamped"
	s.Must(s.Run(fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": %q, "labels": {%q: "disabled"}}}`, unstamped, v1.LabelStamping), env.Kubectl, "create", "-f", "-"))
	defer s.Kubectl("delete", "namespace", unstamped, "--wait=false")

	for _, in := range []*harness.Space{s, {TB: t, Env: env, Namespace: unstamped}} {
		waiter := in.Wait(in.Must(in.Run(manifest, env.Kubectl, "create", "-f", "-", "-o", "json"))).Says("InvalidDeadline").Says("CreateContainerConfigError")
		pod := strings.TrimSpace(in.Kubectl("get", "pods", "-o", "name"))
		in.Must(in.Run(`{"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "`+garbage+`", "message": "`+strings.Repeat(garbage, 10)+`"}]}}`,
			env.Kubectl, "patch", pod, "--subresource=status", "--patch-file=/dev/stdin"))
		waiter.Says("...: ")
		in.Roll(app{Name: "neighbour", Image: s.Image(1)})
		in.Kubectl("create", "configmap", "gate")

		r := waiter.Ends(v1.StateSucceeded)
		require.NotContains(t, waiter.Stderr(), "\x1b")
		require.Less(t, len(in.Must(in.Rollstamp("status", r.Name, "-o", "json"))), 32<<10)
		require.Equal(t, in != s, strings.Contains(in.Must(in.Rollstamp("describe", r.Name)), "its stamp credits nobody: the stamp is malformed"))
	}
}
