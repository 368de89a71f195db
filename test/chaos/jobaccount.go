package main

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// annotationByHand marks a Job that someone made from a CronJob.
const annotationByHand = "cronjob.kubernetes.io/instantiate"

// jobHistory is the part of a life that only a Job or a CronJob has. Like the rest of the account, it uses nothing of Rollstamp's.
type jobHistory struct {
	// runs are a CronJob's Jobs, oldest first.
	runs []*life
	// cronJob is the owner of a Job, if it has one.
	cronJob *life

	// created is a Job's creation timestamp, in whole seconds.
	created time.Time
	// due is the time for which a CronJob scheduled the Job. It is zero for any other Job.
	due time.Time
	// started is when its first container ran, and ended when it got its outcome. A Job that is being deleted gets none.
	started, ended time.Time
	outcome        batchv1.JobConditionType
	ttl            bool
}

// outcomeOf returns JobComplete, JobFailed or nothing.
func outcomeOf(job *batchv1.Job) batchv1.JobConditionType {
	has := func(kind batchv1.JobConditionType) bool {
		return slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == kind && c.Status == corev1.ConditionTrue })
	}
	switch {
	case has(batchv1.JobComplete):
		return batchv1.JobComplete
	case has(batchv1.JobFailed), has(batchv1.JobFailureTarget):
		return batchv1.JobFailed
	}
	return ""
}

// takeBatch reports whether the object is a Job, a CronJob or a Job's pod. These go by UID, since a CronJob's Jobs share their labels.
func (a *account) takeBatch(object metav1.Object, deleted bool, now time.Time) bool {
	switch o := object.(type) {
	case *corev1.Pod:
		l := a.lives[cmp.Or(o.Labels[batchv1.ControllerUidLabel], "none")]
		if l == nil {
			return false
		}
		if l.notePod(o, now); l.started.IsZero() && o.Status.Phase != corev1.PodPending {
			l.started = now
		}
	case *batchv1.CronJob:
		if l := a.batchLife("CronJob", o, deleted, now); l.deleted.IsZero() {
			l.noteVersion(o, version{at: now, image: o.Spec.JobTemplate.Spec.Template.Spec.Containers[0].Image, wanted: 1, paused: *o.Spec.Suspend})
		}
	case *batchv1.Job:
		l := a.batchLife("Job", o, deleted, now)
		if !l.deleted.IsZero() {
			break
		}
		if owner := metav1.GetControllerOf(o); owner != nil && len(l.versions) == 0 {
			l.cronJob = a.lives[string(owner.UID)]
			l.cronJob.runs = append(l.cronJob.runs, l)
			l.due, _ = time.Parse(time.RFC3339, o.Annotations[batchv1.CronJobScheduledTimestampAnnotation]) // a Job made by hand has none
		}
		l.noteVersion(o, version{at: now, image: o.Spec.Template.Spec.Containers[0].Image, wanted: 1, paused: *o.Spec.Suspend})
		l.created, l.ttl = o.CreationTimestamp.Time, o.Spec.TTLSecondsAfterFinished != nil
		if outcome := outcomeOf(o); l.outcome == "" && outcome != "" {
			l.outcome, l.ended = outcome, now
		}
	default:
		return false
	}
	return true
}

func (a *account) batchLife(kind string, object metav1.Object, deleted bool, now time.Time) *life {
	l := a.lives[string(object.GetUID())]
	if l == nil {
		l = &life{kind: kind, namespace: object.GetNamespace(), name: object.GetName(), uid: object.GetUID(), podHistories: map[types.UID]*podHistory{}}
		a.lives[string(l.uid)] = l
	}
	if l.deleted.IsZero() && (deleted || object.GetDeletionTimestamp() != nil) {
		l.deleted = now
	}
	return l
}

func (l *life) scheduled() bool { return !l.due.IsZero() }

// collectedBy reports whether a user is the controller manager, and that had a reason to delete the Job: its TTL, or its CronJob's limits or deletion.
func (l *life) collectedBy(user string) bool {
	return user == "admin" && ((l.ttl && l.outcome != "") || (l.cronJob != nil && (l.outcome != "" || !l.cronJob.deleted.IsZero())))
}

func (l *life) suspended() bool { return l.versions[len(l.versions)-1].paused }

func (l *life) endedBy(moment time.Time) bool { return l.outcome != "" && l.ended.Before(moment) }

// unstarted returns for how long a Job had been waiting for its first container by some moment, while it was not suspended:
// in all, and in the longest stretch.
func (l *life) unstarted(by time.Time) (total, longest time.Duration) {
	for _, end := range []time.Time{l.started, l.ended, l.deleted} {
		if !end.IsZero() && end.Before(by) {
			by = end
		}
	}
	for i, v := range l.versions {
		to := by
		if i+1 < len(l.versions) && l.versions[i+1].at.Before(by) {
			to = l.versions[i+1].at
		}
		if stretch := to.Sub(v.at); !v.paused && stretch > 0 {
			total, longest = total+stretch, max(longest, stretch)
		}
	}
	return total, longest
}

// story tells what happened to a Job, for a violation.
func (l *life) story() string {
	at := func(t time.Time) string {
		if t.IsZero() {
			return "never"
		}
		return t.Format("04:05.000")
	}
	return fmt.Sprintf("\n    Job %s with %s: created %s, started %s, ended %s %s, deleted %s",
		l.name, l.versions[0].image, at(l.versions[0].at), at(l.started), at(l.ended), l.outcome, at(l.deleted))
}
