//go:build integration

package integration

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

func TestANodeThatIsNotReadyFailsADaemonSet(t *testing.T) {
	s := parallel(t)
	// The nodes are tainted, so that no other test's pods land on them.
	nodes, pool := cluster.Client.CoreV1().Nodes(), s.Namespace
	for i := range 3 {
		node := kubelet.NewNode(fmt.Sprint(pool, "-", i))
		node.Labels["pool"], node.Spec.Taints = pool, []corev1.Taint{{Key: pool, Effect: corev1.TaintEffectNoSchedule}}
		_, err := nodes.Create(t.Context(), node, metav1.CreateOptions{})
		require.NoError(t, err)
		t.Cleanup(func() { require.NoError(t, nodes.Delete(context.Background(), node.Name, metav1.DeleteOptions{})) })
	}
	taints := func() string { return s.Kubectl("get", "nodes", "-l", "pool="+pool, "-o", "jsonpath={..taints}") }
	s.Eventually("the nodes to be in service", func() bool { return !strings.Contains(taints(), corev1.TaintNodeNotReady) })
	set := app{Kind: "DaemonSet", Image: s.Image(1), NodeSelector: map[string]string{"pool": pool}, Tolerates: pool}
	require.EqualValues(t, 3, s.Roll(set).Status.Pods.Available)

	down := pool + "-1"
	setReady := func(status string) {
		s.Kubectl("patch", "node", down, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "`+status+`"}]}}`)
	}
	setReady("False")
	s.Eventually("the node to be tainted", func() bool { return strings.Contains(taints(), corev1.TaintNodeNotReady) })
	set.Image = s.Image(2)
	r := s.FailOn("node "+down+" is not ready", set, s.Apply(set))
	require.Equal(t, v1.ReasonDeadlineExceeded, r.Status.Reason)
	require.Contains(t, r.Status.Message, "node "+down+" is not ready")

	setReady("True")
	s.Eventually("recovery", func() bool { return s.Rollstamp("status", "ds/web").Code == 0 })
}

func TestAnOnDeleteDaemonSetIsHeld(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Kind: "DaemonSet", Image: s.Image(1), OnDelete: true})
	reply := s.Apply(app{Kind: "DaemonSet", Image: s.Image(2), OnDelete: true})
	require.Equal(t, v1.ReasonOnDelete, s.Wait(reply).Ends(v1.StateHeld).Status.Reason)
	s.Kubectl("delete", "pods", "--all", "--wait=false")
	s.Wait(reply, "--wait-held").Ends(v1.StateSucceeded)
}

func TestADaemonSetThatNeverHadPodsSucceedsWithNone(t *testing.T) {
	s := parallel(t)
	for n := 1; n <= 2; n++ {
		r := s.Roll(app{Kind: "DaemonSet", Image: s.Image(n), NodeSelector: map[string]string{"pool": "none"}})
		require.Equal(t, v1.ReasonNoPods, r.Status.Reason)
	}
}
