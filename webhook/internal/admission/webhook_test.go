package admission

import (
	"context"
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/server/keys"
)

// What a stamp does to real writes is tested against the API server. These are requests that it would not send.

func noLabels(context.Context, string) map[string]string { return nil }

func review(t *testing.T, webhook, body string) *admissionv1.AdmissionResponse {
	t.Helper()
	signing := &keys.Signing{Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), Path: "secret"}
	handler := New(Config{Kinds: verdict.BuiltinKinds, Signing: func() *keys.Signing { return signing }, Now: time.Now, NamespaceLabels: noLabels, Namespace: "rollstamp", Log: logr.Discard()})
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, Path(webhook+".rollstamp.dev", "secret"), strings.NewReader(body))
	request.Header.Set("Content-Type", "application/json")
	recorded := httptest.NewRecorder()
	handler.ServeHTTP(recorded, request)
	var reply admissionv1.AdmissionReview
	require.NoError(t, json.Unmarshal(recorded.Body.Bytes(), &reply))
	return reply.Response
}

func TestAnObjectThatCannotBeReadIsAllowed(t *testing.T) {
	for _, objects := range []string{
		`"object": null`,
		`"object": {"metadata": {"annotations": []}}, "oldObject": {}`,
		`"object": {"spec": {"replicas": "many"}}, "oldObject": {"spec": {}}`,
		`"object": {"spec": {}}, "oldObject": {"spec": 7}`,
	} {
		for _, webhook := range []string{"stamp", "observe", "one-at-a-time"} {
			response := review(t, webhook, update(objects))
			require.True(t, response.Allowed, objects)
			require.Empty(t, response.Patch)
			require.Empty(t, response.Warnings)
		}
	}
}

func update(members string) string {
	return fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
		"request": {"uid": "1", "operation": "UPDATE", "kind": {"kind": "Deployment"}, %s}}`, members)
}

func TestStrictSparesWhatTheChartSparesEvenIfItIsAsked(t *testing.T) {
	for members, allowed := range map[string]bool{
		`"namespace": "shop"`: false, `"namespace": "shop", "dryRun": true`: true, `"namespace": "kube-system"`: true, `"namespace": "rollstamp"`: true,
	} {
		require.Equal(t, allowed, review(t, "strict", update(members+`, "object": {"spec": {"replicas": 2}}, "oldObject": {"spec": {}}`)).Allowed, members)
	}
}

// The API server takes a reply with the wrong UID for a failed call, and the failure policy then lets the write through.
func TestAReviewThatCannotBeReadDeniesNoRequest(t *testing.T) {
	for _, body := range []string{``, `{}`, `{"request": {"uid": "1", "dryRun": 7}}`, `{"request": {"uid": "1"` + strings.Repeat(" ", 8<<20) + `}}`} {
		require.Empty(t, review(t, "stamp", body).UID)
	}
}

func TestErrorsAndPanicsAllowTheWriteUnlessItIsStrict(t *testing.T) {
	durations := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "durations"}, []string{"result"})
	for _, broken := range []decide{
		func(context.Context, admission.Request) (admission.Response, error) {
			return admission.Response{}, errors.New("broken")
		},
		func(context.Context, admission.Request) (admission.Response, error) { panic("broken") },
	} {
		require.True(t, applyFailurePolicy(broken, false, durations)(t.Context(), admission.Request{}).Allowed)
		require.False(t, applyFailurePolicy(broken, true, durations)(t.Context(), admission.Request{}).Allowed)
	}
}
