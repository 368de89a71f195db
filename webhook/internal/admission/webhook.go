// Package admission answers the API server's admission reviews.
//
// The stamper is a function of the old and the new object, and of their namespace's labels. It warns
// of nothing, and allows every write, whatever goes wrong. The observer allows every write too.
// Only the two guards can refuse one, and the API server asks them only about namespaces that opted in.
package admission

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-logr/logr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
	"github.com/rollstamp/rollstamp/internal/server/keys"
)

// PathPrefix starts every admission URL.
const PathPrefix = "/admit/"

// Path returns the secret URL path of the chart's webhook with that name. No path can be derived from another, since
// the API server shows the strict webhook's URL to any user whose write it cannot check.
func Path(name, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(name))
	return fmt.Sprintf("%s%s/%x", PathPrefix, name, mac.Sum(nil)[:24])
}

// Config is what the handlers are made from.
type Config struct {
	Signing func() *keys.Signing
	Now     func() time.Time
	// Kinds are those that get stamps.
	Kinds verdict.Kinds
	// Namespace is Rollstamp's own.
	Namespace string
	// NamespaceLabels returns a namespace's labels. It must return quickly, with nil if it cannot read them.
	NamespaceLabels func(ctx context.Context, namespace string) map[string]string
	// ReportAttempt passes an attempt on, without waiting.
	ReportAttempt func(namespace string, attempt attribution.Attempt)
	// Records and Cluster are used only by the one-at-a-time guard.
	Records protocol.Source
	Cluster dynamic.Interface
	Metrics prometheus.Registerer
	Log     logr.Logger
}

// decide answers one review. An error is a fault of Rollstamp's, not of the write.
type decide func(context.Context, admission.Request) (admission.Response, error)

// New returns the admission handler. It answers only on the secret paths,
// since whoever can call it can name any actor.
func New(c Config) http.Handler {
	durations := promauto.With(c.Metrics).NewHistogramVec(prometheus.HistogramOpts{
		Name: "rollstamp_admission_duration_seconds", Help: "Time to decide an admission review.", Buckets: prometheus.ExponentialBuckets(0.0001, 3, 10),
	}, []string{"webhook", "result"})
	hooks := map[string]http.Handler{}
	for name, h := range map[string]struct {
		decide
		failsClosed bool
	}{
		"stamp":             {decide: stamper{kinds: c.Kinds, signing: c.Signing, now: c.Now, namespaceLabels: c.NamespaceLabels}.decide},
		"observe":           {decide: observer{kinds: c.Kinds, reportAttempt: c.ReportAttempt}.decide},
		"observe-namespace": {decide: observer{kinds: c.Kinds, reportAttempt: c.ReportAttempt}.decide},
		"one-at-a-time":     {decide: c.guard(oneAtATime{signing: c.Signing, records: c.Records, cluster: c.Cluster}.decide)},
		"strict":            {decide: c.guard(strict{signing: c.Signing}.decide), failsClosed: true},
	} {
		handler := applyFailurePolicy(h.decide, h.failsClosed, durations.MustCurryWith(prometheus.Labels{"webhook": name}))
		hooks[name+".rollstamp.dev"] = serveReviews(handler, c.Log.WithValues("webhook", name))
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, PathPrefix), "/")
		if hooks[name] == nil || !hmac.Equal([]byte(r.URL.Path), []byte(Path(name, c.Signing().Path))) {
			http.NotFound(w, r)
			return
		}
		hooks[name].ServeHTTP(w, r)
	})
}

// guard exempts dry runs, kube-system and Rollstamp's own namespace. It repeats the chart's exemptions, so that no
// edit of the webhook configuration can block the writes that would repair the cluster.
func (c Config) guard(next decide) decide {
	return func(ctx context.Context, req admission.Request) (admission.Response, error) {
		if ptr.Deref(req.DryRun, false) || slices.Contains([]string{metav1.NamespaceSystem, c.Namespace}, req.Namespace) {
			return admission.Allowed(""), nil
		}
		return next(ctx, req)
	}
}

// applyFailurePolicy allows the write after an error or a panic, unless failsClosed is set.
// controller-runtime would deny it, and no failurePolicy overrides a denial.
func applyFailurePolicy(next decide, failsClosed bool, durations prometheus.ObserverVec) admission.HandlerFunc {
	return func(ctx context.Context, req admission.Request) (response admission.Response) {
		began := time.Now()
		var err error
		defer func() {
			if r := recover(); r != nil {
				err = fmt.Errorf("panic: %v", r)
			}
			// Most reviews log nothing, and are spared the formatting of the request's fields.
			log := func() logr.Logger { return admission.DefaultLogConstructor(logr.FromContextOrDiscard(ctx), &req) }
			result := "allowed"
			switch {
			case err != nil:
				log().Error(err, "Cannot decide a review")
				if response, result = admission.Allowed(""), "error"; failsClosed {
					response = admission.Errored(http.StatusInternalServerError, err)
				}
			case !response.Allowed:
				log().Info("Refused a write", "cause", response.Result.Message)
				result = "refused"
			case len(response.Patches) > 0:
				result = "patched"
			}
			durations.WithLabelValues(result).Observe(time.Since(began).Seconds())
		}()
		response, err = next(ctx, req)
		return response
	}
}
