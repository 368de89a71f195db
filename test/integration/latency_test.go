package integration

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// BenchmarkVerdictLatency measures from the deciding status change, as a plain
// watch on the Deployment receives it, to the exit of a CLI that was waiting.
// The baseline is the exit of `kubectl rollout status` on the same rollout.
func BenchmarkVerdictLatency(b *testing.B) {
	s := env.NewSpace(b)
	s.Roll(app{Image: s.Image(1)})
	var ours, kubectl []time.Duration
	for b.Loop() {
		gate := fmt.Sprint("gate-", len(ours))
		reply := s.Apply(app{Image: s.Image(1), ConfigMap: gate})
		baseline := exitTime(s.Start("", env.Kubectl, "rollout", "status", "deploy/web", "-v=6").Says("watch=true"), func(r *harness.Running) { s.Must(r.Result()) })
		waiter := exitTime(s.Wait(reply).Says("problem: "), func(r *harness.Running) { r.Ends(v1.StateSucceeded) })

		decided := completion(s, reply, func() {
			_, err := cluster.Client.CoreV1().ConfigMaps(s.Namespace).Create(b.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: gate}}, metav1.CreateOptions{})
			require.NoError(b, err)
		})
		ours, kubectl = append(ours, (<-waiter).Sub(decided)), append(kubectl, (<-baseline).Sub(decided))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(milliseconds(ours, 50), "p50-ms")
	b.ReportMetric(milliseconds(ours, 100), "max-ms")
	b.ReportMetric(milliseconds(kubectl, 50), "kubectl-p50-ms")
	b.ReportMetric(milliseconds(ours, 50)/milliseconds(kubectl, 50), "p50/kubectl")
}

func exitTime(r *harness.Running, finish func(*harness.Running)) <-chan time.Time {
	exited := make(chan time.Time, 1)
	go func() {
		defer func() { exited <- time.Now() }()
		finish(r)
	}()
	return exited
}

// completion lets a rollout go, and returns when a watch first showed it complete.
func completion(s *harness.Space, reply string, release func()) time.Time {
	ctx, cancel := context.WithTimeout(s.Context(), harness.Patience)
	defer cancel()
	watcher, err := cluster.Client.AppsV1().Deployments(s.Namespace).Watch(ctx, metav1.ListOptions{ResourceVersion: s.Meta(reply).ResourceVersion})
	require.NoError(s, err)
	release()
	for event := range watcher.ResultChan() {
		d := event.Object.(*appsv1.Deployment)
		if n := d.Status; n.ObservedGeneration == d.Generation && n.Replicas == 1 && n.UpdatedReplicas == 1 && n.AvailableReplicas == 1 {
			return time.Now()
		}
	}
	require.FailNow(s, "the Deployment never completed")
	return time.Time{}
}

// BenchmarkRunOverhead runs one kubectl command with and without `rollstamp run`, in turn.
// The Deployment is paused, so that no time goes to waiting for pods.
func BenchmarkRunOverhead(b *testing.B) {
	for _, command := range []string{"set-image", "apply-unchanged"} {
		b.Run(command, func(b *testing.B) {
			s := env.NewSpace(b)
			paused := app{Image: s.Image(1), Paused: true}
			s.Apply(paused)
			var plain, wrapped []time.Duration
			timed := func(program string, prefix ...string) time.Duration {
				args := []string{"apply", "-f", "-"}
				if command == "set-image" {
					args = []string{"set", "image", "deploy/web", "app=" + s.Image(2+len(plain)+len(wrapped))}
				}
				began := time.Now()
				s.Must(s.Run(paused.JSON(), program, append(prefix, args...)...))
				return time.Since(began)
			}
			for b.Loop() {
				plain = append(plain, timed(env.Kubectl))
				wrapped = append(wrapped, timed(env.CLI, "run", "--ok=held", "--", env.Kubectl))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(milliseconds(plain, 50), "kubectl-p50-ms")
			b.ReportMetric(milliseconds(wrapped, 50)-milliseconds(plain, 50), "added-p50-ms")
			b.ReportMetric(milliseconds(wrapped, 50)/milliseconds(plain, 50), "p50/kubectl")
		})
	}
}

func milliseconds(times []time.Duration, percentile int) float64 {
	slices.Sort(times)
	return times[(len(times)-1)*percentile/100].Seconds() * 1000
}
