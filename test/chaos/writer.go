package main

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// slot is a name, under which workloads come and go. Any writer may write to it at any time.
type slot struct {
	kind, name string
	// variant picks the Recreate strategy for a Deployment, parallel pods for a StatefulSet, and a run each minute for a CronJob.
	variant bool

	mu        sync.Mutex
	images    []string
	restUntil time.Time
	// lastRun is the latest Job that was made by hand from a CronJob.
	lastRun string
}

// attempt is a delete or a scale that was not plainly refused.
type attempt struct {
	name, user string
	// replicas is negative for a delete.
	replicas int32
}

type writer struct {
	*round
	user string
	dice *rand.Rand
}

func (r *round) newWriter(user string, dice *rand.Rand) *writer {
	return &writer{round: r, user: user, dice: dice}
}

// rests are short enough for pushes to collide, and long enough for some to succeed or fail.
var rests = []time.Duration{0, 0, 0, 50 * time.Millisecond, 300 * time.Millisecond, time.Second, 2 * time.Second, 4 * time.Second, deadline + 4*time.Second}

// work draws the same numbers whatever the cluster does, so that a seed gives each writer the same intentions.
func (w *writer) work(ctx, writing context.Context, slots []*slot, rests []time.Duration) {
	for sleep(writing, between(w.dice, 0, 250*time.Millisecond)) == nil {
		s, rest, dice := slots[w.dice.IntN(len(slots))], rests[w.dice.IntN(len(rests))], rand.New(rand.NewPCG(w.dice.Uint64(), 0))
		s.mu.Lock()
		free := time.Now().After(s.restUntil)
		if free {
			s.restUntil = time.Now().Add(rest)
		}
		s.mu.Unlock()
		switch next := w.newWriter(w.user, dice); {
		case !free:
		case s.kind == "Job":
			next.actOnJob(ctx, s)
		case s.kind == "CronJob":
			next.actOnCronJob(ctx, s)
		default:
			next.act(ctx, s)
		}
	}
}

// burst is five to twelve quick pushes to one Deployment, by several writers.
func (r *round) burst(ctx context.Context, dice *rand.Rand) {
	s := r.slots[dice.IntN(workloadsOfEachKind)]
	for range 5 + dice.IntN(8) {
		w := r.newWriter(fmt.Sprint("writer-", dice.IntN(writers)), dice)
		w.push(ctx, s, w.newImage())
		_ = sleep(ctx, between(dice, 0, 500*time.Millisecond)) // the next push notices the end
	}
}

func (w *writer) newImage() string {
	return fmt.Sprintf("localhost/%s:%d", []string{"good", "good", "good", "good", "slow", "slow", "broken"}[w.dice.IntN(7)], w.numbers.Add(1))
}

func (w *writer) act(ctx context.Context, s *slot) {
	replicas := []int32{0, 1, 1, 2, 2, 3, 3}[w.dice.IntN(7)]
	s.mu.Lock()
	earlier := s.images[max(0, len(s.images)-3):]
	s.mu.Unlock()
	switch roll := w.dice.IntN(100); {
	case roll < 4:
		w.attempt(s, -1, w.send(ctx, s, w.request("DELETE", s).Name(s.name)))
	case roll < 12 && s.kind != "DaemonSet":
		patch := fmt.Appendf(nil, `{"spec": {"replicas": %d}}`, replicas)
		w.attempt(s, replicas, w.send(ctx, s, w.request("PATCH", s).Name(s.name).SubResource("scale").Body(patch)))
	case roll < 18 && s.kind != "DaemonSet":
		w.patch(ctx, s, fmt.Sprintf(`"replicas": %d`, replicas))
	case roll < 30 && s.kind == "Deployment":
		w.patch(ctx, s, fmt.Sprintf(`"paused": %t`, roll < 21))
	case roll > 88 && len(earlier) > 0:
		w.push(ctx, s, earlier[w.dice.IntN(len(earlier))])
	default:
		w.push(ctx, s, w.newImage())
	}
}

