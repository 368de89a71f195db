package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/verdict"
)

const (
	explainTimeout = 3 * time.Second
	logLines       = 20
	logBytes       = 16 << 10
	maxEvents      = 5
)

// explain says what the cluster shows of each problem of a rollout that did not pass.
// It reads with the caller's own rights, and does without what those do not allow.
func (r *reporter) explain(ctx context.Context, a *answer) {
	problems := a.record.Status.Problems
	if a.completed() && a.record.Status.DegradedAt != nil {
		problems = []v1.Problem{*degradation(a.record)}
	}
	if code := a.code(r.accepted); a.explained || len(problems) == 0 || (code != exitFailed && code != exitProgressing) {
		return
	}
	a.explained = true
	core, err := corev1client.NewForConfig(a.cluster.config)
	if err != nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	e := explanation{core: core, namespace: a.record.Namespace}
	e.add(0, "What is wrong with %s:", query.WorkloadName(a.record))
	for _, problem := range problems {
		e.add(1, "%s: %s", problem.Reason, problem.Message)
		if problem.Pod != "" {
			pod, err := core.Pods(e.namespace).Get(ctx, problem.Pod, metav1.GetOptions{})
			if err != nil {
				pod = nil
			}
			e.addPods(ctx, problem, pod)
			e.addEvents(ctx, problem.Pod)
			if problem.Type == v1.ProblemCrash || (problem.Type == v1.ProblemProbe && problem.Container != "") {
				e.addLog(ctx, problem, pod)
			}
		}
		if problem.Type == v1.ProblemOldPod && a.record.Spec.Workload.Kind == "StatefulSet" {
			e.add(2, "To go on: kubectl delete pod %s -n %s", problem.Pod, e.namespace)
		}
	}
	fmt.Fprintf(r.ErrOut, "\n%s\n", &e.text)
}

type explanation struct {
	core      corev1client.CoreV1Interface
	namespace string
	text      strings.Builder
}

func (e *explanation) add(depth int, format string, args ...any) {
	e.text.WriteString(strings.Repeat("  ", depth) + printable(fmt.Sprintf(format, args...)) + "\n")
}

// addPods and addLog take the problem's pod, or nil if it cannot be read.
func (e *explanation) addPods(ctx context.Context, problem v1.Problem, first *corev1.Pod) {
	names := []string{problem.Pod}
	if first != nil {
		owner, revision := verdict.ReducePod(first).Owner, labels.Set{}
		for _, label := range []string{"pod-template-hash", "controller-revision-hash"} {
			if value := first.Labels[label]; value != "" {
				revision[label] = value
			}
		}
		// A list that is refused has no items.
		siblings, _ := e.core.Pods(e.namespace).List(ctx, metav1.ListOptions{LabelSelector: revision.String()})
		for i := range siblings.Items {
			pod := verdict.ReducePod(&siblings.Items[i])
			if pod.UID != first.UID && pod.Owner == owner && pod.Shows(problem) {
				names = append(names, siblings.Items[i].Name)
			}
		}
	}
	if len(names) == 1 {
		e.add(2, "On pod %s", names[0])
	} else {
		e.add(2, "On %d pods: %s", len(names), joinSome(names))
	}
}

func (e *explanation) addEvents(ctx context.Context, pod string) {
	selector := fields.Set{"involvedObject.kind": "Pod", "involvedObject.name": pod, "type": corev1.EventTypeWarning}
	events, err := e.core.Events(e.namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		e.add(2, "Its events cannot be read: %v", cause(err))
		return
	}
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	for _, event := range events.Items[max(0, len(events.Items)-maxEvents):] {
		times := ""
		if event.Count > 1 {
			times = fmt.Sprintf(" (%d times)", event.Count)
		}
		e.add(2, "Event %s%s: %s", event.Reason, times, event.Message)
	}
}

func (e *explanation) addLog(ctx context.Context, problem v1.Problem, pod *corev1.Pod) {
	options := &corev1.PodLogOptions{Container: problem.Container, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes))}
	// The crash is in the previous container's log only once another has started.
	if pod != nil && problem.Type == v1.ProblemCrash {
		options.Previous = slices.ContainsFunc(slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses), func(s corev1.ContainerStatus) bool {
			return s.Name == problem.Container && s.State.Running != nil && s.LastTerminationState.Terminated != nil
		})
	}
	log, err := e.core.Pods(e.namespace).GetLogs(problem.Pod, options).MaxRetries(0).Do(ctx).Raw()
	if err != nil {
		e.add(2, "Its log cannot be read: %v", cause(err))
		return
	}
	if len(log) > 0 {
		e.add(2, "The last lines of container %s in %s:", problem.Container, problem.Pod)
	}
	for line := range strings.Lines(string(log)) {
		e.add(2, "| %s", strings.TrimRight(line, "\r\n"))
	}
}
