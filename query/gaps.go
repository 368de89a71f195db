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
	// maxLag is how far behind a recorder may be for what it says of an open rollout to be acted on.
	maxLag = 7 * time.Second
	// lagPrecision is how much older a recorder's view can be than the lag that it reports.
	lagPrecision = 2 * time.Second
)

// current returns once the recorder is up to date, and otherwise fails as for any outage.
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

// isBehind asks only once.
func (c *Client) isBehind(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, finalReadTimeout)
	defer cancel()
	status, err := c.source.Status(ctx)
	return err != nil || c.source.whyBehind(status.Recorder, time.Now().Add(-maxLag)) != nil
}

// confirm makes sure of an answer that a recorder which lags or has stopped would leave standing. A cluster has done that for a workload's name.
func (c *Client) confirm(ctx context.Context, t Target, r *v1.RolloutRecord) (*v1.RolloutRecord, error) {
	// A waiter goes on from Progressing anyway.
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
	// A list of one workload reflects every write so far, such as the resume that ends a hold. A caller who may only get does without.
	if _, err := ask(ctx, c, func(ctx context.Context) (*v1.RolloutRecordList, error) {
		return c.source.List(ctx, r.Namespace, metav1.ListOptions{FieldSelector: sameWorkload(r).String(), Limit: 1})
	}); err != nil && !apierrors.IsForbidden(err) {
		return nil, c.explain(ctx, err, r.Namespace)
	}
	return c.byID(ctx, t.ID)
}

// explainMissing is what to make of a write that has no record. Before it is called Unknown, or a waiter gives up on it,
// the recorder must have seen everything up to now, and lookUp is repeated. It returns a stand-in if the write lies in a gap.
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

// unrecorded stands in for the record of a write that was made in a gap. It is nil if the write was not.
func unrecorded(gaps []v1.Gap, written time.Time) *v1.RolloutRecord {
	// An outage's gap is stated with a margin, so it can reach over a write that was recorded and then lost.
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

// lostSince stands in for a record that was there and no longer is, if the history has been lost.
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

// adoptedAfterLoss reports whether a record stands for pods whose own rollout may have had a verdict already.
func adoptedAfterLoss(r *v1.RolloutRecord) bool {
	return slices.ContainsFunc(r.Status.Timeline, func(e v1.Event) bool { return e.Type == v1.EventGap && e.Reason == v1.ReasonHistoryLost })
}

func issuedAt(id string) time.Time {
	_, issued, _ := stamp.ParseID(id) // an ID that cannot be read lies before every gap but a loss
	return issued
}

// unobserved stands in for the record that a generation in a gap never got. It has no ID.
func unobserved(neighbour *v1.RolloutRecord, generation int64) *v1.RolloutRecord {
	return &v1.RolloutRecord{
		ObjectMeta: metav1.ObjectMeta{Namespace: neighbour.Namespace},
		Spec:       v1.RolloutRecordSpec{Cluster: neighbour.Spec.Cluster, Workload: neighbour.Spec.Workload, Generation: generation, StartedAt: neighbour.Spec.StartedAt},
		Status: v1.RolloutRecordStatus{
			State: v1.StateUnknown, Reason: v1.ReasonUnobserved, ObservedGeneration: generation,
			Message: fmt.Sprintf("generation %d passed while the recorder was not watching", generation),
		},
	}
}
