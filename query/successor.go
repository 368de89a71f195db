package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// successor returns the rollout to wait for instead of a's, or nil. The images are those of the rollout that the caller asked about.
func (w *waiter) successor(ctx, waiting context.Context, a *answer, images []string) (*answer, error) {
	id := cmp.Or(a.record.Status.SupersededBy, a.replacedBy)
	if id == "" || a.aside || a.takenBack {
		return nil, nil
	}
	// A restart that supersedes a change still deploys that change, so it is followed even without Follow.
	// A restart that supersedes a plain restart is not.
	isChange := !a.byID && (a.restarted != nil || !workload.OnlyRestarts(&a.record.Spec))
	if a.reload != nil {
		isChange = a.reload.Stands(ctx)
	}
	if !w.Follow && !isChange {
		return nil, nil
	}
	c := a.client
	next, err := c.get(waiting, a.record.Namespace, id)
	if waiting.Err() != nil {
		look, cancel := context.WithTimeout(ctx, finalReadTimeout)
		defer cancel()
		next, err = c.get(look, a.record.Namespace, id)
	}
	if apierrors.IsNotFound(err) && !w.Follow {
		return nil, nil // its record was lost, so nothing shows that it was a restart
	} else if err != nil {
		return nil, c.explain(ctx, err, a.record.Namespace)
	}

	following := &answer{record: next, client: c, byID: a.byID}
	switch actor := wording.ActorName(next.Spec.Actor); {
	case isChange && workload.OnlyRestarts(&next.Spec):
		following.own, following.wrote, following.restarted = a.own, a.wrote, slices.Concat(a.restarted, []string{a.record.Spec.TemplateDigest})
		following.reload = a.reload
		following.remarks = []string{fmt.Sprintf("this is %s's restart of rollout %s, and so decides in its place", actor, a.record.Name)}
	case w.Follow:
		following.remarks = []string{fmt.Sprintf("this is %s's rollout, which %s", actor, carries(next, images))}
	default:
		return nil, nil
	}
	c.say("%s: going on with %s: %s", wording.WorkloadName(next), next.Name, following.remarks[0])
	a.aside = true
	return following, nil
}

func carries(r *v1.RolloutRecord, images []string) string {
	if lost := slices.DeleteFunc(slices.Clone(images), func(image string) bool { return slices.Contains(r.Spec.Images, image) }); len(lost) > 0 {
		return "no longer carries your " + strings.Join(lost, ", ")
	}
	return "still carries your images"
}
