package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/test/internal/kubelet"
)

const jobWriters, jobNames, cronJobNames = 2, 8, 8

// jobRests leave time for a Job to end, to miss the deadline, and to outlast the 10 seconds before a retry.
var jobRests = []time.Duration{0, 300 * time.Millisecond, time.Second, 2 * time.Second, 3 * time.Second, 4 * time.Second, deadline + 2*time.Second, 13 * time.Second}

func isBatch(kind string) bool { return kind == "Job" || kind == "CronJob" }

// newJobImage returns an image whose name says what a Job with it does. One that "runs" goes on until a writer ends its pod.
func (w *writer) newJobImage() string {
	does := []string{"completes", "completes", "completes", "fails", "fails", "fails-twice", "runs", "runs", "broken"}[w.dice.IntN(9)]
	return fmt.Sprintf("localhost/%s%s:%d", does, []string{"", "", "-ttl"}[w.dice.IntN(3)], w.numbers.Add(1))
}

// jobSpec returns the members of a Job's spec. It sets each one, so that as a patch it leaves nothing of an earlier template.
func jobSpec(image string) string {
	exit, retries, ttl := "", 0, "null"
	switch {
	case strings.Contains(image, "completes"):
		exit = "0"
	case strings.Contains(image, "fails"):
		exit = "1"
	}
	if strings.Contains(image, "twice") || strings.Contains(image, "runs") {
		retries = 1
	}
	if strings.Contains(image, "ttl") {
		ttl = "0"
	}
	return fmt.Sprintf(`"backoffLimit": %d, "ttlSecondsAfterFinished": %s, "template": {"metadata": {"annotations": {%q: %q}},
		"spec": {"restartPolicy": "Never", "containers": [{"name": "app", "image": %q}]}}`, retries, ttl, kubelet.Exit, exit, image)
}

func (w *writer) actOnJob(ctx context.Context, s *slot) {
	roll := w.dice.IntN(100)
	job, err := w.cluster.Client.BatchV1().Jobs(w.namespace).Get(ctx, s.name, metav1.GetOptions{})
	switch {
	case err != nil:
		w.createJob(ctx, s)
	case outcomeOf(job) != "" || roll < 25:
		w.remove(ctx, s)
		w.createJob(ctx, s)
	case *job.Spec.Suspend || roll < 50:
		w.patch(ctx, s, fmt.Sprintf(`"suspend": %t`, !*job.Spec.Suspend))
	default:
		w.endPods(ctx, s.name)
	}
}

// createJob now and then deletes the Job the moment that it has ended, as Helm does with a hook.
func (w *writer) createJob(ctx context.Context, s *slot) {
	suspended, hook := w.dice.IntN(6) == 0, w.dice.IntN(4) == 0
	result := w.send(ctx, s, w.request("POST", s).Body(fmt.Appendf(nil,
		`{"metadata": {"name": %q, %s}, "spec": {"suspend": %t, %s}}`, s.name, w.annotations(), suspended, jobSpec(w.newJobImage()))))
	if w.await(ctx, result); hook && result.err == nil {
		w.onceEnded(ctx, s.name, func(w *writer) { w.remove(ctx, s) })
	}
}

// onceEnded acts in the background, the moment that a Job has ended or after a few seconds.
func (w *writer) onceEnded(ctx context.Context, name string, act func(*writer)) {
	next := w.newWriter(w.user, rand.New(rand.NewPCG(w.dice.Uint64(), 0)))
	w.following.Go(func() {
		watching, cancel := context.WithTimeout(ctx, 3*time.Second)
		defer cancel()
		changes, err := w.cluster.Client.BatchV1().Jobs(w.namespace).Watch(watching, metav1.SingleObject(metav1.ObjectMeta{Name: name}))
		if err != nil {
			return
		}
		defer changes.Stop()
		for change := range changes.ResultChan() {
			if job, ok := change.Object.(*batchv1.Job); ok && outcomeOf(job) != "" {
				break
			}
		}
		act(next)
	})
}

// remove deletes a Job or a CronJob. In the foreground, a Job outlasts its pods and can fail for the loss of them.
func (w *writer) remove(ctx context.Context, s *slot) {
	policy := []string{"Background", "Background", "Foreground"}[w.dice.IntN(3)]
	w.attempt(s, -1, w.send(ctx, s, w.request("DELETE", s).Name(s.name).Param("propagationPolicy", policy)))
}

// endPods has the running pods of a Job exit. A pod that it misses is ended by a later call, or suspended with its Job.
func (w *writer) endPods(ctx context.Context, job string) {
	pods := w.cluster.Client.CoreV1().Pods(w.namespace)
	patch := fmt.Appendf(nil, `{"metadata": {"annotations": {%q: "%d"}}}`, kubelet.Exit, w.dice.IntN(2))
	list, err := pods.List(ctx, metav1.ListOptions{LabelSelector: batchv1.JobNameLabel + "=" + job, FieldSelector: "status.phase=" + string(corev1.PodRunning)})
	for i := 0; err == nil && i < len(list.Items); i++ {
		_, err = pods.Patch(ctx, list.Items[i].Name, types.MergePatchType, patch, metav1.PatchOptions{})
	}
}

