package verdict

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// controllerLag is how long after a write the CronJob controller may still make a Job from the template before it.
const controllerLag = 30 * time.Second

// cronJob is judged by the first Job of its template. Its Jobs stand where other kinds have revisions.
type cronJob struct{}

// jobRun is what the rules need of a CronJob's Job.
type jobRun struct {
	workload.Report
	created             time.Time
	images              []string
	scheduled, observed bool
	// deleting is true if it has a deletion timestamp, and deleted if this is its tombstone.
	deleting, deleted bool
}

func (cronJob) String() string    { return "CronJob" }
func (cronJob) ShortName() string { return "cj" }
func (cronJob) HasReplicas() bool { return false }

func (cronJob) Resource() schema.GroupVersionResource {
	return batchv1.SchemeGroupVersion.WithResource("cronjobs")
}

func (cronJob) RevisionResource() schema.GroupVersionResource { return Job.Resource() }
func (cronJob) RevisionTemplatePath() []string                { return nil }

func (cronJob) Read(w *workload.Workload, object *workload.Object) (err error) {
	var spec batchv1.CronJobSpec
	var status batchv1.CronJobStatus
	var untyped struct {
		JobTemplate json.RawMessage `json:"jobTemplate"`
	}
	if err := cmp.Or(object.Decode(&spec, &status), object.Decode(&untyped, &struct{}{})); err != nil {
		return err
	}
	pod, errPod := podTemplateOfJob(spec.JobTemplate.Spec.Template)
	w.Spec, err = object.SpecWith(untyped.JobTemplate)
	w.Spec.PodTemplate = pod.Template
	w.Status.Report = &workload.Report{
		State: v1.StateHeld, Reason: v1.ReasonAwaitingRun,
		Message: Shorten("its template has yet to run, on the schedule " + spec.Schedule),
		Jobs: &workload.JobHistory{
			SuccessfulLimit: ptr.Deref(spec.SuccessfulJobsHistoryLimit, 3), FailedLimit: ptr.Deref(spec.FailedJobsHistoryLimit, 1),
			TTL: spec.JobTemplate.Spec.TTLSecondsAfterFinished,
		},
	}
	if status.LastScheduleTime != nil {
		w.Status.Report.Jobs.LastScheduled = status.LastScheduleTime.Time
	}
	if w.Spec.Suspended = ptr.Deref(spec.Suspend, false); w.Spec.Suspended {
		w.Status.Report.Reason, w.Status.Report.Message = v1.ReasonSuspended, "its template has yet to run, and the CronJob is suspended"
	}
	return cmp.Or(errPod, err)
}

// podTemplateOfJob reads a pod template so that a CronJob's equals that of its Jobs.
func podTemplateOfJob(template corev1.PodTemplateSpec) (workload.Spec, error) {
	template.Labels = withoutGeneratedLabels(template.Labels)
	return new(workload.Object).SpecWith(template)
}

func (cronJob) readRevision(revision *Revision, object *workload.Object) error {
	j := batchv1.Job{ObjectMeta: object.Metadata}
	if err := object.Decode(&j.Spec, &j.Status); err != nil {
		return err
	}
	pod, err := podTemplateOfJob(j.Spec.Template)
	revision.Hash = pod.Template
	revision.run = &jobRun{
		Report: *reportOfJob(&j), created: j.CreationTimestamp.Time, images: pod.Images, scheduled: isScheduled(&j), observed: j.Status.StartTime != nil,
		deleting: j.DeletionTimestamp != nil,
	}
	return err
}

func (cronJob) isCurrent(c *podSummary, revision *Revision) bool {
	return revision.Hash == c.Workload.Spec.PodTemplate
}

func (k cronJob) report(c *podSummary) report {
	var run *Revision
	without, which := report{Report: *c.Workload.Status.Report}, "its first run"
	if r := c.rollout; r.Unrecovered() {
		runs := k.runsOf(c)
		if i := slices.IndexFunc(runs, func(job *Revision) bool { return job.run.State == v1.StateSucceeded }); i >= 0 {
			run, which = runs[i], "a later run"
		}
	} else if !r.State.Final() {
		if run, without = k.firstRun(c); r.Cause == v1.CauseAdopted {
			which = "its latest run"
		}
	}
	if run == nil {
		c.noteAwaitsController(false)
		return without
	}
	rep := c.reportRun(run.UID, run.run.Report, run.run.observed)
	subject := which + ", Job " + run.Name
	switch rep.Step = subject; rep.State {
	case v1.StateSucceeded:
		rep.Message = subject + ", completed"
	case v1.StateFailed:
		rep.Message = subject + ", failed"
	case v1.StateHeld:
		rep.Message = subject + ", is suspended"
	}
	return rep
}

// runsOf returns the Jobs that were made from the rollout's template, oldest first. It leaves out those that were deleted before they ended.
func (k cronJob) runsOf(c *podSummary) (runs []*Revision) {
	written := c.rollout.written()
	for _, revision := range c.Revisions {
		run := revision.run
		since := c.rollout.Cause == v1.CauseAdopted || !run.created.Before(written.Truncate(time.Second))
		// A webhook can alter a Job, so that its template matches none.
		altered := run.scheduled && run.created.After(written.Add(controllerLag)) && slices.Equal(run.images, c.Workload.Spec.Images)
		later := c.ending != nil && !c.ending.Written.IsZero() && run.created.After(c.ending.Written)
		if ((k.isCurrent(c, revision) && since) || altered) && !later && !run.cancelled() {
			runs = append(runs, revision)
		}
	}
	slices.SortFunc(runs, func(a, b *Revision) int {
		return cmp.Or(a.run.created.Compare(b.run.created), strings.Compare(a.Name, b.Name))
	})
	return runs
}
