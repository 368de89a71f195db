package cli

import (
	"fmt"
	"io"
	"sync"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
)

// notices writes what happens meanwhile to standard error, one line each.
type notices struct {
	mu  sync.Mutex
	out io.Writer
	now func() time.Time
}

func (n *notices) say(format string, args ...any) {
	n.mu.Lock()
	defer n.mu.Unlock()
	fmt.Fprintln(n.out, n.now().Format(time.TimeOnly), printable(fmt.Sprintf(format, args...)))
}

// follow says how a rollout stands, and returns a function that says what is new in each later version of it.
func (n *notices) follow(r *v1.RolloutRecord) func(*v1.RolloutRecord) {
	name := query.WorkloadName(r)
	n.say("%s: waiting for rollout %s of %s", name, r.Name, imageList(r))
	if r.Status.State != v1.StateProgressing {
		n.say("%s: %s: %s", name, r.Status.State, r.Status.Message)
	} else if r.Status.Pods != nil {
		n.say("%s: %s", name, describePods(r.Status.Pods))
	}
	for _, problem := range r.Status.Problems {
		n.say("%s: problem: %s", name, describeProblem(problem))
	}

	var seen int64
	if timeline := r.Status.Timeline; len(timeline) > 0 {
		seen = timeline[len(timeline)-1].Sequence
	}
	return func(r *v1.RolloutRecord) {
		for _, event := range r.Status.Timeline {
			// The verdict has the last line to itself.
			if event.Sequence > seen && !event.State.Final() {
				n.say("%s: %s", name, describeEvent(event))
			}
			seen = max(seen, event.Sequence)
		}
	}
}
