//go:build integration

package integration

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

func standaloneArgoRollout(s *harness.Space, _ *controlplane.Cluster) {
	s.InstallCRD("argoproj.io/v1alpha1", "Rollout")
	manifest := func(image int) string {
		return fmt.Sprintf(`{"apiVersion": "argoproj.io/v1alpha1", "kind": "Rollout", "metadata": {"name": "web"},
			"spec": {"strategy": {"canary": {"steps": [{"setWeight": 20}, {"pause": {}}]}}, "template": {"spec": {"containers": [{"name": "app", "image": %q}]}}}}`, s.Image(image))
	}
	first := s.WrapApply(manifest(1)).Says("rollout/web")
	s.SetStatus("rollout/web", `{"observedGeneration": "1", "phase": "Healthy", "currentPodHash": "a", "stableRS": "a"}`)
	first.Ends(v1.StateSucceeded)
	second := s.WrapApply(manifest(2)).Says("waiting for rollout")
	s.SetStatus("rollout/web", `{"observedGeneration": "2", "phase": "Degraded", "abort": true, "currentPodHash": "b", "stableRS": "a", "currentStepIndex": 0}`)
	require.Equal(s, v1.ReasonAborted, second.Ends(v1.StateFailed).Status.Reason)
	s.Status(v1.StateFailed, "ro/web")
}

func standaloneCustomKind(s *harness.Space, _ *controlplane.Cluster) {
	s.InstallCRD(example, "Service")
	folder := s.WriteFiles(map[string]string{"kinds.json": kindsValue, "values.yaml": "replicas: 2\nkinds: " + kindsValue, "bad.yaml": "presets: [argo]"})
	manifest := app{Image: s.Image(1)}.As(example, "Service")
	_, said := s.WrapApply(manifest).Exits(1)
	require.Regexp(s, "Not judged: service.* with --kinds", said)
	for generation, file := range []string{"kinds.json", "values.yaml"} {
		pushed := s.WrapApply(app{Image: s.Image(generation + 2)}.As(example, "Service"), "--kinds", filepath.Join(folder, file)).Says("waiting for rollout")
		s.SetStatus("services.example.com/web", fmt.Sprintf(`{"observedGeneration": %d, "conditions": [{"type": "Ready", "status": "True"}]}`, generation+2))
		pushed.Ends(v1.StateSucceeded)
	}
	refused(s, s.WrapScript("true", "--kinds", filepath.Join(folder, "bad.yaml")).Result(), "bad.yaml: kinds.presets takes")
}

func standaloneFlagger(s *harness.Space, _ *controlplane.Cluster) {
	s.InstallCRD("flagger.app/v1beta1", "Canary")
	s.Roll(app{Image: s.Image(1), Replicas: new(int32(0))})
	s.Must(s.Run(`{"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "metadata": {"name": "web"}, "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}}}`,
		s.Env.Kubectl, "create", "-f", "-"))
	s.SetStatus("canary/web", `{"phase": "Initialized", "lastAppliedSpec": "a", "lastPromotedSpec": "a"}`)
	pushed := s.WrapScript("kubectl set image deploy/web app=" + s.Image(2)).Says("waiting for rollout")
	s.SetStatus("canary/web", `{"phase": "Progressing", "canaryWeight": 10, "lastAppliedSpec": "b", "lastPromotedSpec": "a"}`)
	pushed.Says("a canary weight of 10%")
	s.SetStatus("canary/web", `{"phase": "Failed", "lastAppliedSpec": "b", "lastPromotedSpec": "a"}`)
	require.Contains(s, pushed.Ends(v1.StateFailed).Status.Message, "Flagger rolled it back")

	// The view role does not cover Canaries, and the target's own pods must not decide instead.
	s.Apply(app{Name: "web-primary", Image: s.Image(1)})
	s.Kubectl("patch", "deploy/web-primary", "-p", fmt.Sprintf(`{"metadata": {"ownerReferences": [{"apiVersion": "flagger.app/v1beta1", "kind": "Canary", "name": "web", "uid": %q}]}}`,
		s.Kubectl("get", "canary/web", "-o", "jsonpath={.metadata.uid}")))
	_, kubeconfig := s.ServiceAccount("view")
	refused(s, s.With(kubeconfig).Rollstamp("status", "deploy/web"), "no permission to list canaries")
}

