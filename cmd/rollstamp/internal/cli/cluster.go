package cli

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/query"
)

const (
	// requestTimeout allows for the server's own wait for an ID that is on its way.
	requestTimeout = 20 * time.Second
	retryInterval  = 250 * time.Millisecond
	// firstContactPatience is short, since a server that has never answered is likely the wrong one.
	firstContactPatience = 3 * time.Second
	outagePatience       = 10 * time.Second
	// startPatience is how long after an outage a refusal is not yet believed.
	startPatience = 10 * time.Second
)

// cluster asks one cluster's Rollstamp, through outages.
type cluster struct {
	client query.Source
	// Either config is set, or db names the backup or the database that stands in for a cluster.
	config *rest.Config
	db     string
	// clock tells the time that records are dated by.
	clock *clock.Clock
	// namespace is the one of the flag or the kubeconfig.
	namespace string
	display   *display
	// patient makes an outage last as long as the context allows.
	patient bool
	reached atomic.Bool
	kept    keptLogs
}

// ask repeats a request while its failure may pass.
func ask[T any](ctx context.Context, c *cluster, request func(context.Context) (T, error)) (T, error) {
	// A server that has shown its certificate is the right one, even if its first answer hangs.
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{TLSHandshakeDone: func(_ tls.ConnectionState, err error) {
		if err == nil {
			c.reached.Store(true)
		}
	}})
	began := time.Now()
	var failure error
	var failedAt time.Time
	for noticed := false; ; {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		result, err := request(attempt)
		cancel()
		var status apierrors.APIStatus
		if err == nil || errors.As(err, &status) {
			c.reached.Store(true)
		}
		if ctx.Err() != nil && err != nil && failure != nil {
			return result, failure // it names the cause, and the time-out does not
		}
		if err != nil && transient(err) {
			failure, failedAt = err, time.Now()
		}
		switch waited := time.Since(began); {
		case err == nil, c.db != "", !transient(err) && (time.Since(failedAt) > startPatience || !mayBeStarting(err)),
			!c.reached.Load() && waited > firstContactPatience,
			!c.patient && waited > outagePatience:
			return result, err
		case c.patient && c.reached.Load() && !noticed && waited > time.Second:
			noticed = true
			c.display.say("Rollstamp is not answering (%v); still trying", query.Cause(err))
		}
		if !pause(ctx, retryInterval) {
			return result, err
		}
	}
}

func transient(err error) bool {
	var status apierrors.APIStatus
	return !errors.As(err, &status) || status.Status().Code >= 500 || apierrors.IsTooManyRequests(err)
}

// mayBeStarting reports whether an API server could say this only because it has yet to load its roles, accounts or APIs.
func mayBeStarting(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsUnexpectedServerError(err)
}

// explain turns a failed request into one sentence with the cause and the next step.
func (c *cluster) explain(ctx context.Context, err error, namespace string) error {
	var status apierrors.APIStatus
	switch {
	case c.fleet() != nil:
		return err
	case c.db != "":
		return cannotRead(c.db, err)
	case !errors.As(err, &status):
		return fmt.Errorf("no answer from the cluster at %s (%w); check the network, --kubeconfig and --context", c.config.Host, query.Cause(err))
	case apierrors.IsUnauthorized(err):
		return errors.New("the cluster does not accept your credentials; log in again, or check --kubeconfig and --context")
	case transient(err):
		return fmt.Errorf("no answer from Rollstamp (%w); try again, or find out why with: rollstamp doctor", err)
	case c.notInstalled(ctx):
		return fmt.Errorf("the cluster at %s does not have Rollstamp installed; install its Helm chart, or check --context", c.config.Host)
	case apierrors.IsForbidden(err) && namespace == "":
		return errors.New("you have no permission to read rolloutrecords.rollstamp.dev in all namespaces; name one with -n, or ask for that right")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you have no permission to read rolloutrecords.rollstamp.dev in namespace %q; ask for the view role there, or for get, list and watch on them", namespace)
	}
	return fmt.Errorf("the cluster refused the question: %w", err)
}

func (c *cluster) notInstalled(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, firstContactPatience)
	defer cancel()
	client, remote := c.client.(*query.Client)
	return remote && apierrors.IsNotFound(client.Discover(ctx))
}

// pause reports whether the time passed before the context ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
