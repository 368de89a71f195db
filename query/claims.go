package query

import (
	"context"
	"maps"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// claim attaches claims to a rollout of the caller's own. It only warns if it fails: a verdict does not depend on claims.
func (a *answer) claim(ctx context.Context, claims v1.Claims) {
	if !a.client.isStandalone() {
		a.awaitActor(ctx)
	}
	r, c := a.record, a.client
	if !a.own || r.Spec.Actor == nil || len(claims) == 0 || maps.Equal(r.Status.Claims, claims) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, outagePatience)
	defer cancel()
	claimed, err := ask(ctx, c, func(ctx context.Context) (*v1.RolloutRecord, error) {
		if err := c.source.Claim(ctx, r.Namespace, r.Name, "", claims); err != nil {
			return nil, err
		}
		return c.source.Get(ctx, r.Namespace, r.Name)
	})
	switch {
	case err == nil:
		a.record = claimed
	case apierrors.IsForbidden(err):
		c.say("%s: no claims were attached; that takes the rollout's own actor, with the right to create rolloutrecords/claims", wording.WorkloadName(r))
	default:
		c.say("%s: no claims were attached: %v", wording.WorkloadName(r), protocol.Cause(err))
	}
}

// actorDelay is how long after an unstamped write its actor may still be added.
const actorDelay = 3 * time.Second

// awaitActor waits until the record of the caller's write has an actor, which claims and reports need. It gives up without an error.
func (a *answer) awaitActor(ctx context.Context) {
	c := a.client
	ctx, cancel := context.WithTimeout(ctx, min(actorDelay, a.record.Spec.StartedAt.Add(actorDelay).Sub(c.clock.Now())))
	defer cancel()
	for a.own && a.record.Spec.Actor == nil && clock.Pause(ctx, actorDelay/30) {
		if record, err := c.source.Get(ctx, a.record.Namespace, a.record.Name); err == nil {
			a.record = record
		}
	}
}