// A DaemonSet's status leaves out a node that is down, so it shows the rollout complete while an old pod is still there.
func standaloneNodeDown(s *harness.Space, c *controlplane.Cluster) {
	pool := s.Namespace
	for i := range 2 {
		node := kubelet.NewNode(fmt.Sprint(pool, "-", i))
		node.Labels["pool"], node.Spec.Taints = pool, []corev1.Taint{{Key: pool, Effect: corev1.TaintEffectNoSchedule}}
		_, err := c.Client.CoreV1().Nodes().Create(s.Context(), node, metav1.CreateOptions{})
		require.NoError(s, err)
	}
	taints := func() string { return s.Kubectl("get", "nodes", "-l", "pool="+pool, "-o", "jsonpath={..taints}") }
	s.Eventually("the nodes to be in service", func() bool { return !strings.Contains(taints(), corev1.TaintNodeNotReady) })
	// The controller takes the nodes in any order. Replacing one pod at a time, it could start with the node that is down, and never reach the other.
	set := app{Kind: "DaemonSet", Image: s.Image(1), NodeSelector: map[string]string{"pool": pool}, Tolerates: pool, MaxUnavailable: "2"}
	s.Roll(set)
	down := pool + "-1"
	s.Kubectl("patch", "node", down, "--subresource=status", "-p", `{"status": {"conditions": [{"type": "Ready", "status": "False"}]}}`)
	s.Eventually("the node to be tainted", func() bool { return strings.Contains(taints(), corev1.TaintNodeNotReady) })

	_, kubeconfig := s.ServiceAccount("view")
	set.Image = s.Image(2)
	waiter := s.With(kubeconfig).Wait(s.Apply(set)).Says("1 of 2 updated")
	// The deadline does not run during a pod's grace period.
	s.Kubectl("delete", "pods", "--field-selector=spec.nodeName="+down, "--grace-period=1", "--wait=false")
	s.ExpireDeadline(set, waiter)
}

func standaloneNoNodes(s *harness.Space, _ *controlplane.Cluster) {
	nowhere := app{Kind: "DaemonSet", Name: "windows", Image: s.Image(1), NodeSelector: map[string]string{"pool": "none"}}
	s.WrapApply(nowhere.JSON()).Ends(v1.StateSucceeded)
	nowhere.Image = s.Image(2)
	s.WrapApply(nowhere.JSON()).Ends(v1.StateSucceeded)
	s.WrapApply(nowhere.JSON()).Ends(v1.StateSucceeded)

	s.Roll(app{Kind: "DaemonSet", Image: s.Image(1)})
	mistyped := app{Kind: "DaemonSet", Image: s.Image(1), NodeSelector: nowhere.NodeSelector}
	s.WrapApply(mistyped.JSON()).Ends(v1.StateHeld)
	s.WrapApply(mistyped.JSON()).Ends(v1.StateHeld)
}

func standalonePartition(s *harness.Space, _ *controlplane.Cluster) {
	set := app{Kind: "StatefulSet", Image: s.Image(1), Replicas: new(int32(2)), Partition: new(int32(1))}
	s.Roll(set)
	set.Image = s.Image(2)
	completed := s.Apply(set)
	s.Wait(completed).Ends(v1.StateSucceeded)
	s.Kubectl("wait", "sts/web", "--for=jsonpath={.status.updatedReplicas}=1")
	s.Kubectl("wait", "sts/web", "--for=jsonpath={.status.availableReplicas}=2")
	set.Image = s.Image(3)
	s.Roll(set)
	s.Wait(completed).Ends(v1.StateUnknown)
}
