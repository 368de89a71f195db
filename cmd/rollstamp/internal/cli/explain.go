package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

const (
	explainTimeout = 10 * time.Second
	// logPatience is how long to wait for a container to crash again, if its log has just been removed.
	logPatience      = 5 * time.Second
	logRetryInterval = 250 * time.Millisecond
	maxEvents        = 5
	// maxLogs is how many of the workloads that share a cause have their logs shown, and maxSharers how many are named.
	maxLogs    = 3
	maxSharers = 20
)

// affected is a rollout, with its problem that has a given cause.
type affected struct {
	query.Result
	problem v1.Problem
}

// explain prints each cause of the rollouts that did not pass once, with the pods, events and logs that show it.
// It reads with the caller's own rights, and skips what the caller may not read.
func (r *reporter) explain(ctx context.Context, o outcome) {
	var causes []cause
	byCause := map[cause][]affected{}
	for _, a := range o.results.Accept(r.accepted...) {
		// A command that failed may have replaced its own rollout, as in a rollback. That rollout's problems then explain the failure.
		code, blamed := a.ExitCode, o.failure != "" && a.Changed
		if slices.Contains(r.explained, a.Record.Name) || a.Config == nil || (code != query.ExitFailed && code != query.ExitProgressing && !blamed) {
			continue
		}
		for _, problem := range a.Problems {
			key := causeOf(a.Record, problem)
			if byCause[key] == nil {
				causes = append(causes, key)
			}
			r.explained, byCause[key] = append(r.explained, a.Record.Name), append(byCause[key], affected{a, problem})
		}
	}
	if len(causes) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, explainTimeout)
	defer cancel()
	e := explanation{kept: &r.logs}
	for _, key := range causes {
		e.addCause(ctx, byCause[key])
	}
	r.shownLogs = append(r.shownLogs, e.logs...)
	fmt.Fprintf(r.ErrOut, "\n%s\n", &e.text)
}

type explanation struct {
	text strings.Builder
	kept *keptLogs
	// subjects names the workloads in the last heading. logs has the logs that were already shown.
	subjects string
	logs     []string

	// core and namespace belong to the rollout that is being explained.
	core      *typed.Client
	namespace string
}

func (e *explanation) addCause(ctx context.Context, all []affected) {
	var names []string
	for _, a := range all {
		names = append(names, wording.WorkloadName(a.Record))
	}
	if subjects := joinUpTo(slices.Compact(names), maxSharers); subjects != e.subjects {
		e.subjects = subjects
		e.add(0, "What is wrong with %s:", subjects)
	}
	e.add(1, "%s: %s", all[0].problem.Reason, all[0].problem.Message)
	for i, a := range all[:min(len(all), maxLogs)] {
		core, err := typed.New(a.Config)
		if err != nil || a.problem.Pod == "" {
			continue
		}
		e.core, e.namespace = core, a.Record.Namespace
		if i == 0 {
			e.addPods(ctx, a.problem, len(all) > 1)
			e.addEvents(ctx, a.problem)
		}
		if hasLog(a.problem) {
			pod, kept := e.kept.get(a.Record, a.problem.Container)
			e.addLog(ctx, a.problem, keptLog{pod: pod, text: kept})
		}
		if a.problem.Reason == verdict.ReasonOldPodNotReady {
			e.add(2, "To go on: kubectl delete pod %s -n %s", a.problem.Pod, e.namespace)
		}
	}
}

func (e *explanation) add(depth int, format string, args ...any) {
	e.text.WriteString(strings.Repeat("  ", depth) + printable(fmt.Sprintf(format, args...)) + "\n")
}

func (e *explanation) addPods(ctx context.Context, problem v1.Problem, asExample bool) {
	names := []string{problem.Pod}
	if first, err := e.core.Pods(e.namespace).Get(ctx, problem.Pod, metav1.GetOptions{}); err == nil {
		owner, revision := verdict.ReducePod(first).Owner, labels.Set{}
		for _, label := range []string{"pod-template-hash", "controller-revision-hash", "rollouts-pod-template-hash", batchv1.ControllerUidLabel} {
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
	switch {
	case asExample:
		e.add(2, "For example, on pod %s", names[0])
	case len(names) == 1:
		e.add(2, "On pod %s", names[0])
	default:
		e.add(2, "On %d pods: %s", len(names), joinSome(names))
	}
}

func (e *explanation) addEvents(ctx context.Context, problem v1.Problem) {
	selector := fields.Set{"involvedObject.kind": "Pod", "involvedObject.name": problem.Pod, "type": corev1.EventTypeWarning}
	events, err := e.core.Events(e.namespace).List(ctx, metav1.ListOptions{FieldSelector: selector.String()})
	if err != nil {
		e.add(2, "Its events cannot be read: %v", protocol.Cause(err))
		return
	}
	events.Items = slices.DeleteFunc(events.Items, func(event corev1.Event) bool { return repeats(&event, problem) })
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return a.LastTimestamp.Compare(b.LastTimestamp.Time) })
	for _, event := range events.Items[max(0, len(events.Items)-maxEvents):] {
		times := ""
		if event.Count > 1 {
			times = fmt.Sprintf(" (%d times)", event.Count)
		}
		if line := fmt.Sprintf("Event %s%s: %s", event.Reason, times, event.Message); !strings.Contains(e.text.String(), printable(line)) {
			e.add(2, "%s", line)
		}
	}
}

// repeats reports whether an event says no more than a problem does.
func repeats(event *corev1.Event, problem v1.Problem) bool {
	message := verdict.Shorten(strings.TrimPrefix(event.Message, "Error: "))
	// The problem of a pull that is backing off may lack the error, which only an event then has.
	pullTold := problem.Type == v1.ProblemImagePull && (problem.Reason == "ErrImagePull" || strings.Contains(problem.Message, "ErrImagePull"))
	return strings.Contains(problem.Message, message) || slices.Contains([]string{"ErrImagePull", "ImagePullBackOff"}, message) || (pullTold && event.Reason == "Failed")
}

// addLog adds the container's log. If the log is gone, it uses the copy that was kept during the wait.
func (e *explanation) addLog(ctx context.Context, problem v1.Problem, kept keptLog) {
	log, err := readLog(ctx, e.core, e.namespace, problem)
	for began := time.Now(); errors.Is(err, errLogGone) && kept.text == "" && time.Since(began) < logPatience && clock.Pause(ctx, logRetryInterval); {
		log, err = readLog(ctx, e.core, e.namespace, problem)
	}
	// A StatefulSet's replacement pod has the same name, so for a crash the kept log is preferred to a fresh one.
	if kept.text != "" && (log == "" || problem.Type == v1.ProblemCrash) {
		log, problem.Pod = kept.text, kept.pod
	} else if err != nil {
		e.add(2, "Its log cannot be read: %v", protocol.Cause(err))
		return
	}
	if log == "" || slices.Contains(e.logs, log) {
		return
	}
	e.logs = append(e.logs, log)
	e.addLines(problem, log)
}

func (e *explanation) addLines(problem v1.Problem, log string) {
	e.add(2, "The last lines of container %s in %s:", problem.Container, problem.Pod)
	for line := range strings.Lines(log) {
		e.add(2, "| %s", strings.TrimRight(line, "\r\n"))
	}
}
