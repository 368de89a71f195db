//go:build integration

package integration

import (
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/cases"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func TestAnOnDeleteStatefulSetFailsOnceANewPodIsBroken(t *testing.T) {
	s := parallel(t)
	set := app{Kind: "StatefulSet", Image: s.Image(1), Replicas: new(int32(2)), OnDelete: true}
	s.Roll(set)
	set.Image = harness.Broken
	reply := s.Apply(set)
	s.Wait(reply).Ends(v1.StateHeld)
	s.Kubectl("delete", "pod", "web-1", "--wait=false")
	require.Equal(t, "web-1", s.FailOn("ErrImagePull", set, reply).Status.Problems[0].Pod)
}

func TestAPartitionIsLoweredStepByStep(t *testing.T) {
	s := parallel(t)
	set := app{Kind: "StatefulSet", Image: s.Image(1), Replicas: new(int32(3)), Partition: new(int32(3))}
	require.EqualValues(t, 3, s.Roll(set).Status.Pods.Available, "a partition excuses no pod of a new StatefulSet")
	images := func() string { return s.Kubectl("get", "pods", "-o", "jsonpath={.items[*].spec.containers[0].image}") }

	set.Image = s.Image(2)
	held := s.Wait(s.Apply(set)).Ends(v1.StateHeld)
	require.Equal(t, v1.ReasonPartitioned, held.Status.Reason)

	set.Partition = new(int32(2))
	require.Equal(t, held.Name, s.Roll(set).Name)
	require.Equal(t, s.Image(1)+" "+s.Image(1)+" "+s.Image(2), images())

	set.Partition = new(int32(0))
	require.Equal(t, v1.CauseScale, s.Roll(set).Spec.Cause)
	require.Equal(t, s.Image(2)+" "+s.Image(2)+" "+s.Image(2), images())
}

func TestOrdinalsMove(t *testing.T) {
	s := parallel(t)
	set := app{Kind: "StatefulSet", Image: s.Image(1), Replicas: new(int32(2))}
	s.Roll(set)
	set.FirstOrdinal = 5
	require.Equal(t, v1.CauseScale, s.Roll(set).Spec.Cause)
	require.Equal(t, "pod/web-5\npod/web-6\n", s.Kubectl("get", "pods", "-o", "name"))
}

func TestAStatefulSetNamesTheQuota(t *testing.T) {
	s := parallel(t)
	set := app{Kind: "StatefulSet", Image: s.Image(1), Replicas: new(int32(1))}
	s.Roll(set)
	cases.LimitPods(s, "1")
	set.Replicas = new(int32(2))
	require.Contains(t, s.FailOn("exceeded quota", set, s.Apply(set)).Status.Message, "few-pods")
}

func TestTheClockStopsForAnOldPodsGracePeriod(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Kind: "StatefulSet", Image: s.Image(1), IgnoresSIGTERM: true})
	reply := s.Apply(app{Kind: "StatefulSet", Image: s.Image(2)})
	s.Eventually("the old pod to be terminating", func() bool {
		pods := s.Status(v1.StateProgressing, "sts/web").Status.Pods
		return pods != nil && pods.Terminating == 1
	})
	s.Kubectl("annotate", "sts/web", v1.AnnotationProgressDeadline+"=1s")
	s.Wait(reply, "--timeout=3s").Ends(v1.StateProgressing)
	s.Kubectl("annotate", "sts/web", v1.AnnotationProgressDeadline+"-")
	s.Kubectl("delete", "pod", "web-0", "--force", "--grace-period=0", "--wait=false")
	s.Wait(reply).Ends(v1.StateSucceeded)
}

func TestAFixForAStuckOnDeleteStatefulSetIsHeld(t *testing.T) {
	s := parallel(t)
	set := app{Kind: "StatefulSet", Image: harness.Broken, Replicas: new(int32(3)), OnDelete: true}
	s.FailOn("ErrImagePull", set, s.Apply(set))
	set.Image = s.Image(1)
	s.Wait(s.Apply(set)).Ends(v1.StateHeld)
}
