package cli

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/query"
)

const (
	logLines = 20
	logBytes = 16 << 10
	// logInterval is how often the log of a container that is still running is read again.
	logInterval = 2 * time.Second
	maxKeptLogs = 32
)

var errLogGone = errors.New("the kubelet has removed it")

// logGone matches what the kubelet sends in place of a log, with status 200, once it has removed the container or only its file.
var logGone = lazyregexp.New(`^(unable to retrieve container logs for|failed to try resolving symlinks in path|failed to open log file) `)

// keptLogs are logs that were read when a problem showed, since its pod may be gone by the time that it is explained.
type keptLogs struct {
	mu   sync.Mutex
	logs map[logKey]*keptLog
}

// logKey has a rollout's ID or, for a log that was read before that was known, its workload's UID.
type logKey struct{ rollout, container string }

type keptLog struct {
	pod, text string
	// final is true once reading the log again would not help. reading is true while a read is running.
	final, reading bool
}

func hasLog(p v1.Problem) bool {
	return p.Pod != "" && p.Container != "" && (p.Type == v1.ProblemCrash || p.Type == v1.ProblemProbe || p.Type == v1.ProblemInitContainer)
}

// keep reads in the background the logs that a result's problems point to.
func (k *keptLogs) keep(ctx context.Context, result query.Result) {
	r := result.Record
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.logs == nil {
		k.logs = map[logKey]*keptLog{}
	}
	for _, problem := range result.Problems {
		key := logKey{r.Name, problem.Container}
		if k.logs[key] == nil && hasLog(problem) && len(k.logs) < maxKeptLogs {
			k.logs[key] = &keptLog{}
		}
		kept := k.logs[key]
		if kept == nil || kept.final || kept.reading || !hasLog(problem) {
			continue
		}
		kept.reading = true
		go func() {
			ctx, cancel := context.WithTimeout(ctx, explainTimeout)
			defer cancel()
			var text string
			core, err := typed.New(result.Config)
			if err == nil {
				text, err = readLog(ctx, core, r.Namespace, problem)
			}
			k.mu.Lock()
			defer k.mu.Unlock()
			if kept.reading = false; text != "" {
				kept.pod, kept.text = problem.Pod, text
			}
			kept.final = apierrors.IsForbidden(err) || (apierrors.IsNotFound(err) && r.Status.State.Final()) || (text != "" && problem.Type == v1.ProblemCrash)
		}()
	}
}

// put keeps a log that has been read for a Job.
func (k *keptLogs) put(uid string, problem v1.Problem, text string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.logs == nil {
		k.logs = map[logKey]*keptLog{}
	}
	k.logs[logKey{uid, problem.Container}] = &keptLog{pod: problem.Pod, text: text}
}

func (k *keptLogs) get(r *v1.RolloutRecord, container string) (pod, text string) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if kept := cmp.Or(k.logs[logKey{string(r.Spec.Workload.UID), container}], k.logs[logKey{r.Name, container}]); kept != nil {
		return kept.pod, kept.text
	}
	return "", ""
}

// readLog reads a container's log without consulting the pod's status, which lags behind the kubelet.
// A crash moves from the current log to the previous one when the container restarts, so they are read in that order.
func readLog(ctx context.Context, core *typed.Client, namespace string, problem v1.Problem) (string, error) {
	read := func(previous bool) (string, error) {
		log, err := core.Log(ctx, namespace, problem.Pod, &corev1.PodLogOptions{
			Container: problem.Container, Previous: previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes)),
		})
		if err != nil {
			return "", err
		}
		if logGone().Match(log) {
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
