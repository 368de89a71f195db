package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// replyProof is what the client knows about a reply from sources other than the reply itself.
type replyProof int

const (
	noProof replyProof = iota
	// notOvertaken means that the live workload still had the reply's generation when the client checked.
	notOvertaken
	// seenCommitted means that the client itself saw the write succeed.
	seenCommitted
)

// checkReply reads the live workload to tell apart two replies that look alike. One is the reply to a write that changed nothing.
// The other is the output of `kubectl rollout undo`, which shows the version before its own write.
// It returns noProof if the caller may not get the workload.
func (c *Client) checkReply(ctx context.Context, w *workload.Workload) replyProof {
	config, err := c.source.kubeconfig()
	if w == nil || !w.Observed() || err != nil {
		return noProof
	}
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return noProof
	}
	live, err := client.Resource(w.Kind.Resource()).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil || live.GetUID() != w.UID || live.GetGeneration() != w.Generation {
		return noProof
	}
	return notOvertaken
}

// byReply finds the rollout that the API server's reply to a write belongs to.
// It goes by UID and generation. The live object's stamp may already be someone else's.
// Unless the reply is known to be of a committed version, it must agree with what was recorded.
func (c *Client) byReply(ctx context.Context, w *workload.Workload, known replyProof) (*v1.RolloutRecord, error) {
	t, committed := targetOf(w), known == seenCommitted
	selector := t.fields()
	selector[v1.FieldWorkloadUID] = string(w.UID)
	// next is the rollout of the following generation, if that started within the last minute.
	var next *v1.RolloutRecord
	find := func() (search, error) {
		return c.search(ctx, w.Namespace, selector, func(_, r *v1.RolloutRecord) bool {
			if r.Spec.Generation == w.Generation+1 && r.Spec.Cause != v1.CauseScale && r.Spec.Cause != v1.CauseAdopted && c.clock.Now().Sub(r.Spec.StartedAt.Time) < time.Minute {
				next = r
			}
			return r.Spec.Generation <= w.Generation || inGap(r, w.Generation)
		})
	}
	s, err := find()
	if err == nil && s.newest == nil && !issuedAt(w.ID).IsZero() {
		// The server cannot catch up with a workload that has been deleted. Locating the stamp's ID makes it wait for the record instead.
		if _, unknown := c.locate(ctx, w.ID); unknown == nil {
			s, err = find()
		} else if protocol.Transient(unknown) {
			err = c.explain(ctx, unknown, w.Namespace)
		}
	}
	var placeholder *v1.RolloutRecord
	var outage error
	if err == nil && s.newest == nil {
		placeholder, outage = c.explainMissing(ctx, t.String(), cmp.Or(w.Created, issuedAt(w.ID)), func() bool {
			s, err = find()
			return err != nil || s.newest != nil
		})
	}
	switch {
	case err != nil || outage != nil:
		return nil, cmp.Or(err, outage)
	case c.isStandalone() && (s.found == nil || inGap(s.found, w.Generation)):
		return unwatched(w, s.newest), nil
	case s.newest == nil && placeholder != nil:
		// The workload may have been created and deleted while the recorder was not watching.
		placeholder.Namespace, placeholder.Spec.Generation = w.Namespace, w.Generation
		placeholder.Spec.Workload = w.Reference()
		return placeholder, nil
	case s.newest == nil:
		return nil, fmt.Errorf("no %s with UID %s is recorded in namespace %q; check that --context names the cluster that replied", t, w.UID, w.Namespace)
	case s.found == nil || s.passesOver(w.Generation):
		return nil, errBeforeHistory(t, w.Generation)
	case inGap(s.found, w.Generation):
		return unobserved(s.found, w.Generation), nil
	case !w.Observed() && s.found.Spec.Generation == w.Generation && adoptedAfterLoss(s.found):
		if lost, err := c.source.Get(ctx, w.Namespace, w.ID); err == nil && lost.Status.ObservedGeneration == w.Generation && lost.Status.State == v1.StateUnknown {
			return lost, nil
		}
		return unobserved(s.found, w.Generation), nil
	case committed && w.Generation <= s.found.Status.ObservedGeneration:
		return s.found, nil
	case committed, w.Deleting && w.Generation > s.found.Status.ObservedGeneration:
		return nil, fmt.Errorf("generation %d of %s is not recorded, as happens to a write while it is being deleted", w.Generation, t)
	}
	if err := c.source.requireGeneration(t, s.found.Status.ObservedGeneration, w.Generation); err != nil {
		return nil, err
	}
	switch {
	case next != nil && w.Observed() && known != notOvertaken && c.revertsTemplate(ctx, next):
		return nil, fmt.Errorf("this is %s from just before a rollback, as `kubectl rollout undo` prints it; run that under `rollstamp run`, or ask about %s or %s",
			t, next.Name, s.found.Name)
	case !agrees(s.found, w):
		return nil, fmt.Errorf("the cluster never stored this version of %s (generation %d), so it is a dry run's reply or was edited; write it without --dry-run, and pass that reply", t, w.Generation)
	}
	return s.found, nil
}

// agrees reports whether a reply is the version that was committed at its
// generation. A dry run's reply names a generation that a real write may since have taken.
func agrees(r *v1.RolloutRecord, w *workload.Workload) bool {
	if w.Generation > r.Status.ObservedGeneration {
		return false
	}
	var stamps, digests []string
	for _, event := range r.Status.Timeline {
		if event.Generation != w.Generation {
			continue
		}
		if event.Type == v1.EventStarted && timeline.Stamped(r) {
			stamps = append(stamps, r.Name)
		} else if event.Type == v1.EventJoined && event.Actor != nil && event.Actor.Username != "" {
			stamps = append(stamps, event.ID)
		}
		if event.SpecDigest != "" {
			digests = append(digests, event.SpecDigest)
		}
	}

	stamped := slices.Contains(stamps, w.ID)
	switch {
	case len(stamps) > 0 && !stamped:
		return false
	case len(r.Spec.Images) > 0 && !slices.Equal(r.Spec.Images, w.Spec.Images):
		return false
	case stamped && (!w.Observed() || len(digests) == 0):
		// Only a committed write returns the recorded stamp. The spec digest may still differ, if an older kubectl dropped fields.
		return true
	case len(digests) > 0:
		return slices.Contains(digests, w.Spec.Digest)
	}
	return w.Spec.Template == r.Spec.TemplateDigest
}

// startedBy reports whether a rollout began with the write that made w, as opposed to being joined by it.
func startedBy(r *v1.RolloutRecord, w *workload.Workload) bool {
	return r.Name != "" && r.Spec.Generation == w.Generation && r.Spec.Cause != v1.CauseAdopted && (r.Name == w.ID || !timeline.Stamped(r))
}

// revertsTemplate reports whether a rollout went back to an earlier template.
// The cause is Rollback only if that template had run, so earlier records are searched too. A failed search counts as true.
func (c *Client) revertsTemplate(ctx context.Context, r *v1.RolloutRecord) bool {
	if r.Spec.Cause == v1.CauseRollback {
		return true
	}
	s, err := c.search(ctx, r.Namespace, sameWorkload(r), func(_, earlier *v1.RolloutRecord) bool {
		return earlier.Spec.Generation < r.Spec.Generation && earlier.Spec.TemplateDigest == r.Spec.TemplateDigest
	})
	return err != nil || s.found != nil
}
