package recorder

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/rollstamp/rollstamp/internal/verdict"
	"github.com/rollstamp/rollstamp/internal/workload"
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
	t.pace.restart(len(cached.Pods))
	if newest := newestRevision(cached.Revisions); newest.Template == t.Shape.Template {
		t.Revision = newest.Number
	}
	d := verdict.Judge(t.Rollout, cached, now)
	t.accept(d, now)
	confirm := d.Confirm

	// A live read waits for the watch, since an event that is still on its way may decide first.
	if live := t.live; live != nil && atLeast(t.last.ResourceVersion, live.Workload.ResourceVersion) {
		confirm = confirm || t.asksAgain
		t.live, t.confirming, t.asksAgain = nil, false, false
		if live.Workload.Generation == t.Generation {
			live.Warnings, live.DownNodes, live.Age = cached.Warnings, cached.DownNodes, age
			t.accept(verdict.Judge(t.Rollout, *live, now), now)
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
		live, err := r.readLive(ctx, w)
		if err != nil {
			r.log.V(1).Info("A live read failed", "namespace", w.Namespace, "name", w.Name, "err", err)
			tick(ctx, time.After(retryInterval))
		}
		r.post(ctx, func(ctx context.Context) {
			switch {
			case t.gone:
			case err == nil && live.Workload.UID == w.UID && live.Workload.Generation == w.Generation:
				t.live = live
				r.judge(ctx, t)
			default:
				// The pods that were read may belong to another spec.
				if err != nil && !apierrors.IsNotFound(err) {
					t.Rollout.RestartClock(r.nowFor(t))
				}
				again := err != nil || t.asksAgain
				t.confirming, t.asksAgain = false, false
				if again && t.canComplete() {
					r.confirm(ctx, t)
				}
			}
		})
	}()
}

// readLive reads the workload last: if its generation still stands, so did it while the pods were read.
func (r *Recorder) readLive(ctx context.Context, w *workload.Workload) (*verdict.Observation, error) {
	ctx, cancel := context.WithTimeout(ctx, liveReadTimeout)
	defer cancel()
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return nil, err
	}
	selected := metav1.ListOptions{LabelSelector: selector.String()}
	live := newCluster()

	pods, err := r.typed.CoreV1().Pods(w.Namespace).List(ctx, selected)
	if err != nil {
		return nil, err
	}
	for i := range pods.Items {
		live.pods.put(reducePod(&pods.Items[i]))
	}
	revisions, err := r.dynamic.Resource(w.Kind.RevisionResource()).Namespace(w.Namespace).List(ctx, selected)
	if err != nil {
		return nil, err
	}
	for i := range revisions.Items {
		revision, err := reduceRevision(&revisions.Items[i])
		if err != nil {
			return nil, err
		}
		live.revisions.put(revision)
	}
	object, err := r.dynamic.Resource(w.Kind.Resource()).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	now, err := workload.ParseObject(w.Kind, object)
	if err != nil {
		return nil, err
	}
	view := live.view(now)
	view.Confirmed, view.Outrun = true, now.ResourceVersion != w.ResourceVersion
	return &view, nil
}

// atLeast compares two resource versions of one resource.
func atLeast(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order >= 0
}
