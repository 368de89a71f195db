package doctor

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"

	"github.com/rollstamp/rollstamp/internal/protocol"
)

// renewalOverdue is the remaining lifetime below which doctor warns.
// Each of the chart's certificates is due for renewal earlier than that.
const renewalOverdue = 7 * 24 * time.Hour

var certificateResource = schema.GroupVersionResource{Group: "cert-manager.io", Version: "v1", Resource: "certificates"}

// certificate is what doctor reads of cert-manager's Certificate.
type certificate struct {
	metav1.ObjectMeta `json:"metadata"`

	Status struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (e *checker) certificates(ctx context.Context) finding {
	// Ask cert-manager first: without a certificate Rollstamp's API is down, and cert-manager can say why none was issued.
	issued, listErr := e.listCertificates(ctx)
	for _, c := range issued {
		if why := trouble(c.Status.Conditions); why != "" {
			return failure.f("cert-manager has trouble with Certificate %s: %s", c.Name, why).
				fixedBy("check that cert-manager runs and its issuer is ready, starting from: kubectl describe certificate -n %s %s", c.Namespace, c.Name)
		}
	}
	if e.status == nil {
		return unasked
	}
	in := e.status.Installation
	whose, expiry := "webhook", e.status.Webhook.CertificateExpiresAt
	if r := e.status.Recorder; r != nil && r.CertificateExpiresAt.Before(&expiry) {
		whose, expiry = "recorder", r.CertificateExpiresAt
	}
	fix := map[string]string{
		"self-managed": "the recorder renews it, so see why not with: " + e.recorderLog(),
		"cert-manager": "see why it is not renewed with: kubectl describe certificates -n " + in.Namespace,
		"existing":     "put a new one into its Secret; no restart is needed",
	}[in.Certificates]
	switch left := time.Until(expiry.Time); {
	case left <= 0:
		return failure.f("the %s's expired %s ago", whose, duration.HumanDuration(-left)).fixedBy("%s", fix)
	case left < renewalOverdue:
		return warning.f("the %s's expires in %s", whose, duration.HumanDuration(left)).fixedBy("%s", fix)
	}
	says := fmt.Sprintf("%s, and valid until %s", in.Certificates, expiry.UTC().Format(time.DateOnly))
	if in.Certificates == "cert-manager" && listErr != nil {
		says += fmt.Sprintf("; its Certificates cannot be read: %v", protocol.Cause(listErr))
	} else if len(issued) > 0 {
		says += fmt.Sprintf("; %d Certificates are ready", len(issued))
	}
	return fine.f("%s", says)
}

func (e *checker) listCertificates(ctx context.Context) ([]certificate, error) {
	namespace := metav1.NamespaceAll
	if e.status != nil {
		namespace = e.status.Installation.Namespace
	}
	objects, err := e.dynamic.Resource(certificateResource).Namespace(namespace).
		List(ctx, metav1.ListOptions{LabelSelector: "app.kubernetes.io/name=rollstamp"})
	if err != nil {
		return nil, err
	}
	var list struct {
		Items []certificate `json:"items"`
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(objects.UnstructuredContent(), &list)
	return list.Items, err
}

// trouble says what is wrong with a Certificate, or returns "".
// A failed renewal counts, even while the current certificate is valid.
func trouble(conditions []metav1.Condition) string {
	const ready, issuing = "Ready", "Issuing"
	for _, c := range conditions {
		if (c.Type == ready && c.Status != metav1.ConditionTrue) || (c.Type == issuing && c.Status == metav1.ConditionFalse) {
			return c.Reason + ": " + c.Message
		}
	}
	if meta.FindStatusCondition(conditions, ready) == nil {
		return "it has not been looked at"
	}
	return ""
}
