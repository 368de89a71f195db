package webhook

import (
	"crypto/ed25519"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollstamp/rollstamp/internal/keys"
)

// What a stamp does to real writes is tested against the API server. These are requests that it would not send.

func review(t *testing.T, body string) *admissionv1.AdmissionResponse {
	t.Helper()
	signing := &keys.Signing{Key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), Path: "secret"}
	handler, err := New(func() *keys.Signing { return signing }, logr.Discard())
	require.NoError(t, err)
	request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, PathPrefix+"secret", strings.NewReader(body))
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
		response := review(t, fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview",
			"request": {"uid": "1", "operation": "UPDATE", "kind": {"kind": "Deployment"}, %s}}`, objects))
		require.True(t, response.Allowed, objects)
		require.Empty(t, response.Patch)
		require.Empty(t, response.Warnings)
	}
}

// The API server takes a reply with the wrong UID for a failed call, and the failure policy then lets the write through.
func TestAReviewThatCannotBeReadDeniesNoRequest(t *testing.T) {
	for _, body := range []string{``, `{"request": {"uid": "1", "dryRun": 7}}`, `{"request": {"uid": "1"` + strings.Repeat(" ", 8<<20) + `}}`} {
		require.Empty(t, review(t, body).UID)
	}
}

func TestErrorsAndPanicsAllowTheWrite(t *testing.T) {
	for _, patch := range []func(admission.Request) ([]jsonpatch.Operation, error){
		func(admission.Request) ([]jsonpatch.Operation, error) { return nil, errors.New("broken") },
		func(admission.Request) ([]jsonpatch.Operation, error) { panic("broken") },
	} {
		require.True(t, allowAlways(patch)(t.Context(), admission.Request{}).Allowed)
	}
}
