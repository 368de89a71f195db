package query

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http/httptrace"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

const (
	// requestTimeout leaves time for the server, which waits a while for an ID that is not recorded yet.
	requestTimeout = 20 * time.Second
	retryInterval  = 250 * time.Millisecond
	// firstContactPatience is short, since a server that has never answered is likely the wrong one.
	firstContactPatience = 3 * time.Second
	outagePatience       = 10 * time.Second
	// startPatience is how long after an outage a refusal is retried, since the API server may still be starting.
	startPatience = 10 * time.Second
)

// ask sends a request, and retries it while the error may be transient.
func ask[T any](ctx context.Context, c *Client, request func(context.Context) (T, error)) (T, error) {
	// A completed TLS handshake shows that this is the right server, even if its first response hangs.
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
			return result, failure // the earlier failure names the cause, and the time-out does not
		}
		if err != nil && protocol.Transient(err) {
			failure, failedAt = err, time.Now()
		}
		switch waited := time.Since(began); {
		case err == nil, !c.source.hasOutages(), !protocol.Transient(err) && (time.Since(failedAt) > startPatience || !mayBeStarting(err)),
			!c.reached.Load() && waited > firstContactPatience,
			!c.patient && waited > outagePatience:
			return result, err
		case c.patient && c.reached.Load() && !noticed && waited > time.Second:
			noticed = true
			c.say("Rollstamp is not answering (%v); still trying", protocol.Cause(err))
		}
		if !clock.Pause(ctx, retryInterval) {
			return result, err
		}
	}
}

// mayBeStarting reports whether the error could come from an API server that has not yet loaded its roles, service accounts or APIs.
func mayBeStarting(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsUnauthorized(err) || apierrors.IsUnexpectedServerError(err)
}

// explain turns a failed request into one sentence with the cause and the next step.
func (c *Client) explain(ctx context.Context, err error, namespace string) error {
	return explained{c.source.explain(ctx, err, namespace).Error(), protocol.Cause(err)}
}

// explained is a reworded error. It wraps its cause, so that checks such as apierrors.IsForbidden still work.
type explained struct {
	text  string
	cause error
}

func (e explained) Error() string { return e.text }
func (e explained) Unwrap() error { return e.cause }
