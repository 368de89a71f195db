//go:build e2e

package compare

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollstamp/rollstamp/internal/measure"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func BenchmarkPushToExit(b *testing.B) {
	s := installed(b).NewSpace(b)
	s.Roll(app{Image: s.Image(1)})
	var took [2]measure.Series
	var later measure.Series
	for n := range 50 {
		began := time.Now()
		q := ask(s, "deploy/web", s.Kubectl("set", "image", "deploy/web", "app="+s.Image(2+n%20), "-o", "json"))
		var both sync.WaitGroup
		for tool, running := range []*harness.Running{q.ours, q.kubectl} {
			both.Go(func() {
				assert.Zero(b, running.Result().Code)
				took[tool] = append(took[tool], time.Since(began))
			})
		}
		both.Wait()
		later = append(later, took[0][n]-took[1][n])
		s.Must(s.Rollstamp("wait", "deploy/web", "--for=drained"))
	}
	measure.Ratio("from the push to the exit, against kubectl rollout status", took[0], took[1], 50, 1.05)
	measure.Within("  how much later, p50", later.P(50), 25*time.Millisecond)
}

func BenchmarkCauseOnScreen(b *testing.B) {
	s := installed(b).NewSpace(b)
	config, err := clientcmd.BuildConfigFromFlags("", s.Env.Kubeconfig)
	require.NoError(b, err)
	var delays measure.Series
	for n := range 10 {
		broken := app{Name: fmt.Sprint("broken-", n), Image: harness.Broken}
		pods, err := kubernetes.NewForConfigOrDie(config).CoreV1().Pods(s.Namespace).Watch(b.Context(), metav1.ListOptions{LabelSelector: "app=" + broken.Name})
		require.NoError(b, err)
		running := s.Wait(s.Apply(broken))
		for event := range pods.ResultChan() {
			if pod, ok := event.Object.(*corev1.Pod); ok && strings.Contains(pod.Status.String(), "ImagePull") {
				break
			}
		}
		delays.Time(func() { running.Says("problem: ") })
		pods.Stop()
		s.Kubectl("delete", broken.Ref())
		running.Exits(12)
	}
	measure.Within("from a pod's pull error to its cause on screen, the slowest of 10", delays.P(100), 2*time.Second)
}
