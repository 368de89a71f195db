package eventloop

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const liveReadTimeout = 10 * time.Second

// judge has the tracker's latest rollout judged by what is known now.
func (r *Recorder) judge(ctx context.Context, t *tracker) {
	if t == nil || t.last == nil {
		return
	}
	now, age := r.nowFor(t), time.Since(t.askedAt)
	if !r.cutOff.IsZero() && t.open() {
		t.Rollout.RestartClock(now.Add(-time.Since(r.cutOff)))
	}
	cached := r.cluster.view(t.last)
	cached.ReadError = cmp.Or(t.readError, r.feedError)
	t.pace.restart(len(cached.Pods))
	if newest := newestRevision(cached.Revisions); newest.Template == t.Shape.Template {
		t.Revision = newest.Number
	}
	d := verdict.Judge(t.Rollout, cached, now)
	t.accept(d, now)
	confirm := d.Confirm

	// A live read waits for the watch, since an event that is still on its way may decide first.
	if read := t.live; read != nil && atLeast(t.last.ResourceVersion, read.Workload.ResourceVersion) {
		confirm = confirm || t.asksAgain
		t.live, t.confirming, t.asksAgain = nil, false, false
		if read.Workload.Generation == t.Generation {
			read.Warnings, read.DownNodes, read.Age = cached.Warnings, cached.DownNodes, age
			confirmed := verdict.Judge(t.Rollout, *read, now)
			t.accept(confirmed, now)
			// Only the live read may know of a container that is about to have stayed up.
			if !confirmed.Wake.IsZero() && (d.Wake.IsZero() || confirmed.Wake.Before(d.Wake)) {
				d.Wake = confirmed.Wake
			}
		}
	}
	if confirm && t.canComplete() {
		r.confirm(ctx, t)
	}
	t.noteRunning(verdict.Runs(cached), now)
	t.noteDrained(r.cluster.running, now)
	t.wakeAt(d.Wake, now, func() { r.post(ctx, func(context.Context) { r.dirty[t.Workload.UID] = true }) })
}

// nowFor returns the time, once the tracker has allowed for any jump since it last asked.
func (r *Recorder) nowFor(t *tracker) time.Time {
	now, offset := r.clock.Read()
	t.Rollout.AllowForJump(offset-t.ClockOffset, now)
	t.ClockOffset = offset
	return now
}

func newestRevision(revisions []*verdict.Revision) verdict.Revision {
	var newest verdict.Revision
	for _, revision := range revisions {
		if revision.Number > newest.Number {
			newest = *revision
		}
	}
	return newest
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
	w := t.last
	go func() {
		read, err := r.readLive(ctx, w)
		failed, lasts := err != nil && !apierrors.IsNotFound(err), false
		if failed {
			lasts = r.readFailed(ctx, t, err)
		}
		if err != nil {
			tick(ctx, time.After(retryInterval))
		}
		r.post(ctx, func(ctx context.Context) {
			needed := !t.gone && t.canComplete()
			if !failed || !needed {
				r.readSucceeded(t)
				t.setReadError("", r.dirty)
			} else if lasts {
				t.setReadError(err.Error(), r.dirty)
			}
			switch {
			case t.gone:
			case err == nil && read.Workload.UID == w.UID && read.Workload.Generation == w.Generation:
				t.live = read
				r.judge(ctx, t)
			default:
				// Nothing could progress while the API server did not answer.
				if lasts && !isRefusal(err) {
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
	return live.Reader{Core: r.typed.CoreV1(), Dynamic: r.dynamic}.Read(ctx, w)
}

// atLeast compares two resource versions of one resource.
func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order >= 0
}
