package eventloop

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// usualLag is how old a write can be, by a time in whole seconds, and still count as watched from its start.
const usualLag = 3 * time.Second

// pastVersions replays the versions that a workload had before its watch began.
// The rules allow for a watch that lags. But these versions come with no time, and the pods that they were about may be gone.
type pastVersions struct {
	// written is the resource version of the write that the replay is for.
	// until is that of the workload when the watch began, or empty if it had been deleted.
	written, until string

	// began is a time before the latest rollout's write.
	began time.Time
	// wasComplete is true if a status has shown that rollout complete, and wavered if a later one has not.
	wasComplete, wavered bool
}

// planReplay moves the first list back to just before a write. It returns nil, and changes nothing, if the API server no longer has that version.
func planReplay(ctx context.Context, from *listedOnce[*unstructured.UnstructuredList], written string) (*pastVersions, error) {
	number, notANumber := strconv.ParseUint(written, 10, 64)
	p := &pastVersions{written: written}
	if len(from.first.Items) > 0 {
		p.until = from.first.Items[0].GetResourceVersion()
	}
	if notANumber != nil || number < 2 || !atLeast(cmp.Or(p.until, from.first.GetResourceVersion()), written) {
		return nil, nil //nolint:nilerr // the reply is not from this cluster, which the lookup finds out
	}
	listAt := func(version uint64) (*unstructured.UnstructuredList, error) {
		list, err := from.Source.List(ctx, metav1.ListOptions{
			FieldSelector: from.fields, ResourceVersion: strconv.FormatUint(version, 10), ResourceVersionMatch: metav1.ResourceVersionMatchExact,
		})
		if err != nil && !protocol.Transient(err) {
			return nil, nil
		}
		return list, err
	}
	if p.until == "" {
		// Unless the workload was there at the time, no deletion would come to end the replay.
		if then, err := listAt(number); err != nil || then == nil || len(then.Items) == 0 {
			return nil, err
		}
	}
	before, err := listAt(number - 1)
	if err != nil || before == nil {
		return nil, err
	}
	from.first = before
	return p, nil
}

// begin takes in the version from just before the write. It only shows what the write changed, and is not judged.
func (p *pastVersions) begin(ctx context.Context, r *Recorder, v workloadVersion) {
	t := r.trackerFor(ctx, v.Workload, false)
	if t == nil {
		return
	}
	// A revision that the write itself led to would make it look like a rollback.
	earlier := slices.DeleteFunc(r.cluster.Revisions.Of(v.UID), func(revision *verdict.Revision) bool { return revision.Created >= v.write.NotBefore.Unix() })
	t.Observe(v.Workload, earlier, nil, r.nowFor(t))
	t.Rollout.JoinLate(v.Workload, r.cluster.Revisions.Of(v.UID), v.write.NotBefore)
	t.predatesWrite, p.began, p.wasComplete = true, v.write.NotBefore, showsComplete(v.Workload)
}

func (p *pastVersions) put(ctx context.Context, r *Recorder, v workloadVersion) {
	now := r.clock.Now()
	// The write was made between these two times.
	earliest, latest := now, now
	if v.write.Dated {
		earliest, latest = clock.Earlier(v.write.NotBefore, now), clock.Earlier(v.write.NotBefore.Add(time.Second), now)
	}
	inOrder := true
	if t := r.trackers[v.UID]; t != nil && t.Last != nil {
		t.predatesWrite = false
		inOrder = (v.Generation == t.Generation && !v.Deleting) || !p.mayHaveEnded(t, latest)
	}
	t := r.trackerFor(ctx, v.Workload, inOrder)
	if t == nil {
		return
	}
	former := t.ID
	t.Observe(v.Workload, r.cluster.Revisions.Of(v.UID), r.viewBefore(t, inOrder), earliest)
	if t.ID != former {
		p.began, p.wasComplete, p.wavered = v.write.NotBefore, false, false
		t.Rollout.RestartClock(r.nowFor(t))
		if now.Sub(earliest) > usualLag {
			t.Rollout.JoinLate(v.Workload, nil, earliest)
		}
	}
	if showsComplete(v.Workload) {
		p.wasComplete = true
	} else if p.wasComplete && v.Observed() && t.Open() {
		p.wavered = true
		t.Rollout.MayHaveCompleted()
	}
	r.judge(ctx, t)
}

// showsComplete reports whether a status has as many updated and available pods as its rollout needs, which a partition lowers.
func showsComplete(w *workload.Workload) bool {
	s := w.Status
	partitioned := w.Spec.Partition > 0 && w.Observed() && s.Updated >= s.Wanted-w.Spec.Partition && s.Available >= s.Wanted
	return s.Report == nil && s.Wanted > 0 && (verdict.AtRest(w) || partitioned)
}

// mayHaveEnded reports whether an open rollout may have had a verdict before a moment, which the versions so far do not show.
// It must not then count as superseded or deleted.
func (p *pastVersions) mayHaveEnded(t *tracker, moment time.Time) bool {
	if !t.Open() || t.Last == nil {
		return false
	}
	if report := t.Last.Status.Report; report != nil && report.State.Final() {
		return false
	}
	deadline, _ := verdict.Deadline(t.Last)
	if t.Rollout.Delegated() {
		// Its verdicts are in a Canary or a Rollout, whose versions are not replayed.
		return moment.Sub(p.began) > usualLag
	}
	return p.wavered || (!verdict.AtRest(t.Last) && (p.wasComplete || moment.Sub(p.began) >= deadline))
}
