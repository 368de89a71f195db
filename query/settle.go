package query

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/wording"
)

func completedAt(r *v1.RolloutRecord) time.Time {
	return cmp.Or(r.Status.RecoveredAt, r.Status.FinishedAt).Time
}

// settledAt is when, by the records' clock, a completed rollout's pods have stayed up for long enough.
func (w *waiter) settledAt(a *answer) time.Time { return completedAt(a.record).Add(w.Settle) }

// degradedBy reports whether a pod went wrong before a moment.
// After an outage the recorder notes that late, so the problem's own start time counts too.
func degradedBy(r *v1.RolloutRecord, moment time.Time) bool {
	since := timeline.Degradation(r).Since
	return r.Status.DegradedAt != nil && (r.Status.DegradedAt.Time.Before(moment) || (!since.IsZero() && since.Time.Before(moment)))
}

// unseenBy reports whether an event may have happened unseen between from and to: a gap overlaps that period, and the event was noticed by the gap's
// end.
func unseenBy(gaps []v1.Gap, from, to time.Time, noticed *metav1.MicroTime) bool {
	gap := gapOver(gaps, from, to)
	return gap != nil && noticed != nil && !noticed.After(gap.To.Time)
}

// judgeSettling decides whether the pods stayed up for the Settle period.
// It also reads the workload's later records, since pod problems are recorded on the latest rollout.
func (w *waiter) judgeSettling(ctx context.Context, a *answer) error {
	recorder, err := a.requireCurrent(ctx, time.Now().Add(-lagPrecision))
	if err != nil {
		return err
	}
	end := w.settledAt(a)
	var later []*v1.RolloutRecord
	s, err := a.client.search(ctx, a.record.Namespace, sameWorkload(a.record), func(_, r *v1.RolloutRecord) bool {
		if r.Spec.StartedAt.Time.Before(end) || r.Name == a.record.Name {
			later = append([]*v1.RolloutRecord{r}, later...)
		}
		return r.Name == a.record.Name
	})
	if err != nil {
		return err
	}
	if s.found != nil {
		w.update(a, s.found)
	}
	within := fmt.Sprintf(" within the %s of --settle", w.Settle)
	for _, r := range later {
		switch status := r.Status; {
		case r.Spec.TemplateDigest != a.record.Spec.TemplateDigest:
			a.override = &override{ExitSuperseded, "Not settled", "rollout " + r.Name + " replaced it" + within}
			a.replacedBy = r.Name
		case degradedBy(r, end):
			a.override = &override{ExitFailed, "Not settled", wording.Problem(*timeline.Degradation(r)) + within}
			a.found = []v1.Problem{*timeline.Degradation(r)}
		case status.WorkloadDeletedAt != nil && status.WorkloadDeletedAt.Time.Before(end):
			a.override = &override{ExitDeleted, "Not settled", "the workload was deleted" + within}
		case emptiedWithin(r, completedAt(a.record), end):
			a.override = &override{ExitHeld, "Not settled", "it was scaled to zero" + within}
		case unseenBy(recorder.Gaps, completedAt(a.record), end, cmp.Or(status.DegradedAt, status.WorkloadDeletedAt)):
			a.override = &override{ExitUnknown, "Unknown", "a pod went wrong or the workload was deleted while the recorder was not watching, perhaps" + within}
		default:
			continue
		}
		return nil
	}
	// When a pipeline is retried, the Settle period is long past. Pods that went wrong after it and are still unavailable must not pass.
	if !a.byID && a.record.Status.DegradedAt != nil && a.record == s.newest {
		live, err := a.client.readWorkload(ctx, a.record)
		if err != nil {
			return fmt.Errorf("a pod of %s went wrong, and whether it still is cannot be read: %w", wording.WorkloadName(a.record), protocol.Cause(err))
		}
		if now := live.Status; now.Available < now.Wanted {
			a.override = &override{ExitFailed, "Not settled", fmt.Sprintf("%s, and only %d of %d pods are available", wording.Problem(*timeline.Degradation(a.record)), now.Available, now.Wanted)}
			return nil
		}
	}
	a.remarks = append(a.remarks, settledRemark+w.Settle.String())
	return nil
}

const settledRemark = "its pods stayed up for "

func isSettledRemark(remark string) bool { return strings.HasPrefix(remark, settledRemark) }

// emptiedWithin reports whether a record shows its workload being scaled to zero in a period.
func emptiedWithin(r *v1.RolloutRecord, from, to time.Time) bool {
	return slices.ContainsFunc(r.Status.Timeline, func(e v1.Event) bool {
		none := (e.Replicas != nil && *e.Replicas == 0) || (e.Pods != nil && e.Pods.Wanted == 0)
		return none && e.Time.After(from) && e.Time.Time.Before(to)
	})
}
