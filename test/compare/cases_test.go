//go:build e2e

package compare

import (
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/cases"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

type app = harness.App

// version is a workload with the nth image, or a broken one for 0. It has 15 seconds to make progress.
func version(s *harness.Space, n int, a app) app {
	if a.Image = s.Image(n); n == 0 {
		a.Image = harness.Broken
	}
	if a.Kind == "" {
		a.DeadlineSeconds = 15
	} else {
		a.Deadline = "15s"
	}
	return a
}

func push(s *harness.Space, n int, a app) question {
	return ask(s, a.Ref(), s.Apply(version(s, n, a)))
}

// update rolls a good first version out, and asks about a second.
func update(first app, n int, second app) func(*harness.Space) question {
	return func(s *harness.Space) question {
		s.Roll(version(s, 1, first))
		return push(s, n, second)
	}
}

// overtaken makes another write once both tools are waiting, and at least two seconds after they were asked.
func overtaken(first func(*harness.Space) question, second func(*harness.Space)) func(*harness.Space) question {
	return func(s *harness.Space) question {
		q, asked := first(s), time.Now()
		q.ours.Says("waiting for rollout")
		s.Eventually("kubectl to wait", func() bool {
			return strings.Contains(q.kubectl.Stdout(), "Waiting") && time.Since(asked) > 2*time.Second
		})
		second(s)
		return q
	}
}

// fail returns once Kubernetes itself has given up on a push.
func fail(s *harness.Space, n int, a app) {
	s.Wait(s.Apply(version(s, n, a))).Ends(v1.StateFailed)
	s.Kubectl("wait", "deploy/web", "--for=condition=Progressing=False", "--timeout=1m")
}

func afterFailure(n int, a app) func(*harness.Space) question {
	return func(s *harness.Space) question {
		s.Roll(version(s, 1, app{}))
		fail(s, 0, app{})
		return push(s, n, a)
	}
}

func restart(s *harness.Space) string {
	return s.Kubectl("rollout", "restart", "deploy/web", "-o", "json")
}

// afterCrashes applies a program again once it has been restarted twice.
func afterCrashes(program string) func(*harness.Space) question {
	return func(s *harness.Space) question {
		s.Apply(version(s, 1, app{Program: program}))
		s.Eventually("two restarts", func() bool { return s.Kubectl("get", "pods", "-o", "jsonpath={..restartCount}") >= "2" })
		return push(s, 1, app{Program: program})
	}
}

func script(text string) func(*harness.Space) question {
	return func(s *harness.Space) question {
		s.Roll(version(s, 1, app{}))
		return askAfter(s, strings.NewReplacer("BROKEN", harness.Broken, "FORMER", s.Image(1)).Replace(text))
	}
}

var (
	slow      = app{ReadyAfter: 8}
	stateful  = app{Kind: "StatefulSet", Replicas: new(int32(2))}
	partition = app{Kind: "StatefulSet", Replicas: new(int32(2)), Partition: new(int32(0))}
	onDelete  = app{Kind: "StatefulSet", Replicas: new(int32(2)), OnDelete: true}
	daemon    = app{Kind: "DaemonSet"}
)

var hardCases = []struct {
	name string
	want v1.State
	play func(*harness.Space) question
}{
	{"a good image replaces a good one", v1.StateSucceeded, update(app{}, 2, app{})},
	{"the new pod is never ready", v1.StateFailed, update(app{}, 2, app{NeverReady: true})},
	{"my broken push is overtaken by a good one", v1.StateSuperseded,
		overtaken(update(app{}, 0, app{}), func(s *harness.Space) { s.Apply(version(s, 2, app{})) })},
	{"my slow push is overtaken by a broken one", v1.StateSuperseded,
		overtaken(update(app{}, 2, slow), func(s *harness.Space) { s.Apply(version(s, 0, app{})) })},
	{"I ask about my success after a later failure", v1.StateSucceeded, func(s *harness.Space) question {
		s.Roll(version(s, 1, app{}))
		reply := s.Apply(version(s, 2, app{}))
		s.Wait(reply).Ends(v1.StateSucceeded)
		fail(s, 0, app{})
		return ask(s, "deploy/web", reply)
	}},
	{"a good image follows an exceeded deadline", v1.StateSucceeded, afterFailure(2, app{})},
	{"a failed template is pushed again, once its ConfigMap exists", v1.StateSucceeded, func(s *harness.Space) question {
		s.Roll(version(s, 1, app{}))
		fail(s, 2, app{ConfigMap: "settings"})
		fail(s, 0, app{})
		s.Kubectl("create", "configmap", "settings")
		return push(s, 2, app{ConfigMap: "settings"})
	}},
	{"a good image is pushed paused, after an exceeded deadline", v1.StateHeld, afterFailure(2, app{Paused: true})},
	{"my restart is overtaken by another", v1.StateSuperseded, overtaken(func(s *harness.Space) question {
		s.Roll(version(s, 1, slow))
		return ask(s, "deploy/web", restart(s))
	}, func(s *harness.Space) { restart(s) })},
	{"a failed manifest is applied again unchanged", v1.StateFailed, afterFailure(0, app{})},
	{"a container crashes twice, then runs", v1.StateSucceeded, func(s *harness.Space) question {
		s.Roll(version(s, 1, app{}))
		// The kubelet's back-off needs more than the usual deadline.
		return ask(s, "deploy/web", s.Apply(app{Image: s.Image(2), CrashesTwice: true}))
	}},
	{"only replicas rises, past a quota", v1.StateFailed, func(s *harness.Space) question {
		s.Roll(version(s, 1, app{Replicas: new(int32(1))}))
		cases.LimitPods(s, "1")
		return push(s, 1, app{Replicas: new(int32(3))})
	}},
	{"the workload is deleted midway", v1.StateDeleted,
		overtaken(update(app{}, 2, slow), func(s *harness.Space) { s.Kubectl("delete", "deploy/web") })},
	{"a StatefulSet rolls with partition 0", v1.StateSucceeded, update(partition, 2, partition)},
	{"a StatefulSet gets a broken image", v1.StateFailed, update(stateful, 0, stateful)},
	{"an OnDelete StatefulSet gets a new image", v1.StateHeld, update(onDelete, 2, onDelete)},
	{"a DaemonSet gets a broken image", v1.StateFailed, update(daemon, 0, daemon)},
	{"a DaemonSet's new node selector matches no node", v1.StateHeld,
		update(daemon, 1, app{Kind: "DaemonSet", NodeSelector: map[string]string{"pool": "none"}})},
	{"a container with no probe exits at once, and is applied again", v1.StateFailed, afterCrashes("exit 1")},
	{"it exits after two seconds, and is applied again", v1.StateFailed, afterCrashes("sleep 2; exit 1")},
	{"a worker comes up, and crashes while another workload is waited for", v1.StateFailed, func(s *harness.Space) question {
		worker := app{Name: "worker", Image: s.Image(1), Program: "sleep 3; exit 1"}
		folder := s.WriteFiles(map[string]string{"all.yaml": harness.Manifests(worker, app{Image: s.Image(1), ReadyAfter: 20})})
		return askAfter(s, "kubectl apply -f - <'"+folder+"/all.yaml'")
	}},
	{"my script undoes its own broken push", v1.StateFailed,
		script("kubectl set image deploy/web app=BROKEN; kubectl rollout status deploy/web --timeout=3s || kubectl rollout undo deploy/web")},
	{"my script puts a placeholder image right", v1.StateSucceeded, script("kubectl set image deploy/web app=BROKEN; kubectl set image deploy/web app=FORMER")},
	{"kubectl scale goes past a quota", v1.StateFailed, func(s *harness.Space) question {
		s.Roll(version(s, 1, app{}))
		cases.LimitPods(s, "1")
		return askAfter(s, "kubectl scale deploy/web --replicas=3")
	}},
	{"a broken image is pushed while someone has scaled to zero", v1.StateHeld, func(s *harness.Space) question {
		s.Roll(version(s, 1, app{}))
		s.Kubectl("scale", "deploy/web", "--replicas=0")
		return push(s, 0, app{})
	}},
	{"my broken push is overtaken by a restart", v1.StateFailed, overtaken(update(app{}, 0, app{}), func(s *harness.Space) { restart(s) })},
	{"an init container never ends", v1.StateFailed, update(app{}, 2, app{InitProgram: "sleep 9999"})},
	{"nothing sets a readiness gate", v1.StateFailed, update(app{}, 2, app{ReadinessGate: "example.com/in-service"})},
	{"the kubelet refuses a DaemonSet's pod", v1.StateFailed, update(daemon, 2, app{Kind: "DaemonSet", Sysctl: "net.core.somaxconn"})},
}
