package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	hookInterval = 500 * time.Millisecond
	// hookReadTimeout bounds how long a deletion waits for the logs to be read.
	hookReadTimeout = 5 * time.Second
)

// hook is a Job or a pod that the command made, and may delete as soon as it has ended, as Helm does with its hooks.
type hook struct {
	proxy.Reply

	mu sync.Mutex
	// told are the problems that have been shown. log is from the container of the problem failed.
	told   []v1.Problem
	failed v1.Problem
	log    string
	ended  bool
}

// hooks are those of one command.
type hooks struct {
	mu  sync.Mutex
	all []*hook
}

func (all *hooks) add(s proxy.Reply) *hook {
	all.mu.Lock()
	defer all.mu.Unlock()
	all.all = append(all.all, &hook{Reply: s})
	return all.all[len(all.all)-1]
}

// named returns the latest hook of a name such as job/migrate, or nil.
func (all *hooks) named(name string) *hook {
	all.mu.Lock()
	defer all.mu.Unlock()
	for _, h := range slices.Backward(all.all) {
		if h.name() == name {
			return h
		}
	}
	return nil
}

func (h *hook) name() string { return wording.Workload(h.Reference()) }

// watchHook keeps the log of a hook's failed container, since a time to live can remove that at any moment.
// It also shows the problems of a hook that has no record to show them.
func (o *runOptions) watchHook(ctx context.Context, h *hook) {
	kind, _, _ := o.kindOf(ctx, h.Reply)
	for !h.hasEnded() {
		for _, problem := range o.lookAtHook(ctx, h) {
			if kind == nil {
				o.display.say("%s: %s: %s", h.name(), wording.ProblemLabel(problem), wording.Problem(problem))
			}
		}
		if !clock.Pause(ctx, hookInterval) {
			return
		}
	}
}

func (h *hook) hasEnded() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.ended
}

// lookAtHook reads a hook's pods, keeps the log of one that has failed, and returns the problems that are new.
// It reads with the caller's rights, and without those there is only less to show.
func (o *runOptions) lookAtHook(ctx context.Context, h *hook) (news []v1.Problem) {
	ctx, cancel := context.WithTimeout(ctx, hookReadTimeout)
	defer cancel()
	h.mu.Lock()
	defer h.mu.Unlock()
	core, err := typed.New(h.Config)
	if err != nil {
		return nil
	}
	selected := metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("metadata.name", h.Name).String()}
	if h.Kind == verdict.Job {
		selected = metav1.ListOptions{LabelSelector: labels.Set{batchv1.ControllerUidLabel: string(h.UID)}.String()}
	}
	pods, err := core.Pods(h.Namespace).List(ctx, selected)
	if err != nil {
		return nil
	}
	failed := h.failed
	for i := range pods.Items {
		for _, problem := range verdict.ReducePod(&pods.Items[i]).Problems() {
			if !slices.ContainsFunc(h.told, problem.Same) {
				h.told, news = append(h.told, problem), append(news, problem)
			}
			if hasLog(problem) && failed.Since.Before(&problem.Since) {
				failed = problem
			}
		}
	}
	if failed != h.failed {
		if log, _ := readLog(ctx, core, h.Namespace, failed); log != "" {
			h.failed, h.log = failed, log
			o.logs.put(string(h.UID), failed, log)
		}
	}
	return news
}

// beforeDeletion reads a hook for the last time.
func (o *runOptions) beforeDeletion(ctx context.Context, s proxy.Reply) {
	h := o.hooks.named(wording.Workload(s.Reference()))
	o.lookAtHook(ctx, h)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.ended = true
}

// explainHooks prints the log of each failed hook that has not been shown yet, and returns a note on each.
func (o *runOptions) explainHooks(ctx context.Context, failed []string) (notes []string) {
	for _, name := range failed {
		h, note := o.hooks.named(name), "The Helm hook "+name+" failed"
		if h != nil && !h.hasEnded() {
			o.lookAtHook(ctx, h)
		}
		switch {
		case h == nil:
		case h.log == "" && !h.ended:
			note += fmt.Sprintf("; see why with: kubectl logs %s -n %s", name, h.Namespace)
			notes = append(notes, note)
			continue
		case h.log != "" && !slices.Contains(o.shownLogs, h.log):
			e := explanation{}
			e.add(0, "What is wrong with %s:", name)
			e.add(1, "%s: %s", h.failed.Reason, h.failed.Message)
			e.addLines(h.failed, h.log)
			fmt.Fprintf(o.ErrOut, "\n%s\n", &e.text)
		}
		notes = append(notes, note+".")
	}
	return notes
}
