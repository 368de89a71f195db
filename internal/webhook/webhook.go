// Package webhook stamps writes to workloads as the API server admits them.
//
// The handler is a function of the old and the new object. It calls nothing,
// warns of nothing, and allows every write, whatever goes wrong.
package webhook

import (
	"context"
	"crypto/subtle"
	"fmt"
	"net/http"
	"time"

	"github.com/go-logr/logr"
	"gomodules.xyz/jsonpatch/v2"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollstamp/rollstamp/internal/keys"
)

// PathPrefix starts the admission URL. The secret follows it.
const PathPrefix = "/stamp/"

// New returns the admission handler. It answers only on the secret path,
// since whoever can call it can name any actor.
func New(signing func() *keys.Signing, log logr.Logger) (http.Handler, error) {
	hook, err := admission.StandaloneWebhook(
		&admission.Webhook{Handler: allowAlways(stamper{signing: signing, now: time.Now}.patch)},
		admission.StandaloneOptions{Logger: log})
	if err != nil {
		return nil, err
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if subtle.ConstantTimeCompare([]byte(r.URL.Path), []byte(PathPrefix+signing().Path)) != 1 {
			http.NotFound(w, r)
			return
		}
		hook.ServeHTTP(w, r)
	}), nil
}

// allowAlways turns errors and panics into an unstamped write. The library
// would deny it, and no failure policy overrides a denial.
func allowAlways(patch func(admission.Request) ([]jsonpatch.Operation, error)) admission.HandlerFunc {
	return func(ctx context.Context, req admission.Request) (response admission.Response) {
		log := logr.FromContextOrDiscard(ctx)
		defer func() {
			if r := recover(); r != nil {
				log.Error(fmt.Errorf("panic: %v", r), "Admitting the write without a stamp")
				response = admission.Allowed("")
			}
		}()
		operations, err := patch(req)
		if err != nil {
			log.Error(err, "Admitting the write without a stamp")
			return admission.Allowed("")
		}
		return admission.Patched("", operations...)
	}
}
