package cli

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/ci"
	"github.com/rollstamp/rollstamp/internal/query"
)

// claimer says which job made the rollouts that the caller's own writes started.
type claimer struct {
	pairs  []string
	claims v1.Claims
}

func (cl *claimer) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringArrayVar(&cl.pairs, "claim", nil, "attach KEY=VALUE to the rollouts that your writes start, beside the CI job's URL, run ID and commit")
}

func (cl *claimer) validate() error {
	typed, err := parseClaims(cl.pairs)
	if err != nil {
		return err
	}
	cl.claims = ci.Claims(os.Getenv)
	maps.Copy(cl.claims, typed)
	return cl.claims.Validate()
}

func parseClaims(pairs []string) (v1.Claims, error) {
	claims := v1.Claims{}
	for _, pair := range pairs {
		key, value, found := strings.Cut(pair, "=")
		if !found {
			return nil, fmt.Errorf("--claim takes KEY=VALUE, not %q", pair)
		}
		claims[strings.TrimSpace(key)] = strings.TrimSpace(value)
	}
	return claims, claims.Validate()
}

// attach only warns if it fails: a verdict does not depend on claims.
func (cl *claimer) attach(ctx context.Context, a *answer) {
	a.awaitActor(ctx)
	r, c := a.record, a.cluster
	if !a.own || r.Spec.Actor == nil || len(cl.claims) == 0 || maps.Equal(r.Status.Claims, cl.claims) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, outagePatience)
	defer cancel()
	claimed, err := ask(ctx, c, func(ctx context.Context) (*v1.RolloutRecord, error) {
		if err := c.client.Claim(ctx, r.Namespace, r.Name, "", cl.claims); err != nil {
			return nil, err
		}
		return c.client.Get(ctx, r.Namespace, r.Name)
	})
	switch {
	case err == nil:
		a.record = claimed
	case apierrors.IsForbidden(err):
		c.display.say("%s: no claims were attached; that takes the rollout's own actor, with the right to create rolloutrecords/claims", query.WorkloadName(r))
	default:
		c.display.say("%s: no claims were attached: %v", query.WorkloadName(r), query.Cause(err))
	}
}

// actorDelay is how long after an unstamped write its actor may still be added.
const actorDelay = 3 * time.Second

// awaitActor waits for the caller's own write to be credited, since claims and reports need that. It gives up quietly.
func (a *answer) awaitActor(ctx context.Context) {
	c := a.cluster
	ctx, cancel := context.WithTimeout(ctx, min(actorDelay, a.record.Spec.StartedAt.Add(actorDelay).Sub(c.clock.Now())))
	defer cancel()
	for a.own && a.record.Spec.Actor == nil && pause(ctx, actorDelay/30) {
		if record, err := c.client.Get(ctx, a.record.Namespace, a.record.Name); err == nil {
			a.record = record
		}
	}
}

func describeClaims(claims v1.Claims) []string {
	var pairs []string
	for _, key := range slices.Sorted(maps.Keys(claims)) {
		pairs = append(pairs, key+"="+claims[key])
	}
	return pairs
}
