package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	// maxLag is how far the recorder may lag before the client stops trusting that an open rollout is still open.
	maxLag = 7 * time.Second
	// lagPrecision is how much older a recorder's view can be than the lag that it reports.
	lagPrecision = 2 * time.Second
)

// current returns the recorder's status once the recorder is up to date. A lag is retried and reported like an outage.
func (c *Client) current(ctx context.Context) (*v1.RecorderStatus, error) {
	return c.currentAsOf(ctx, time.Now().Add(-maxLag))
}

func (c *Client) currentAsOf(ctx context.Context, moment time.Time) (*v1.RecorderStatus, error) {
	c.source.awaitStatus(ctx, moment)
	return ask(ctx, c, func(ctx context.Context) (*v1.RecorderStatus, error) {
		status, err := c.source.Status(ctx)
		if err == nil {
			err = c.source.whyBehind(status.Recorder, moment)
		}
		return status.Recorder, err
	})
}

// isBehind reports whether the recorder lags or cannot be reached. It does not retry.
func (c *Client) isBehind(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, finalReadTimeout)
	defer cancel()
	status, err := c.source.Status(ctx)
	return err != nil || c.source.whyBehind(status.Recorder, time.Now().Add(-maxLag)) != nil
}

// confirm checks that a record is not stale because the recorder lags or has stopped, and returns its current version.
// A lookup by workload name in a cluster needs no check, since the server has already caught up for it.
func (c *Client) confirm(ctx context.Context, t Target, r *v1.RolloutRecord) (*v1.RolloutRecord, error) {
	// A caller that waits will follow a Progressing rollout anyway, so a stale version does no harm.
	open := !r.Status.State.Final() && (!c.patient || r.Status.State == v1.StateHeld)
	if open || t.ID == "" {
		if err := c.source.requireCurrent(r); err != nil {
			return nil, err
		}
	}
	switch {
	case t.ID == "" || r.Status.State.Final():
		return r, nil
	case open:
		if _, err := c.current(ctx); err != nil {
			return nil, c.explain(ctx, err, r.Namespace)
		}
	}
	// Listing one workload makes the server catch up with every write so far, such as a resume that ends a hold.
	// The step is skipped for a caller without the right to list.
	if _, err := ask(ctx, c, func(ctx context.Context) (*v1.RolloutRecordList, error) {
		return c.source.List(ctx, r.Namespace, metav1.ListOptions{FieldSelector: sameWorkload(r).String(), Limit: 1})
	}); err != nil && !apierrors.IsForbidden(err) {
		return nil, c.explain(ctx, err, r.Namespace)
	}
	return c.byID(ctx, t.ID)
}

// explainMissing handles a write that has no record. It waits for the recorder to catch up, and then calls lookUp again.
// If the write would be Unknown, or the caller is waiting, the recorder must have seen everything up to now.
// It returns a placeholder record if the write lies in a gap.
func (c *Client) explainMissing(ctx context.Context, what string, written time.Time, lookUp func() (found bool)) (*v1.RolloutRecord, error) {
	missed := time.Now()
	recorder, err := c.current(ctx)
	if err == nil && (c.patient || unrecorded(recorder.Gaps, written) != nil) {
		recorder, err = c.currentAsOf(ctx, missed)
	}
	if err != nil {
		return nil, c.explain(ctx, err, c.namespace)
	}
	if !lookUp() && recorder.PrunedBefore != nil && written.Before(recorder.PrunedBefore.Time) {
		return nil, fmt.Errorf("%s is older than the history, which is pruned before %s; ask a backup from then, with --db", what, wording.Time(recorder.PrunedBefore.Time))
	}
	return unrecorded(recorder.Gaps, written), nil
}

// gapOver returns a gap that covers some of a period, or nil.
func gapOver(gaps []v1.Gap, from, to time.Time) *v1.Gap {
	if i := slices.IndexFunc(gaps, func(gap v1.Gap) bool { return gap.To.After(from) && (gap.From == nil || gap.From.Time.Before(to)) }); i >= 0 {
		return &gaps[i]
	}
	return nil
}

// unrecorded returns a placeholder record for a write that was made in a gap, and nil for any other write.
func unrecorded(gaps []v1.Gap, written time.Time) *v1.RolloutRecord {
	// Losses are checked first. An outage's gap includes a margin, so it can also cover a write that was recorded and then lost.
	gap := cmp.Or(gapOver(timeline.Losses(gaps), written, written), gapOver(gaps, written, written))
	if i := slices.IndexFunc(gaps, func(gap v1.Gap) bool { return gap.IssuedUntil != nil && gap.IssuedUntil.After(written) }); gap == nil && i >= 0 {
		gap = &gaps[i]
	}
	if gap == nil {
		return nil
	}
	message := "it has no record, and dates from a time when the recorder was not watching"
	if gap.Reason == v1.ReasonHistoryLost {
		message = fmt.Sprintf("it has no record, and history from before %s was lost", wording.Time(gap.To.Time))
	}
	return &v1.RolloutRecord{
		Spec:   v1.RolloutRecordSpec{StartedAt: metav1.NewMicroTime(written)},
		Status: v1.RolloutRecordStatus{State: v1.StateUnknown, Reason: gap.Reason, Message: message},
	}
}

// lostSince returns a placeholder for a record that has disappeared because history was lost, and otherwise nil.
func (c *Client) lostSince(ctx context.Context, was *v1.RolloutRecord, now error) *v1.RolloutRecord {
	if !apierrors.IsNotFound(now) || mayBeStarting(now) {
		return nil
	}
	recorder, err := c.current(ctx)
	if err != nil {
		return nil
	}
	lost := unrecorded(timeline.Losses(recorder.Gaps), time.Time{})
	if lost != nil {
		lost.ObjectMeta, lost.Spec = was.ObjectMeta, was.Spec
	}
	return lost
}

// adoptedAfterLoss reports whether the workload was adopted after history was lost. The original rollout of its pods may have had a verdict.
func adoptedAfterLoss(r *v1.RolloutRecord) bool {
	return slices.ContainsFunc(r.Status.Timeline, func(e v1.Event) bool { return e.Type == v1.EventGap && e.Reason == v1.ReasonHistoryLost })
}

func issuedAt(id string) time.Time {
	_, issued, _ := stamp.ParseID(id) // an invalid ID gives the zero time, which only a gap of lost history covers
	return issued
}

// unobserved returns a placeholder record, with no ID, for a generation that passed in a gap.
func unobserved(neighbour *v1.RolloutRecord, generation int64) *v1.RolloutRecord {
	return &v1.RolloutRecord{
		ObjectMeta: metav1.ObjectMeta{Namespace: neighbour.Namespace},
		Spec:       v1.RolloutRecordSpec{Cluster: neighbour.Spec.Cluster, Workload: neighbour.Spec.Workload, Generation: generation, StartedAt: neighbour.Spec.StartedAt},
		Status: v1.RolloutRecordStatus{
			State: v1.StateUnknown, Reason: v1.ReasonUnobserved, ObservedGeneration: generation,
			Message: fmt.Sprintf("generation %d passed while Rollstamp was not watching", generation),
		},
	}
}
