package eventloop

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const liveReadTimeout = 10 * time.Second

// tracker is an [engine.Tracker] with the timers and reads that are under way for its workload.
type tracker struct {
	*engine.Tracker
	timer    *time.Timer
	debounce debounce
	// attributed is the search for the actor of the latest unstamped change.
	// Each waits for the previous one, which keeps them in order.
	attributed *actorSearch
	// starts are those of the latest rollouts, if an application manages the workload.
	starts []start
	// confirming is true from asking for a live read until it has been judged, and asksAgain if another was asked for meanwhile.
	confirming, asksAgain bool
	// confirmed is true once any live read has been judged.
	confirmed bool
	// live is a finished live read that waits for the watch to catch up with it. askedAt is when the latest live read began.
	live    *verdict.Observation
	askedAt time.Time
	// readError is why the workload's live reads keep failing, if they do.
	readError string
	// predatesWrite is true while a replay has yet to reach the write that it is for. The pods are then no longer those of Last.
	predatesWrite bool
	// earlyVersion is the resource version that was judged early, until the watch has reached it.
	earlyVersion string
}

// judge has the tracker's latest rollout judged by what is known now.
func (r *Recorder) judge(ctx context.Context, t *tracker) {
	if t == nil || t.Last == nil || t.predatesWrite {
		return
	}
	now := r.nowToJudge(t)
	cached := r.view(t)
	t.debounce.restart(len(cached.Pods))

	// A live read waits for the watch, since an event that is still on its way may decide first.
	var read *verdict.Observation
	again := false
	if t.live != nil && atLeast(t.Last.ResourceVersion, t.live.Workload.ResourceVersion) {
		read, again = t.live, t.asksAgain
		read.Age = time.Since(t.askedAt)
		t.live, t.confirming, t.asksAgain, t.confirmed = nil, false, false, true
	}
	next := t.Judge(cached, read, now)
	if (next.Confirm || again) && t.CanComplete() {
		r.confirm(ctx, t)
	}
	t.NoteDrained(r.cluster.Running, now)
	t.wakeAt(next.Wake, now, func() { r.post(ctx, func(context.Context) { r.dirty[t.Workload.UID] = true }) })
	r.judgeDelegator(ctx, t)
}

// nowToJudge is [Recorder.nowFor], and also keeps the time without an API server from counting towards the deadline.
func (r *Recorder) nowToJudge(t *tracker) time.Time {
	now := r.nowFor(t)
	if !r.cutOff.IsZero() && t.Open() {
		t.Rollout.RestartClock(now.Add(-time.Since(r.cutOff)))
	}
	return now
}

// nowFor returns the cluster's time, after adjusting the tracker's deadline for any clock jump since the last call.
func (r *Recorder) nowFor(t *tracker) time.Time {
	now, offset := r.clock.Read()
	t.Rollout.AllowForJump(offset-t.ClockOffset, now)
	t.ClockOffset = offset
	return now
}

func (t *tracker) wakeAt(moment, now time.Time, wake func()) {
	if t.timer != nil {
		t.timer.Stop()
		t.timer = nil
	}
	if !moment.IsZero() {
		t.timer = time.AfterFunc(moment.Sub(now), wake)
	}
}

// confirm starts a live read, unless one is under way.
func (r *Recorder) confirm(ctx context.Context, t *tracker) {
	if t.confirming {
		t.asksAgain = true
		return
	}
	t.confirming, t.askedAt = true, time.Now()
	w := t.Last
	go func() {
		read, err := r.readLive(ctx, w)
		failed, persistent := err != nil && !apierrors.IsNotFound(err), false
		if failed {
			persistent = r.readFailed(ctx, t, err)
		}
		if err != nil {
			tick(ctx, time.After(retryInterval))
		}
		r.post(ctx, func(ctx context.Context) {
			needed := !t.Gone && t.CanComplete()
			if !failed || !needed {
				r.readSucceeded(t)
				t.setReadError("", r.dirty)
			} else if persistent {
				t.setReadError(err.Error(), r.dirty)
			}
			switch {
			case t.Gone:
			case err == nil && read.Workload.UID == w.UID && read.Workload.Generation == w.Generation:
				t.live = read
				r.judge(ctx, t)
			default:
				// Nothing could progress while the API server did not answer.
				if persistent && protocol.Transient(err) {
					t.Rollout.RestartClock(r.nowFor(t))
				}
				// The pods that were read may belong to another spec.
				again := err != nil || t.asksAgain
				t.confirming, t.asksAgain = false, false
				if again && needed {
					r.confirm(ctx, t)
				}
			}
		})
	}()
}

func (t *tracker) setReadError(text string, dirty map[types.UID]bool) {
	if text != t.readError {
		t.readError, dirty[t.Workload.UID] = text, true
	}
}

func (r *Recorder) readLive(ctx context.Context, w *workload.Workload) (*verdict.Observation, error) {
	ctx, cancel := context.WithTimeout(ctx, liveReadTimeout)
	defer cancel()
	return live.Reader{Core: r.typed, Dynamic: r.dynamic}.Read(ctx, w)
}

// atLeast reports whether version is the same as other, or later. Both must be resource versions of the same resource.
func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order >= 0
}
