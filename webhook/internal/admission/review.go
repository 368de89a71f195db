package admission

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/go-logr/logr"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollstamp/rollstamp/internal/fastjson"
)

// maxReviewBytes has room for two objects of the largest size that the API server takes.
const maxReviewBytes = 7 << 20

// serveReviews replaces controller-runtime's HTTP handler, which takes longer to decode a large review than the stamper takes to decide it.
func serveReviews(handler admission.Handler, log logr.Logger) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var response admission.Response
		req, err := readReview(w, r)
		if err == nil {
			response = handler.Handle(logr.NewContext(r.Context(), log), req)
			err = response.Complete(req)
		}
		if err != nil {
			// The API server takes a response with no UID for a failed call, and applies the failure policy.
			log.Error(err, "Cannot answer a review")
			response = admission.Errored(http.StatusBadRequest, err)
		}
		reply := admissionv1.AdmissionReview{Response: &response.AdmissionResponse}
		reply.SetGroupVersionKind(admissionv1.SchemeGroupVersion.WithKind("AdmissionReview"))
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // only a caller who has gone makes this fail
	}
}

func readReview(w http.ResponseWriter, r *http.Request) (admission.Request, error) {
	body := bytes.NewBuffer(make([]byte, 0, min(max(r.ContentLength, 0), maxReviewBytes)+bytes.MinRead))
	if _, err := body.ReadFrom(http.MaxBytesReader(w, r.Body, maxReviewBytes)); err != nil {
		return admission.Request{}, err
	}
	var review admissionv1.AdmissionReview
	if err := fastjson.Unmarshal(body.Bytes(), &review); err != nil {
		return admission.Request{}, err
	} else if review.Request == nil {
		return admission.Request{}, errors.New("the review has no request")
	}
	return admission.Request{AdmissionRequest: *review.Request}, nil
}
