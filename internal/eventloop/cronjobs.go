package eventloop

import (
	"cmp"
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	// tombstoneLife is how far the watch of CronJobs can be behind that of their Jobs, and still find a Job that was deleted.
	tombstoneLife = 5 * time.Minute
	// jobsPatience is how long a write to a CronJob waits for the watch of Jobs.
	jobsPatience = 5 * time.Second
)

type ownedJob = engine.Owned[*verdict.Revision]

// jobSource delivers the Jobs of CronJobs, and keeps a tombstone of each for a while after its deletion.
func (r *Recorder) jobSource(watching context.Context, namespace string) source[object, ownedJob] {
	index := ownedSource(r, verdict.Job.Resource().Resource, r.cluster.Revisions, reduceRevision)
	known := map[types.UID]ownedJob{}
	keep := func(ctx context.Context, job ownedJob) {
		if known[job.UID] = job; job.Value == nil {
			delete(known, job.UID)
		}
		index.put(ctx, job)
	}
	bury := func(ctx context.Context, job ownedJob, watched bool) {
		if job.Value == nil || job.Value.Deleted() {
			return
		}
		job.Value = job.Value.Tombstone(watched)
		keep(ctx, job)
		time.AfterFunc(tombstoneLife, func() { r.post(watching, func(ctx context.Context) { keep(ctx, ownedJob{UID: job.UID}) }) })
	}
	deleting := func(job ownedJob) bool { return job.Value != nil && job.Value.Deleting() }

	jobs := index
	jobs.reached = func(version string) { r.jobsVersions[namespace] = version }
	jobs.remove = func(ctx context.Context, job ownedJob) { bury(ctx, known[job.UID], true) }
	jobs.put = func(ctx context.Context, job ownedJob) {
		if deleting(job) {
			bury(ctx, known[job.UID], true)
		} else {
			keep(ctx, job)
		}
	}
	jobs.replace = func(ctx context.Context, listed []ownedJob) {
		present := map[types.UID]bool{}
		for _, job := range listed {
			if present[job.UID] = !deleting(job); present[job.UID] || known[job.UID].Value == nil {
				keep(ctx, job)
			}
		}
		for uid, job := range known {
			if !present[uid] {
				bury(ctx, job, false)
			}
		}
		for _, t := range r.trackers {
			if t.Kind() == verdict.CronJob && t.Open() {
				t.Rollout.Resume()
				r.judgeSoon(ctx, t)
			}
		}
	}
	return jobs
}

// awaitJobs holds back the write that cuts a CronJob's rollout short, until the watch of Jobs has shown whether its first run had ended.
// If that watch stays behind, the rollout counts as unwatched.
func (r *Recorder) awaitJobs(ctx context.Context, w *workload.Workload, deleted bool) {
	cutsShort := make(chan bool, 1)
	r.post(ctx, func(context.Context) {
		t := r.trackers[w.UID]
		cutsShort <- t != nil && t.Open() && (deleted || w.Deleting || w.Spec.Template != t.Shape.Template)
	})
	select {
	case <-ctx.Done():
	case needed := <-cutsShort:
		if needed && r.syncJobs(ctx, w) != nil {
			r.post(ctx, func(context.Context) {
				if t := r.trackers[w.UID]; t != nil {
					t.Rollout.Resume()
				}
			})
		}
	}
}

// syncJobs lists the Jobs in a CronJob's namespace, since a lagging watch looks the same as an idle one.
// It then waits until the watch has delivered each listed version, and the deletion of each of the CronJob's Jobs that the list lacks.
func (r *Recorder) syncJobs(ctx context.Context, w *workload.Workload) error {
	ctx, cancel := context.WithTimeout(ctx, jobsPatience)
	defer cancel()
	list, err := r.metadata.Resource(verdict.Job.Resource()).Namespace(w.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	latest, present := "", map[types.UID]bool{}
	for _, job := range list.Items {
		if present[job.UID] = true; !atLeast(latest, job.ResourceVersion) {
			latest = job.ResourceVersion
		}
	}
	gone := func(job *verdict.Revision) bool { return !job.Deleted() && !present[job.UID] }
	return r.await(ctx, func() bool {
		reached := cmp.Or(r.jobsVersions[w.Namespace], r.jobsVersions[""])
		return atLeast(reached, list.ResourceVersion) ||
			((latest == "" || atLeast(reached, latest)) && !slices.ContainsFunc(r.cluster.Revisions.Of(w.UID), gone))
	})
}
