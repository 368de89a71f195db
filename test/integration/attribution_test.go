//go:build integration

package integration

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// attributed waits until a rollout has an attribution with this message, and returns the record.
func attributed(s *harness.Space, id, message string) (r v1.RolloutRecord) {
	s.Helper()
	s.Eventually(message, func() bool {
		r = s.Records(s.Rollstamp("status", id, "-o", "json").Stdout)[0]
		return slices.ContainsFunc(harness.Events(r, v1.EventAttributed), func(e v1.Event) bool { return e.Message == message })
	})
	return r
}

// quiesce returns once a workload's status has stopped changing, so that attempts made now are against one version.
func quiesce(s *harness.Space, ref string) { s.Kubectl("rollout", "status", ref) }

func TestWhoScaledAndWhoDeleted(t *testing.T) {
	t.Parallel()
	for kind, cascade := range map[string]string{"Deployment": "foreground", "StatefulSet": "background", "DaemonSet": "orphan"} {
		t.Run(kind, func(t *testing.T) {
			s, a := parallel(t), app{Kind: kind}
			a.Image = s.Image(1)
			s.Grant("edit", "ann", "bob")
			id := s.Roll(a).Name
			if kind != "DaemonSet" {
				s.Kubectl("scale", a.Ref(), "--replicas=0", "--as=ann")
				scaled := harness.Events(attributed(s, id, "ann scaled it from 1 to 0"), v1.EventAttributed)[0]
				require.Equal(t, "ann", scaled.Actor.Username)
				require.Equal(t, new(int32(0)), scaled.Replicas)
			}
			s.Kubectl("delete", a.Ref(), "--cascade="+cascade, "--as=bob")
			require.Equal(t, "bob", attributed(s, id, "bob deleted it").Status.WorkloadDeletedBy.Username)
			require.Regexp(t, `(?m)^  By: +bob$`, s.Must(s.Rollstamp("describe", id)))
		})
	}
}

func TestAnAttemptThatDidNotCommitIsNeverCredited(t *testing.T) {
	s := parallel(t)
	s.Grant("edit", "ann", "bob", "mallory")
	id := s.Roll(app{Image: s.Image(1)}).Name
	addVeto(s)
	refused := func(args ...string) {
		quiesce(s, "deploy/web")
		require.Contains(t, s.Run("", env.Kubectl, append(args, "deploy/web", "--as=mallory")...).Stderr, "vetoed")
	}

	// The same change by two is credited to neither, and neither a dry run nor another change stands in the way.
	refused("scale", "--replicas=2")
	s.Kubectl("scale", "deploy/web", "--replicas=2", "--as=ann")
	refused("scale", "--replicas=9")
	s.Kubectl("scale", "deploy/web", "--replicas=3", "--as=bob", "--dry-run=server")
	s.Kubectl("scale", "deploy/web", "--replicas=3", "--as=ann")
	attributed(s, id, "ann scaled it from 2 to 3")
	refused("scale", "--replicas=4")
	s.Apply(app{Image: s.Image(1), Replicas: new(int32(4))}, "--as=bob")
	refused("delete")
	s.Kubectl("delete", "deploy/web", "--as=ann")

	later := s.Roll(app{Name: "later", Image: s.Image(1)}).Name
	s.Kubectl("delete", "deploy/later", "--as=bob")
	attributed(s, later, "bob deleted it")
	require.NotContains(t, s.Must(s.Rollstamp("history", "-o", "json")), "mallory")
}

func TestARefusedDeleteIsNotCreditedWithOneThatWentUnseen(t *testing.T) {
	s := env.NewSpace(t)
	s.Grant("edit", "mallory")
	id, later := s.Roll(app{Image: s.Image(1)}).Name, s.Roll(app{Name: "later", Image: s.Image(1)}).Name
	addVeto(s)
	require.Contains(t, s.Run("", env.Kubectl, "delete", "deploy/web", "--as=mallory").Stderr, "vetoed")
	during(s, installation.Webhook.Process, func() { s.Kubectl("delete", "deploy/web") })
	s.Kubectl("delete", "deploy/later")
	attributed(s, later, "admin deleted it")
	r := s.Status(v1.StateSucceeded, id)
	require.NotNil(t, r.Status.WorkloadDeletedAt)
	require.Nil(t, r.Status.WorkloadDeletedBy)
}

func TestAnOptedOutWorkloadsScaleHasNoActor(t *testing.T) {
	s := parallel(t)
	id, other := s.Roll(app{Image: s.Image(1)}).Name, s.Roll(app{Name: "other", Image: s.Image(1)}).Name
	s.Kubectl("label", "deploy/web", v1.LabelStamping+"="+v1.StampingDisabled)
	s.Kubectl("scale", "deploy/web", "--replicas=2")
	s.Kubectl("scale", "deploy/other", "--replicas=2")
	attributed(s, other, "admin scaled it from 1 to 2")
	require.Empty(t, harness.Events(s.Status(v1.StateSucceeded, id), v1.EventAttributed))
}

func TestAnAutoscalerIsSummarised(t *testing.T) {
	const autoscaler = "system:serviceaccount:kube-system:horizontal-pod-autoscaler"
	s := parallel(t)
	s.Grant("edit", autoscaler)
	id := s.Roll(app{Image: s.Image(1)}).Name
	for n := range 12 {
		s.Kubectl("scale", "deploy/web", fmt.Sprint("--replicas=", 2+n%2), "--as", autoscaler)
	}
	s.Kubectl("scale", "deploy/web", "--replicas=4", "--as", autoscaler)
	r := attributed(s, id, autoscaler+" scaled it from 3 to 4")
	for _, kind := range []v1.EventType{v1.EventObserved, v1.EventAttributed} {
		events := harness.Events(r, kind)
		require.Len(t, events, 2)
		require.EqualValues(t, 12, events[1].Count)
	}
	require.EqualValues(t, 14, r.Status.ObservedGeneration)
	require.Equal(t, id, s.Status(v1.StateSucceeded, "deploy/web", "--generation=7").Name)
	require.Contains(t, s.Must(s.Rollstamp("describe", id)), "from 3 to 4 (the latest of 12 like it)")
}
