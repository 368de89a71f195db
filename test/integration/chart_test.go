package integration

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/yaml"

	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

func render(s *harness.Space, helm string, flags ...string) harness.Result {
	return s.Run("", helm, append([]string{"template", "rollstamp", filepath.Join(root, "charts", "rollstamp"), "--kube-version", programs.KubernetesVersion}, flags...)...)
}

func TestTheChartRendersTheSameEveryTime(t *testing.T) {
	withEachHelm(t, func(t *testing.T, h helm) {
		first := h.Must(render(h.Space, h.path))
		require.Equal(t, first, h.Must(render(h.Space, h.path)))
		require.NotContains(t, first, "kind: Secret")
		require.NotContains(t, first, "caBundle")
		require.Contains(t, render(h.Space, h.path, "--set", "webhook.replica=3").Stderr, "replica")
		values := h.WriteFiles(map[string]string{"values.yaml": "image: {tag: 20261225}"})
		require.Contains(t, h.Must(render(h.Space, h.path, "-f", values+"/values.yaml")), `image: "rollstamp:20261225"`)
	})
}

// No cluster here enforces a NetworkPolicy, so it is tested as rendered.
func TestOnlyTheWebhookMayReachTheRecorder(t *testing.T) {
	s := parallel(t)
	var policy networkingv1.NetworkPolicy
	require.NoError(t, yaml.UnmarshalStrict([]byte(s.Must(render(s, env.Helm, "-s", "templates/networkpolicy.yaml"))), &policy))
	const component = "app.kubernetes.io/component"
	require.Equal(t, "recorder", policy.Spec.PodSelector.MatchLabels[component])
	for _, rule := range policy.Spec.Ingress {
		require.Len(t, rule.Ports, 1)
		if rule.Ports[0].Port.StrVal != "health" {
			require.Len(t, rule.From, 1)
			require.Nil(t, rule.From[0].NamespaceSelector)
			require.Equal(t, "webhook", rule.From[0].PodSelector.MatchLabels[component])
		}
	}
}
