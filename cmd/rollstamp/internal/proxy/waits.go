package proxy

import (
	"context"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/rollstamp/rollstamp/api/v1"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

// A script that restores the previous template has either corrected a temporary value or given up on a failed push.
// It gave up if it waited on the workload in between: with a watch, by polling, or with one read after a pause.
const (
	// pauseBeforeLook is longer than a script takes to start its next command.
	pauseBeforeLook = 3 * time.Second
	// pollSpan is how far apart two reads must be to count as polling. A read less than this before the same tool's write is part of that write.
	pollSpan = time.Second
	maxPolls = 64
)

var (
	waitingTool = lazyregexp.New(`^\S+ (rollout status|wait)$|^rollstamp/`)
	undoingTool = lazyregexp.New(`^\S+ rollout undo$|^rollstamp/`)
)

// waits records how the command has read a workload since last changing it.
type waits struct {
	changedAt time.Time
	labels    labels.Set
	watched   bool
	polls     []poll
}

type poll struct {
	tool string
	at   time.Time
}

// concerns reports whether a read is about a workload, its pods or its records.
func (c call) concerns(t *Touched) bool {
	s, name := t.Latest, c.name
	selected, err := fields.ParseSelector(c.fields)
	if err != nil || c.cluster != s.cluster || (c.namespace != s.Namespace && c.namespace != "") {
		return false
	}
	if name == "" {
		name, _ = selected.RequiresExactMatch("metadata.name")
	}
	switch {
	case c.kind != nil:
		return c.at().GroupResource() == s.Kind.Resource().GroupResource() && (name == "" || name == s.Name)
	case c.group == v1.GroupVersion.Group:
		workload, _ := selected.RequiresExactMatch(v1.FieldWorkloadName)
		return workload == s.Name || (name != "" && name == s.ID)
	case c.resource != "pods" && c.resource != "replicasets":
		return false
	case name != "":
		return strings.HasPrefix(name, s.Name+"-")
	}
	// Only the workload's metadata is known, so this guesses at its pods' labels.
	selector, err := labels.Parse(c.labels)
	return err == nil && !selector.Empty() && (selector.Matches(t.waits.labels) || strings.Contains(c.labels+",", "="+s.Name+","))
}

// noteRead records a read as a watch or a poll of the changed workloads that it concerns. The context is the request's.
func (l *writeLog) noteRead(ctx context.Context, c call) {
	if writingCommand().MatchString(c.tool) || strings.HasSuffix(c.tool, " diff") {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, t := range l.workloads {
		switch {
		case len(t.Changes) == 0 || l.released[t.Latest.inManifest()] || !c.concerns(t):
		case c.streaming || waitingTool().MatchString(c.tool):
			t.waits.watched = true
		case len(t.waits.polls) < maxPolls:
			t.waits.polls = append(t.waits.polls, poll{c.tool, time.Now()})
		}
	}
	if c.streaming {
		l.watches[&c] = true
		context.AfterFunc(ctx, func() {
			l.mu.Lock()
			defer l.mu.Unlock()
			delete(l.watches, &c)
		})
	}
}

// waitedOn reports whether the command has waited on a workload that tool is now writing. The caller must hold l.mu.
func (l *writeLog) waitedOn(t *Touched, tool string) bool {
	w := t.waits
	if len(t.Changes) == 0 {
		return false
	}
	for watch := range l.watches {
		w.watched = w.watched || (watch.concerns(t) && time.Since(w.changedAt) >= pauseBeforeLook)
	}
	polls := slices.DeleteFunc(slices.Clone(w.polls), func(l poll) bool { return l.tool == tool && time.Since(l.at) < pollSpan })
	if len(polls) == 0 {
		return w.watched
	}
	last := polls[len(polls)-1].at
	return w.watched || last.Sub(w.changedAt) >= pauseBeforeLook || last.Sub(polls[0].at) >= pollSpan
}
