//go:build integration

package integration

import (
	"bytes"
	"context"
	"encoding/pem"
	"net/http/httptest"
	"strings"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const mirroredImage = "localhost/app:v9"

func serveWebhook(s *harness.Space, handler admission.HandlerFunc) admissionv1.WebhookClientConfig {
	ctrllog.SetLogger(logr.Discard())
	server := httptest.NewTLSServer(&admission.Webhook{Handler: handler})
	s.Cleanup(server.Close)
	return admissionv1.WebhookClientConfig{URL: &server.URL, CABundle: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})}
}

// addVeto adds a validating webhook, which runs beside Rollstamp's. It refuses mallory's deletes and scales of Deployments.
func addVeto(s *harness.Space) {
	client := serveWebhook(s, func(_ context.Context, req admission.Request) admission.Response {
		return admission.ValidationResponse(req.UserInfo.Username != "mallory", "vetoed")
	})
	configurations := cluster.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations()
	_, err := configurations.Create(s.Context(), &admissionv1.ValidatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: s.Namespace},
		Webhooks: []admissionv1.ValidatingWebhook{{
			Name: "veto.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone), ClientConfig: client,
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Delete, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments", "deployments/scale"}},
			}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(s, err)
	s.Cleanup(func() {
		require.NoError(s, configurations.Delete(context.Background(), s.Namespace, metav1.DeleteOptions{}))
	})
	s.Eventually("the veto", func() bool {
		return strings.Contains(s.Run("", env.Kubectl, "delete", "deploy", "--all", "--as=mallory", "--dry-run=server").Stderr, "vetoed")
	})
}

// addLaterWebhook adds a webhook that runs after Rollstamp's, in one namespace. It refuses the
// image localhost/refused and rewrites localhost/rewritten, and this returns once it acts on the one named.
func addLaterWebhook(s *harness.Space, image string) {
	client := serveWebhook(s, func(_ context.Context, req admission.Request) admission.Response {
		switch {
		case bytes.Contains(req.Object.Raw, []byte(`"image":"localhost/refused`)):
			return admission.Denied("not this image")
		case bytes.Contains(req.Object.Raw, []byte(`"image":"localhost/rewritten`)):
			return admission.Patched("", jsonpatch.NewOperation("replace", "/spec/template/spec/containers/0/image", mirroredImage))
		}
		return admission.Allowed("")
	})

	configurations, name := cluster.Client.AdmissionregistrationV1().MutatingWebhookConfigurations(), "z-"+s.Namespace
	_, err := configurations.Create(s.Context(), &admissionv1.MutatingWebhookConfiguration{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Webhooks: []admissionv1.MutatingWebhook{{
			Name: "later.example.com", AdmissionReviewVersions: []string{"v1"}, SideEffects: new(admissionv1.SideEffectClassNone),
			ClientConfig:      client,
			NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: s.Namespace}},
			Rules: []admissionv1.RuleWithOperations{{
				Operations: []admissionv1.OperationType{admissionv1.Create, admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
			}},
		}},
	}, metav1.CreateOptions{})
	require.NoError(s, err)
	s.Cleanup(func() { require.NoError(s, configurations.Delete(context.Background(), name, metav1.DeleteOptions{})) })

	s.Eventually("the webhook to be called", func() bool {
		result := s.Run(app{Name: "probe", Image: "localhost/" + image + ":1"}.JSON(), env.Kubectl, "create", "-f", "-", "--dry-run=server", "-o", "json")
		return strings.Contains(result.Stdout, mirroredImage) || strings.Contains(result.Stderr, "not this image")
	})
}