// push creates the workload if there is none.
func (w *writer) push(ctx context.Context, s *slot, image string) {
	container := corev1.Container{Name: "app", Image: image}
	if strings.Contains(image, "slow") {
		container.ReadinessProbe = &corev1.Probe{ProbeHandler: corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"true"}}}, InitialDelaySeconds: 2}
	}
	encoded, _ := json.Marshal(container) // API types always encode
	pod := fmt.Sprintf(`"spec": {"containers": [%s]}`, encoded)
	result := w.patch(ctx, s, `"template": {`+pod+`}`)
	if apierrors.IsNotFound(result.err) {
		labels := fmt.Sprintf(`{%q: "%s-%d"}`, labelLife, w.namespace, w.numbers.Add(1))
		variant := ""
		if s.variant {
			variant = map[string]string{"Deployment": `"strategy": {"type": "Recreate"},`, "StatefulSet": `"podManagementPolicy": "Parallel",`}[s.kind]
		}
		result = w.send(ctx, s, w.request("POST", s).Body(fmt.Appendf(nil,
			`{"metadata": {"name": %q, "labels": %s, %s}, "spec": {%s "selector": {"matchLabels": %[2]s}, "template": {"metadata": {"labels": %[2]s}, %[5]s}}}`,
			s.name, labels, w.annotations(), variant, pod)))
		w.await(ctx, result)
	}
	if result.err != nil {
		return
	}
	if !strings.Contains(string(result.reply), `"image":"`+image+`"`) {
		w.report.violate(noBlockedWrite, "a push of %s was answered with %s", image, result.reply)
	}
	w.pushed.Add(1)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.images = append(s.images, image)
}

func (w *writer) annotations() string {
	return fmt.Sprintf(`"annotations": {%q: "%s/%d", %q: %q}`, annotationWrite, w.user, w.numbers.Add(1), annotationDeadline, deadline)
}

func (w *writer) patch(ctx context.Context, s *slot, spec string) outcome {
	result := w.send(ctx, s, w.request("PATCH", s).Name(s.name).Body(fmt.Appendf(nil, `{"metadata": {%s}, "spec": {%s}}`, w.annotations(), spec)))
	w.await(ctx, result)
	return result
}

func (w *writer) request(verb string, s *slot) *rest.Request {
	content := "application/json"
	if verb == "PATCH" {
		content = string(types.MergePatchType)
	}
	client := w.cluster.Client.AppsV1().RESTClient()
	if isBatch(s.kind) {
		client = w.cluster.Client.BatchV1().RESTClient()
	}
	return client.Verb(verb).Namespace(w.namespace).Resource(strings.ToLower(s.kind)+"s").MaxRetries(0).
		SetHeader("Content-Type", content).SetHeader("Accept", "application/json").
		SetHeader("Impersonate-User", w.user).SetHeader("Impersonate-Group", "system:masters")
}

type outcome struct {
	reply []byte
	err   error
}

func (o outcome) lostARace() bool {
	return apierrors.IsNotFound(o.err) || apierrors.IsAlreadyExists(o.err) || apierrors.IsConflict(o.err)
}

// send allows a write to fail only by losing a race, or because the API server itself was down.
func (w *writer) send(ctx context.Context, s *slot, request *rest.Request) outcome {
	began := time.Now()
	result := request.Do(ctx)
	reply, _ := result.Raw()
	o := outcome{reply: reply, err: result.Error()}
	if o.err == nil || o.lostARace() || ctx.Err() != nil {
		return o
	}
	if strings.Contains(o.err.Error(), "webhook") || len(w.struck.during(began, time.Now(), apiServer)) == 0 {
		w.report.violate(noBlockedWrite, "%s: %v", s.name, o.err)
	}
	return o
}

func (w *writer) attempt(s *slot, replicas int32, o outcome) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !o.lostARace() {
		w.attempts = append(w.attempts, attempt{name: s.name, user: w.user, replicas: replicas})
	}
}