// actOnCronJob seldom runs a CronJob by hand if it is due every minute, so that its first runs are mostly scheduled ones.
func (w *writer) actOnCronJob(ctx context.Context, s *slot) {
	s.mu.Lock()
	earlier, run := s.images[max(0, len(s.images)-3):], s.lastRun
	s.mu.Unlock()
	switch roll := w.dice.IntN(100); {
	case roll < 4:
		w.remove(ctx, s)
	case roll < 10:
		w.patch(ctx, s, fmt.Sprintf(`"suspend": %t`, roll < 6))
	case roll < 18 && run != "":
		w.remove(ctx, &slot{kind: "Job", name: run})
	case roll < 26 && run != "":
		w.endPods(ctx, run)
	case roll < 38 && len(earlier) > 0:
		w.runByHand(ctx, s)
	case roll < 48 && len(earlier) > 0:
		w.pushCronJob(ctx, s, earlier[w.dice.IntN(len(earlier))])
	default:
		if w.pushCronJob(ctx, s, w.newJobImage()); !s.variant && roll < 90 {
			w.runByHand(ctx, s)
		}
	}
}

// pushCronJob creates the CronJob if there is none.
func (w *writer) pushCronJob(ctx context.Context, s *slot, image string) {
	template := fmt.Sprintf(`"jobTemplate": {"spec": {%s}}`, jobSpec(image))
	result := w.patch(ctx, s, template)
	if apierrors.IsNotFound(result.err) {
		schedule := map[bool]string{true: "* * * * *", false: "0 0 29 2 *"}[s.variant]
		result = w.send(ctx, s, w.request("POST", s).Body(fmt.Appendf(nil,
			`{"metadata": {"name": %q, %s}, "spec": {"schedule": %q, %s}}`, s.name, w.annotations(), schedule, template)))
		w.await(ctx, result)
	}
	if result.err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.images = append(s.images, image)
	}
}

// runByHand makes the Job that `kubectl create job --from=cronjob/NAME` does.
func (w *writer) runByHand(ctx context.Context, s *slot) {
	cronJob, err := w.cluster.Client.BatchV1().CronJobs(w.namespace).Get(ctx, s.name, metav1.GetOptions{})
	if err != nil {
		return
	}
	run := &slot{kind: "Job", name: fmt.Sprint(s.name, "-by-hand-", w.numbers.Add(1))}
	job := batchv1.Job{Spec: cronJob.Spec.JobTemplate.Spec, ObjectMeta: metav1.ObjectMeta{
		Name:            run.name,
		Annotations:     map[string]string{annotationByHand: "manual", annotationWrite: w.user + "/" + run.name, annotationDeadline: deadline.String()},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(cronJob, batchv1.SchemeGroupVersion.WithKind("CronJob"))},
	}}
	encoded, _ := json.Marshal(job) // API types always encode
	w.await(ctx, w.send(ctx, run, w.request("POST", run).Body(encoded)))
	s.mu.Lock()
	s.lastRun = run.name
	s.mu.Unlock()
	// What follows a run closely is what the watches of CronJobs and of Jobs can deliver in the wrong order.
	switch w.dice.IntN(6) {
	case 0, 1:
		w.onceEnded(ctx, run.name, func(w *writer) { w.pushCronJob(ctx, s, w.newJobImage()) })
	case 2:
		w.onceEnded(ctx, run.name, func(w *writer) { w.remove(ctx, run) })
	}
}

// suspendJobs suspends every CronJob, and every Job that has not ended, and reports whether there was none left.
// To let them end would take as long as a retry or a schedule does.
func (w *writer) suspendJobs(ctx context.Context) (done bool, err error) {
	var active []*slot
	cronJobs, err := w.cluster.Client.BatchV1().CronJobs(w.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, cronJob := range cronJobs.Items {
		if !*cronJob.Spec.Suspend {
			active = append(active, &slot{kind: "CronJob", name: cronJob.Name})
		}
	}
	jobs, err := w.cluster.Client.BatchV1().Jobs(w.namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return false, err
	}
	for _, job := range jobs.Items {
		if !*job.Spec.Suspend && outcomeOf(&job) == "" {
			active = append(active, &slot{kind: "Job", name: job.Name})
		}
	}
	for _, s := range active {
		w.send(ctx, s, w.request("PATCH", s).Name(s.name).Body(fmt.Appendf(nil, `{"metadata": {%s}, "spec": {"suspend": true}}`, w.annotations())))
	}
	return len(active) == 0, nil
}
