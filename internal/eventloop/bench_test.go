package eventloop

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
)

// crowd gives a Deployment its pods, and returns what makes one of them ready or not.
func (b *bench) crowd(uid types.UID, pods int32, complete bool) func(n int, ready bool) {
	set := func(n int, ready bool) {
		name := fmt.Sprint(uid, "-", n%int(pods))
		pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{
			UID: types.UID(name), Name: name, OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", UID: uid + "-rs", Controller: new(true)}},
		}}
		pod.Spec.Containers = []corev1.Container{{Name: "app", Image: "app:1"}}
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "app", Ready: ready, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
		if ready {
			pod.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}}
		}
		b.pods.put(b.Context(), b.reducePod(pod))
	}
	b.revisions.put(b.Context(), engine.Owned[*verdict.Revision]{UID: uid + "-rs", Owner: uid, Value: &verdict.Revision{UID: uid + "-rs", Template: "template"}})
	for n := range int(pods) {
		set(n, true)
	}
	w := &workload.Workload{Kind: verdict.Deployment, Namespace: "shop", Name: string(uid), UID: uid, Generation: 1, Deadline: "24h"}
	w.Spec.Replicas, w.Spec.Template, w.Status = pods, "template", workload.Status{ObservedGeneration: 1, Wanted: pods}
	if complete {
		w.Status.Current, w.Status.Updated, w.Status.Available = pods, pods, pods
	}
	b.putWorkload(b.Context(), w, true)
	b.pass(0)
	return set
}

// BenchmarkPodEvent times runs of 100 events, each in a turn of its own, with whatever judging they bring about then or later.
func BenchmarkPodEvent(t *testing.B) {
	for _, state := range []string{"open", "complete"} {
		b := newBench(t)
		sizes := []func(int, bool){b.crowd("small", 10, state == "complete"), b.crowd("large", 2000, state == "complete")}
		var took [2]measure.Series
		for run := range 50 {
			for i, set := range sizes {
				var spent time.Duration
				for n := range 100 {
					began := time.Now()
					set(run*50+n/2, n%2 == 1)
					b.pass(0)
					spent += time.Since(began)
					time.Sleep(time.Millisecond)
				}
				took[i] = append(took[i], spent/100)
			}
		}
		measure.Ratio("a pod event at 2,000 pods against 10, rollout "+state, took[1], took[0], 50, 2)
	}
}
