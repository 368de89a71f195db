package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/dynamic"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const scaleInterval = 500 * time.Millisecond

// scaleRequest is a command's write to /scale. Autoscalers write there all the time, so the recorder
// opens no rollout for it. The client judges it by the same rules, from what it reads with the caller's rights.
type scaleRequest struct {
	Scale
	// lastOwn is the generation of the command's last write to the workload.
	lastOwn int64

	rollout verdict.Rollout
	// template identifies the workload's pod template as last read, ignoring the restart annotation.
	template string
}

// awaitScale waits for the count that the command asked for, once the workload's rollout has passed.
func (w *waiter) awaitScale(ctx, waiting context.Context, a *answer) error {
	s, c := a.scale, a.client
	if s == nil || a.aside || a.override != nil || !a.completed() {
		return nil
	}
	s.rollout = verdict.Begin(v1.CauseScale, s.Replicas == 0, c.clock.Now().Add(-time.Since(s.Time)))
	s.rollout.RestartClock(c.clock.Now())
	c.say("%s: waiting for its scale to %s", wording.WorkloadName(a.record), wording.Count(int(s.Replicas), "pod", "pods"))
	for {
		done, err := w.judgeScale(waiting, a)
		if waiting.Err() != nil {
			look, cancel := context.WithTimeout(ctx, finalReadTimeout)
			done, err = w.judgeScale(look, a)
			if cancel(); !done && err == nil {
				a.override, done = s.stillOpen(), true
			}
		}
		if done || err != nil {
			return err
		}
		clock.Pause(waiting, scaleInterval)
	}
}

func (s *scaleRequest) subject() string { return fmt.Sprintf("the scale to %d", s.Replicas) }

func (s *scaleRequest) stillOpen() *override {
	if s.rollout.State == v1.StateHeld {
		return &override{ExitHeld, string(v1.StateHeld), s.subject() + " is still held; " + wording.Pods(&s.rollout.Pods)}
	}
	return &override{ExitProgressing, string(v1.StateProgressing), s.subject() + " has not ended yet; " + wording.Pods(&s.rollout.Pods)}
}

// judgeScale reads the workload and its pods once, and reports whether the scale's outcome is decided.
func (w *waiter) judgeScale(ctx context.Context, a *answer) (bool, error) {
	s, c := a.scale, a.client
	view, err := ask(ctx, c, a.readPods)
	var unreadable *live.Error
	switch {
	case apierrors.IsNotFound(err):
		a.override = &override{ExitDeleted, string(v1.StateDeleted), "the workload was deleted before " + s.subject() + " ended"}
		return true, nil
	case apierrors.IsForbidden(err) && errors.As(err, &unreadable) && view != nil:
	case err != nil:
		return true, fmt.Errorf("cannot tell how %s of %s ended: %w", s.subject(), wording.WorkloadName(a.record), protocol.Cause(err))
	}

	switch now := view.Workload; {
	case now.Generation <= s.lastOwn:
		s.Replicas = now.Spec.Replicas
	case s.template != "" && now.Spec.Unrestarted != s.template:
		a.override = &override{ExitSuperseded, string(v1.StateSuperseded), "someone pushed another template before " + s.subject() + " ended"}
		return true, nil
	case now.Spec.Replicas != s.Replicas:
		a.override = &override{ExitSuperseded, string(v1.StateSuperseded), fmt.Sprintf("someone scaled it to %d before %s ended", now.Spec.Replicas, s.subject())}
		return true, nil
	}
	if s.template = view.Workload.Spec.Unrestarted; unreadable != nil {
		return s.judgeByStatus(view.Workload, unreadable, c.clock.Now())
	}
	// Judge gives verdicts for a confirmed observation, and problems and progress only for an unconfirmed one, so it is called with both.
	for _, view.Confirmed = range []bool{false, true} {
		d := verdict.Judge(s.rollout, *view, c.clock.Now())
		s.rollout = d.Rollout
		for _, event := range d.Events {
			if w.OnEvent != nil {
				w.OnEvent(a.record, event)
			}
			w.applyScaleEvent(a, event)
		}
	}
	r := &s.rollout
	if r.State != v1.StateSucceeded {
		a.found = r.Problems
	}
	switch problem := oldestBlockingProblem(r.Problems); {
	case a.override != nil:
	case r.State == v1.StateSucceeded && (s.Replicas == 0 || c.clock.Now().Sub(r.Completed) >= w.Settle) && (!w.Drained || !lingering(view, s.Replicas)):
		a.found, a.remarks = nil, append(a.remarks, s.subject()+" is complete")
	case problem != nil && w.FailFast && c.clock.Now().Sub(problem.Since.Time) >= w.FailFastAfter:
		a.override = w.givingUp()
	default:
		return false, nil
	}
	return true, nil
}

func lingering(view *verdict.Observation, wanted int32) bool {
	for _, pod := range view.Pods {
		if !pod.Finished() {
			wanted--
		}
	}
	return wanted < 0
}

func (w *waiter) applyScaleEvent(a *answer, event v1.Event) {
	switch subject := a.scale.subject(); {
	case event.State == v1.StateFailed:
		a.override = &override{ExitFailed, string(event.State), subject + " failed: " + wording.BriefFailure(event.Reason, event.Message)}
	case event.State == v1.StateHeld && !w.WaitHeld:
		a.override = &override{ExitHeld, string(event.State), subject + " is held: " + event.Message}
	case event.Type == v1.EventDegraded && w.Settle > 0:
		a.override = &override{ExitFailed, "Not settled", fmt.Sprintf("a pod went wrong within the %s of --settle", w.Settle)}
		a.found = []v1.Problem{*event.Problem}
	}
}

// judgeByStatus judges a scale from the workload's status, for a caller who may not read pods.
// A status cannot prove a failure, so a missed deadline is an error and not a verdict.
func (s *scaleRequest) judgeByStatus(w *workload.Workload, unreadable error, now time.Time) (bool, error) {
	if deadline, _ := verdict.Deadline(w); !verdict.AtRest(w) && now.Sub(s.rollout.Clock.IdleSince) > deadline {
		return true, fmt.Errorf("%s of %s is not complete after %s, and why is not known, since you %w; ask for the view role", s.subject(), targetOf(w), deadline, unreadable)
	}
	s.rollout.Pods = v1.PodCounts{Wanted: w.Status.Wanted, Updated: w.Status.Updated, Available: w.Status.Available}
	return verdict.AtRest(w), nil
}

// readPods reads the workload and its pods. If only the pods cannot be read, it returns the workload along with the error.
func (a *answer) readPods(ctx context.Context) (*verdict.Observation, error) {
	current, err := a.client.readWorkload(ctx, a.record)
	if err != nil {
		return nil, err
	}
	config, err := a.client.source.kubeconfig()
	if err != nil {
		return nil, err
	}
	core, errCore := typed.New(config)
	untyped, errDynamic := dynamic.NewForConfig(config)
	if err := errors.Join(errCore, errDynamic); err != nil {
		return nil, err
	}
	reader := live.Reader{Core: core, Dynamic: untyped}
	view, err := reader.Read(ctx, current.Workload)
	if err != nil {
		return &verdict.Observation{Workload: current.Workload}, err
	}
	view.Warnings, _ = reader.Warnings(ctx, a.record.Namespace) // without Warning events, fewer causes are named
	return view, nil
}
