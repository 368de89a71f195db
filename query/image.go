package query

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
)

// overtakenWithin is how recently a rollout must have been superseded or deleted to count as the caller's.
// An older rollout is taken to be an earlier deploy of the same image.
const overtakenWithin = 10 * time.Minute

// byImage returns the workload's rollout that has the target's image. A client that is waiting waits for such a rollout to begin.
func (c *Client) byImage(ctx context.Context, t Target) (*v1.RolloutRecord, error) {
	image := t.Image
	for noticed := false; ; noticed = true {
		s, err := c.search(ctx, c.namespace, t.fields(), func(_, r *v1.RolloutRecord) bool {
			return slices.ContainsFunc(r.Spec.Images, func(recorded string) bool { return images.Same(image, recorded) })
		})
		if err != nil {
			return nil, err
		}
		if !noticed && s.newest != nil {
			c.warnOfGitOps(t, s.newest)
		}
		if r := s.found; r != nil {
			current := r == s.newest && r.Status.WorkloadDeletedAt == nil
			cutShort := r.Status.State == v1.StateSuperseded || r.Status.State == v1.StateDeleted
			if current || (cutShort && c.clock.Now().Sub(r.Status.FinishedAt.Time) < overtakenWithin) {
				return r, nil
			}
		}

		missing := fmt.Errorf("no rollout of %s in namespace %q has the image %s; see which have been with: rollstamp history %s", t, c.namespace, image, t)
		if s.found != nil {
			missing = fmt.Errorf("%s no longer has the image %s; for how it went back then, run: rollstamp status %s", t, image, s.found.Name)
		}
		if !c.patient {
			return nil, missing
		}
		if !noticed {
			c.say("%s: waiting for a rollout of %s to begin", t, image)
		}
		c.awaitNewRecord(ctx, t, s.version)
		if ctx.Err() != nil {
			return nil, fmt.Errorf("the time-out passed, and %w", missing)
		}
	}
}

// awaitNewRecord returns when the workload gets a new record, or when the watch ends. The caller searches again in both cases.
func (c *Client) awaitNewRecord(ctx context.Context, t Target, version string) {
	watcher, err := c.source.Watch(ctx, c.namespace, metav1.ListOptions{FieldSelector: t.fields().String(), ResourceVersion: version})
	if err == nil {
		defer watcher.Stop()
		for event := range watcher.ResultChan() {
			if event.Type == watch.Added {
				return
			}
		}
	}
	clock.Pause(ctx, retryInterval)
}

// warnOfGitOps warns that an image does not tell one commit from another.
func (c *Client) warnOfGitOps(t Target, r *v1.RolloutRecord) {
	if kind, _ := gitops.ManagerOf(r.Spec.Owners); kind != nil {
		c.say("warning: %s manages %s, so --image may answer for an earlier commit with the same image; use --commit", kind.Tool, t)
	}
}
