//go:build e2e

package e2e

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// causeTests are about what only a real kubelet shows: crash loops, init containers, gates, refusals and logs.
var causeTests = map[string]func(*harness.Space){
	"crash loops with no probe never pass": func(s *harness.Space) {
		// minReadySeconds keeps each from passing on its first run, before any crash is known.
		var apps []harness.App
		for n := range 3 {
			apps = append(apps, harness.App{Name: fmt.Sprint("loop-", n), Image: s.Image(1), Program: "sleep 2; exit 1", MinReadySeconds: 60})
		}
		s.Must(s.Run(harness.Manifests(apps...), s.Env.Kubectl, "apply", "-f", "-"))
		for _, a := range apps {
			s.FailOn("exited with code 1", a, s.Apply(a))
			a.MinReadySeconds = 0
			s.Apply(a)
		}
		s.Eventually("each to have run and crashed again", func() bool {
			return slices.Min(restarts(s)) >= 2 && !strings.Contains(s.Kubectl("get", "pods"), "Running")
		})
		for _, a := range apps {
			require.Nil(s, s.Status(v1.StateFailed, a.Ref()).Status.RecoveredAt)
		}
	},
	"a retry while the pod crash-loops fails": func(s *harness.Space) {
		a := harness.App{Image: s.Image(1), Program: "until test -e /dev/shm/doomed; do sleep 1; done; sleep 2; echo out of luck; exit 1"}
		first := s.Roll(a)
		s.Kubectl("exec", "deploy/web", "--", "touch", "/dev/shm/doomed")
		s.Eventually("a crash", func() bool { return s.Status(v1.StateSucceeded, first.Name).Status.Unhealthy != nil })
		_, said := s.WrapApply(a.JSON()).Exits(10)
		require.Contains(s, said, "| out of luck")
		s.Status(v1.StateSucceeded, first.Name)
	},
	"an init container that never ends is named":  named(harness.App{InitProgram: "while true; do echo waiting for db; sleep 1; done"}, "init container prepare has not finished", "| waiting for db"),
	"a readiness gate that nothing sets is named": named(harness.App{ReadinessGate: "example.com/in-service"}, "readiness gate example.com/in-service"),
	// A DaemonSet tries again far less often than a ReplicaSet, which would flood the node.
	"a pod that the kubelet refuses is named": named(harness.App{Kind: "DaemonSet", Sysctl: "net.core.somaxconn"}, "SysctlForbidden", "net.core.somaxconn"),
	"a crash is explained after Helm has removed its pod": func(s *harness.Space) {
		s.Wrap("", "--", s.Env.Helm, "install", "shop", s.Chart(harness.App{Image: s.Image(1)}.JSON())).Exits(0)
		// The script rolls back once the test has seen the crash, and ends once the pod is gone. Helm's own time-out would race with both.
		chart := s.Chart(harness.App{Image: s.Image(2), NeverReady: true, Program: "echo no database; sleep 1; exit 3"}.JSON())
		running := s.WrapScript("helm upgrade shop " + chart + `
			until kubectl get configmap/seen 2>/dev/null; do sleep 1; done
			helm rollback shop
			while kubectl get pods -o jsonpath={..image} | grep -q ` + s.Image(2) + `; do sleep 1; done
			exit 1`).Says("exited with code 3")
		s.Eventually("a second crash", func() bool { return slices.Max(restarts(s)) >= 2 })
		s.Kubectl("create", "configmap", "seen")
		_, said := running.Exits(20)
		require.Contains(s, said, "| no database")
	},
}

func restarts(s *harness.Space) (counts []int) {
	for _, field := range strings.Fields(s.Kubectl("get", "pods", "-o", "jsonpath={..containerStatuses[0].restartCount}")) {
		n, err := strconv.Atoi(field)
		require.NoError(s, err)
		counts = append(counts, n)
	}
	return counts
}

// named requires the first text to show while the rollout is open, and all of them once it has failed.
func named(a harness.App, texts ...string) func(*harness.Space) {
	return func(s *harness.Space) {
		a.Image = s.Image(1)
		running := s.WrapApply(a.JSON()).Says(texts[0])
		s.Kubectl("annotate", a.Ref(), v1.AnnotationProgressDeadline+"=1s")
		records, said := running.Exits(10)
		require.NotEmpty(s, records[0].Status.Problems)
		_, explanation, _ := strings.Cut(said, "What is wrong with")
		for _, text := range texts {
			require.Contains(s, explanation, text)
		}
	}
}
