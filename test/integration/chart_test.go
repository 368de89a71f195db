//go:build integration

package integration

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	certmanagerv1 "github.com/cert-manager/cert-manager/pkg/apis/certmanager/v1"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
		require.Contains(t, h.Must(render(h.Space, h.path, "--set", "image.tag=sha256:abcd")), `image: "rollstamp@sha256:abcd"`)
		for _, wrong := range []string{"recorder.storage.size=5GB", "webhook.podAnnotations.scrape=true", "webhook.port=10271", "image.repository=r@sha256:abcd"} {
			require.NotZero(t, render(h.Space, h.path, "--set", wrong).Code, wrong)
		}
		require.Contains(t, h.Must(h.Run("", h.path, "template", "1.rs", filepath.Join(root, "charts", "rollstamp"), "--kube-version=1.30.0")), "name: r1-rs-rollstamp-recorder\n")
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
		if rule.Ports[0].Port.StrVal != "metrics" {
			require.Len(t, rule.From, 1)
			require.Nil(t, rule.From[0].NamespaceSelector)
			require.Equal(t, "webhook", rule.From[0].PodSelector.MatchLabels[component])
		}
	}
}

func TestTheObjectsForCertManager(t *testing.T) {
	s := parallel(t)
	for issuer, want := range map[string]int{"": 3, "internal": 2} {
		flags := []string{"--set", "certificates.mode=cert-manager"}
		if issuer != "" {
			flags = append(flags, "--set", "certificates.issuerRef.name="+issuer)
		}
		rendered := s.Must(render(s, env.Helm, flags...))
		issuers, certificates := []string{issuer}, map[string]certmanagerv1.Certificate{}
		for document := range strings.SplitSeq(rendered, "\n---\n") {
			if strings.Contains(document, "\nkind: Issuer\n") {
				var object certmanagerv1.Issuer
				require.NoError(t, yaml.UnmarshalStrict([]byte(document), &object))
				issuers = append(issuers, object.Name)
			} else if strings.Contains(document, "\nkind: Certificate\n") {
				var object certmanagerv1.Certificate
				require.NoError(t, yaml.UnmarshalStrict([]byte(document), &object))
				certificates[object.Name] = object
			}
		}
		require.Len(t, certificates, want)
		for component, service := range map[string]string{"webhook": "rollstamp", "recorder": "rollstamp-recorder"} {
			spec := certificates["rollstamp-"+component].Spec
			require.Equal(t, []string{service + "." + s.Namespace + ".svc"}, spec.DNSNames)
			require.Contains(t, issuers, spec.IssuerRef.Name)
			require.Contains(t, rendered, "--"+component+"-tls-secret="+spec.SecretName+"\n")
		}
		require.Equal(t, 3, strings.Count(rendered, certmanagerv1.WantInjectAnnotation+": "+s.Namespace+"/rollstamp-webhook\n"))
	}
	require.Contains(t, render(s, env.Helm, "--set", "certificates.mode=existing").Stderr, "certificates.mode=existing needs")
}

func TestTheNodesNetworkNeedsAnotherPort(t *testing.T) {
	s := parallel(t)
	require.Equal(t, 2, strings.Count(s.Must(render(s, env.Helm)), "--listen=:10250"))
	require.Contains(t, s.Must(render(s, env.Helm, "--set", "webhook.hostNetwork=true,webhook.port=9443")), "--listen=:9443")
	require.Contains(t, render(s, env.Helm, "--set", "webhook.hostNetwork=true,webhook.port=10250").Stderr, "the kubelet's")
	require.NotContains(t, s.Must(render(s, env.Helm, "--set", "webhook.hostNetwork=true", "-s", "templates/networkpolicy.yaml")), "from:")
}

func TestNothingNeedsTheKubeletsPort(t *testing.T) {
	s := parallel(t)
	rendered := s.Must(render(s, env.Helm, "--set", "webhook.port=9443,recorder.port=9444"))
	require.NotContains(t, rendered, "10250")
	require.Contains(t, rendered, "--listen=:9444")
	require.Contains(t, render(s, env.Helm, "--set", "recorder.port=8081").Stderr, "its metrics")
}

func TestTheServiceMonitorFindsBothServers(t *testing.T) {
	s := parallel(t)
	require.NotContains(t, s.Must(render(s, env.Helm)), "monitoring.coreos.com")
	var monitor struct {
		Metadata metav1.ObjectMeta
		Spec     struct {
			Selector  metav1.LabelSelector
			Endpoints []struct{ Port string }
		}
	}
	rendered := s.Must(render(s, env.Helm, "--set", "metrics.serviceMonitor.enabled=true,metrics.serviceMonitor.labels.release=watch", "-s", "templates/servicemonitor.yaml"))
	require.NoError(t, yaml.Unmarshal([]byte(rendered), &monitor))
	require.Equal(t, "watch", monitor.Metadata.Labels["release"])
	var found []string
	for document := range strings.SplitSeq(s.Must(render(s, env.Helm)), "\n---\n") {
		var service corev1.Service
		if strings.Contains(document, "\nkind: Service\n") {
			require.NoError(t, yaml.UnmarshalStrict([]byte(document), &service))
			require.Subset(t, service.Labels, monitor.Spec.Selector.MatchLabels)
		}
		if slices.ContainsFunc(service.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == monitor.Spec.Endpoints[0].Port }) {
			found = append(found, service.Name)
		}
	}
	require.ElementsMatch(t, []string{"rollstamp", "rollstamp-recorder"}, found)
}
