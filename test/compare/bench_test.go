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

	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func BenchmarkPushToExit(b *testing.B) {
	env := installed(b)
	pushToExit(env.NewSpace(b), "a new template", func(n int) int { return n })
	// Old counts can make a rollback look complete, so its success is confirmed by reading the cluster.
	pushToExit(env.NewSpace(b), "an earlier template", func(n int) int { return n % 2 })
}

func BenchmarkStandalonePushToExit(b *testing.B) {
	env := bare(b)
	pushToExit(env.NewSpace(b), "a new template, with no server,", func(n int) int { return n })
	pushToExit(env.NewSpace(b), "an earlier template, with no server,", func(n int) int { return n % 2 })
}

func pushToExit(s *harness.Space, what string, template func(push int) int) {
	s.Roll(app{Image: s.Image(1)})
	var took [2]measure.Series
	var later, decided, relayed measure.Series
	for n := range 50 {
		began := time.Now()
		q := ask(s, "deploy/web", s.Kubectl("set", "env", "deploy/web", fmt.Sprint("PUSH=", template(n)), "-o", "json"))
		var both sync.WaitGroup
		for tool, running := range []*harness.Running{q.ours, q.kubectl} {
			both.Go(func() {
				assert.Zero(s, running.Result().Code)
				took[tool] = append(took[tool], time.Since(began))
			})
		}
		both.Wait()
		// The cluster's clock is this machine's.
		decision := s.Records(q.ours.Stdout())[0].Status.FinishedAt.Sub(began)
		later, decided, relayed = append(later, took[0][n]-took[1][n]), append(decided, decision-took[1][n]), append(relayed, took[0][n]-decision)
		s.Must(s.Rollstamp("wait", "deploy/web", "--for=drained"))
	}
	measure.Ratio("from the push of "+what+" to the exit, against kubectl", took[0], took[1], 50, 1.05)
	measure.Within("  how much later, p50", later.P(50), 25*time.Millisecond)
	measure.Row("  how much later, at most", measure.Short(later.P(100)).String(), "", true)
	measure.Row("  of that, from kubectl's exit until the recorder decides, p50", measure.Short(decided.P(50)).String(), "", true)
	measure.Row("  and from there to the disk, the CLI and its exit, p50", measure.Short(relayed.P(50)).String(), "", true)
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
