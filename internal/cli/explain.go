package cli

import (
	"context"
	"errors"
	"fmt"
	"regexp"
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
	explainTimeout = 10 * time.Second
	// logPatience allows a container whose log has just been removed to crash again.
	logPatience = 5 * time.Second
	logLines    = 20
	logBytes    = 16 << 10
	maxEvents   = 5
)

var errLogGone = errors.New("the kubelet has removed it")

// logGone matches what the kubelet sends in place of a log, with status 200, once it has removed the container or only its file.
var logGone = regexp.MustCompile(`^(unable to retrieve container logs for|failed to try resolving symlinks in path|failed to open log file) `)

// explain says what the cluster shows of each problem of a rollout that did not pass.
// It reads with the caller's own rights, and does without what those do not allow.
func (r *reporter) explain(ctx context.Context, a *answer) {
	problems := a.record.Status.Problems
	if a.completed() && a.record.Status.DegradedAt != nil {
		problems = []v1.Problem{*degradation(a.record)}
	}
	if code := a.code(r.accepted); a.explained || len(problems) == 0 || a.cluster.db != "" || (code != exitFailed && code != exitProgressing) {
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
			e.addPods(ctx, problem)
			e.addEvents(ctx, problem.Pod)
			if problem.Type == v1.ProblemCrash || (problem.Type == v1.ProblemProbe && problem.Container != "") {
				e.addLog(ctx, problem)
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

func (e *explanation) addPods(ctx context.Context, problem v1.Problem) {
	names := []string{problem.Pod}
	if first, err := e.core.Pods(e.namespace).Get(ctx, problem.Pod, metav1.GetOptions{}); err == nil {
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
		e.add(2, "Its events cannot be read: %v", query.Cause(err))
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

func (e *explanation) addLog(ctx context.Context, problem v1.Problem) {
	log, err := e.readLog(ctx, problem)
	for began := time.Now(); errors.Is(err, errLogGone) && time.Since(began) < logPatience && pause(ctx, retryInterval); {
		log, err = e.readLog(ctx, problem)
	}
	if err != nil {
		e.add(2, "Its log cannot be read: %v", query.Cause(err))
		return
	}
	if log != "" {
		e.add(2, "The last lines of container %s in %s:", problem.Container, problem.Pod)
	}
	for line := range strings.Lines(log) {
		e.add(2, "| %s", strings.TrimRight(line, "\r\n"))
	}
}

// readLog does not go by the pod's status, which trails the kubelet. A crash moves from
// the current log to the previous one when the container restarts, so they are read in that order.
func (e *explanation) readLog(ctx context.Context, problem v1.Problem) (string, error) {
	read := func(previous bool) (string, error) {
		log, err := e.core.Pods(e.namespace).GetLogs(problem.Pod, &corev1.PodLogOptions{
			Container: problem.Container, Previous: previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes)),
		}).MaxRetries(0).Do(ctx).Raw()
		if err != nil {
			return "", err
		}
		if logGone.Match(log) {
			return "", errLogGone
		}
		return string(log), nil
	}
	current, err := read(false)
	if problem.Type != v1.ProblemCrash {
		return current, err
	}
	switch previous, previousErr := read(true); {
	case previous != "":
		return previous, nil
	case current == "" && errors.Is(previousErr, errLogGone):
		return "", previousErr
	}
	return current, err
}
