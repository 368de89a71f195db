package query

import (
	"context"
	"fmt"
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// failIfTakenBack fails a push that the command itself rolled back. Otherwise the successful rollback would make the command pass.
// The steps have one answer for each of t.Writes.
func failIfTakenBack(ctx context.Context, t WorkloadWrites, steps answers) error {
	var pushes []int
	for i, a := range steps {
		if a.own && a.record.Spec.Cause != v1.CauseScale {
			pushes = append(pushes, i)
		}
	}
	// Trailing restarts are skipped, since they restore no earlier template.
	for len(pushes) > 1 && workload.OnlyRestarts(&steps[pushes[len(pushes)-1]].record.Spec) && !t.Writes[pushes[len(pushes)-1]].RollsBack {
		pushes = pushes[:len(pushes)-1]
	}
	if len(pushes) == 0 || steps[0].isBatch() {
		return nil
	}
	last := pushes[len(pushes)-1]
	if t.Deleted {
		// A workload that became healthy and was then deleted, such as a canary, is not a failure.
		if a := steps[last]; t.DeletedAfterWait && (!a.completed() || a.record.Status.Unhealthy != nil) {
			a.takeBack("the command waited for it, and then deleted the workload")
		}
		return nil
	}
	if len(pushes) < 2 {
		return nil
	}
	pushed, back := pushes[len(pushes)-2], steps[last].record
	waited := slices.ContainsFunc(t.Writes[pushed+1:last+1], func(s Write) bool { return s.AfterWait })
	switch a := steps[pushed]; {
	case back.Spec.TemplateDigest == a.record.Spec.TemplateDigest:
		return nil
	case t.Writes[last].RollsBack:
		a.takeBack("the command itself rolled it back, in rollout " + back.Name)
	case waited:
		if returns, err := returnsTo(ctx, a, back); !returns {
			return err
		}
		a.takeBack("the command waited for it, and then went back to " + wording.Images(back) + ", in rollout " + back.Name)
	default:
		return nil
	}
	for _, a := range steps[last:] {
		a.own = false // UndoFailures must not undo the rollback itself
	}
	return nil
}

// returnsTo reports whether a rollout restores what was there before a push.
func returnsTo(ctx context.Context, pushed *answer, back *v1.RolloutRecord) (bool, error) {
	spec := pushed.record.Spec
	// A script may put back only the images of a push that did not roll out.
	imagesOnly := !pushed.completed() && slices.Equal(back.Spec.Images, spec.PreviousImages) && !slices.Equal(back.Spec.Images, spec.Images)
	if back.Spec.Cause == v1.CauseRollback || imagesOnly {
		return true, nil
	} else if spec.Previous == "" {
		return false, nil
	}
	former, err := pushed.client.get(ctx, pushed.record.Namespace, spec.Previous)
	if err != nil {
		return false, fmt.Errorf("cannot tell whether the command took back rollout %s: %w", pushed.record.Name, pushed.client.explain(ctx, err, pushed.record.Namespace))
	}
	return former.Spec.TemplateDigest == back.Spec.TemplateDigest, nil
}

func (a *answer) takeBack(how string) {
	a.aside, a.takenBack, a.override = false, true, &override{ExitFailed, "Taken back", how}
}
