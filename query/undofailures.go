package query

import (
	"context"
	"errors"
	"time"
)

// UndoFailures undoes each failed rollout that the caller's own write started, as [Client.Undo] does, and waits for the undos.
// Call it at most once, on the results of a wait. It returns those results with remarks on what was undone, plus a result for each undo.
// The results are valid even with an error, which then means that the outcome of an undo is not known.
// Apply [Results.Accept] to them again. The options Settle, Drained, WaitHeld and Follow are ignored.
func (all Results) UndoFailures(ctx context.Context, options WaitOptions, force bool) (Results, error) {
	var answered answers
	for _, r := range all {
		if r.answer == nil {
			return all, errors.New("only the results of a wait can be undone")
		}
		answered = append(answered, r.answer)
	}
	var undos answers
	for i, a := range answered {
		if all[i].ExitCode != ExitFailed || a.takenBack {
			continue
		}
		if a.scale != nil && a.completed() && a.scale.rollout.Completed.IsZero() {
			a.remarks = append(a.remarks, "it was not undone, since only its scale failed")
		} else if !a.own {
			a.remarks = append(a.remarks, "it was not undone, since this command did not start it")
		} else if undo := a.undoWithin(ctx, options.Timeout, force); undo != nil {
			undo.claim(ctx, options.Claims)
			undos = append(undos, undo)
		}
	}
	if len(undos) == 0 {
		return answered.results(), nil
	}
	options.Settle, options.Drained, options.WaitHeld, options.Follow = 0, false, false, false
	_, err := (*waiter)(&options).wait(ctx, func(context.Context) (answers, error) { return undos, nil })
	for _, undo := range undos {
		undo.aside = undo.completed() && undo.override == nil
		answered.add(undo)
	}
	return answered.results(), err
}

// undoWithin returns the rollout of the undo, or nil. Either way it adds a remark on what happened.
func (a *answer) undoWithin(ctx context.Context, timeout time.Duration, force bool) *answer {
	if timeout > 0 {
		// A short time-out must not cut off the write.
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, max(timeout, requestTimeout))
		defer cancel()
	}
	undo, err := a.client.undo(ctx, a.record, force, a.restarted...)
	switch {
	case errors.Is(err, errUndoUnknown):
		a.remarks = append(a.remarks, err.Error())
	case err != nil:
		a.remarks = append(a.remarks, "it was not undone: "+err.Error())
	default:
		a.remarks = append(a.remarks, "rollout "+undo.record.Name+" undoes it")
		// Read the record again: a rollout that FailFast gave up on was still open, and the undo has superseded it.
		if record, err := a.client.source.Get(ctx, a.record.Namespace, a.record.Name); err == nil {
			a.record = record
		}
	}
	return undo
}
