package verdict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// manualRun is the annotation that `kubectl create job --from=cronjob/NAME` sets.
const manualRun = "cronjob.kubernetes.io/instantiate"

// jobStartNamedAfter is longer than for other kinds. Most pods take a few seconds to start, and recording that would add a third to what a Job takes in the history.
const jobStartNamedAfter = 30 * time.Second

// generatedLabels are those that the API server adds to a Job's template, and to a Job that has no others.
var generatedLabels = []string{batchv1.ControllerUidLabel, batchv1.JobNameLabel, "controller-uid", "job-name"}

type job struct {
	noRevisions
	// selector, unless nil, picks the Jobs that are judged.
	selector labels.Selector
}

// JobsMatching returns the kind Job, with the Jobs left out that a label selector does not pick.
func JobsMatching(selector string) (workload.Kind, error) {
	parsed, err := labels.Parse(selector)
	if err != nil || parsed.Empty() {
		return Job, err
	}
	return &job{selector: parsed}, nil
}

// LeavesOut reports whether an object of some kind gets no record: it is a Job that a CronJob has scheduled, or that the selector does not pick.
func LeavesOut(kind workload.Kind, object metav1.Object) bool {
	j, isJob := kind.(*job)
	return isJob && (isScheduled(object) || (j.selector != nil && !j.selector.Matches(labels.Set(object.GetLabels()))))
}

func isScheduled(object metav1.Object) bool {
	owner := metav1.GetControllerOfNoCopy(object)
	return owner != nil && owner.Kind == CronJob.String() && owner.APIVersion == batchv1.SchemeGroupVersion.String() && object.GetAnnotations()[manualRun] == ""
}

func (*job) String() string    { return "Job" }
func (*job) ShortName() string { return "job" }
func (*job) HasReplicas() bool { return false }

func (*job) Resource() schema.GroupVersionResource {
	return batchv1.SchemeGroupVersion.WithResource("jobs")
}

func (j *job) Read(w *workload.Workload, object *workload.Object) (err error) {
	var read batchv1.Job
	if err := object.Decode(&read.Spec, &read.Status); err != nil {
		return err
	}
	// A Job is one rollout. So its template is taken to be what no write can change: a queue may edit the rest while the Job is suspended.
	pod := corev1.PodSpec{Containers: read.Spec.Template.Spec.Containers, InitContainers: read.Spec.Template.Spec.InitContainers}
	for _, containers := range [][]corev1.Container{pod.Containers, pod.InitContainers} {
		for i := range containers {
			containers[i].Resources = corev1.ResourceRequirements{}
		}
	}
	w.Spec, err = object.SpecWith(pod)
	w.Spec.Selector, w.LeftOut, w.Status.Report = read.Spec.Selector, LeavesOut(j, &object.Metadata), reportOfJob(&read)
	w.Spec.Suspended = ptr.Deref(read.Spec.Suspend, false)
	if read.Status.StartTime != nil || len(read.Status.Conditions) > 0 {
		w.Status.ObservedGeneration = w.Generation
	}
	w.Provenance.Labels = withoutGeneratedLabels(w.Provenance.Labels)
	return err
}

func withoutGeneratedLabels(all map[string]string) map[string]string {
	kept := maps.Clone(all)
	maps.DeleteFunc(kept, func(key, _ string) bool { return slices.Contains(generatedLabels, key) })
	return kept
}

// reportOfJob goes by the conditions alone. status.failed counts pods, which may be retried.
func reportOfJob(j *batchv1.Job) *workload.Report {
	r := &workload.Report{State: v1.StateProgressing, PodStarted: j.Status.Succeeded > 0 || ptr.Deref(j.Status.Ready, 0) > 0}
	if wanted := ptr.Deref(j.Spec.Completions, 1); wanted > 1 {
		// Whole tenths keep a Job of many completions from recording each.
		done := j.Status.Succeeded - j.Status.Succeeded%max(wanted/10, 1)
		r.Step = fmt.Sprintf("%d of %d completions", done, wanted)
	}
	if ptr.Deref(j.Spec.Suspend, false) {
		r.State, r.Reason, r.Message = v1.StateHeld, v1.ReasonSuspended, "the Job is suspended"
	} else if ptr.Deref(j.Spec.Parallelism, 1) == 0 && ptr.Deref(j.Spec.Completions, 1) > 0 {
		r.State, r.Reason, r.Message = v1.StateHeld, v1.ReasonSuspended, "the Job's parallelism is 0"
	}
	for _, condition := range j.Status.Conditions {
		switch {
		case condition.Status != corev1.ConditionTrue:
		case condition.Type == batchv1.JobComplete:
			r.State, r.Reason, r.Message = v1.StateSucceeded, v1.ReasonComplete, "the Job completed"
		case condition.Type == batchv1.JobFailed, condition.Type == batchv1.JobFailureTarget:
			r.State, r.Reason, r.Message = v1.StateFailed, v1.ReasonJobFailed, "the Job failed"
			r.Problems = []v1.Problem{{Type: v1.ProblemCondition, Reason: Shorten(cmp.Or(condition.Reason, r.Reason)), Message: cmp.Or(condition.Message, r.Message)}}
		}
	}
	return r
}

func (*job) report(c *podSummary) report {
	rep := c.reportRun(c.Workload.UID, *c.Workload.Status.Report, c.Workload.Observed())
	// The pod that shows why may still be on its way through its own watch.
	rep.confirm = rep.State == v1.StateFailed && c.ReadError == "" && !slices.ContainsFunc(c.withLostProblems(), func(p v1.Problem) bool { return p.Pod != "" })
	rep.confirmsOnlyCause = true
	return rep
}
