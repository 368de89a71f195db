package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	frameInterval = 200 * time.Millisecond
	// heartbeatAfter keeps CI systems from taking a quiet wait for a hang.
	heartbeatAfter = 30 * time.Second
	// detailedRollouts is how many rollouts get a line for every change. The others get a line only for a new cause or a change of state.
	detailedRollouts = 3
)

// display prints progress on standard error, one line for each change.
// On a terminal it also draws a live view of the rollouts below those lines.
type display struct {
	out io.Writer
	now func() time.Time
	// size is nil unless out is a terminal that can be redrawn.
	size func() (width, height int)

	mu       sync.Mutex
	rollouts []*v1.RolloutRecord
	lastLine time.Time
	live     bool
	drawn    int
	// firstWith has the workload for which each cause was printed in full. told has the causes already reported for each rollout.
	firstWith map[cause]string
	told      map[rolloutCause]bool
	// counted are the lines of pod counts that each rollout has had.
	counted map[string]bool
}

type rolloutCause struct {
	id string
	cause
}

func (d *display) say(format string, args ...any) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.line(format, args...)
	d.draw()
}

func (d *display) line(format string, args ...any) {
	d.erase()
	d.lastLine = d.now()
	fmt.Fprintln(d.out, d.lastLine.Format(time.TimeOnly), printable(fmt.Sprintf(format, args...)))
}

// update says how a rollout stands or, if it has been shown before, what is new.
func (d *display) update(r *v1.RolloutRecord) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.draw()
	i := d.index(r)
	if i < 0 {
		d.rollouts = append(d.rollouts, r)
		d.introduce(r)
		return
	}
	seen := timeline.Sequence(d.rollouts[i])
	for _, event := range r.Status.Timeline {
		if event.Sequence <= seen {
			continue
		}
		d.rollouts[i] = r
		d.event(r, event, i < detailedRollouts)
	}
}

// tell shows an event that is in no record.
func (d *display) tell(r *v1.RolloutRecord, event v1.Event) {
	d.mu.Lock()
	defer d.mu.Unlock()
	defer d.draw()
	d.event(r, event, true)
}

func (d *display) event(r *v1.RolloutRecord, event v1.Event, detailed bool) {
	if d.told == nil {
		d.firstWith, d.told, d.counted = map[cause]string{}, map[rolloutCause]bool{}, map[string]bool{}
	}
	name := wording.WorkloadName(r)
	switch event.Type {
	case v1.EventClaimed, v1.EventRunning, v1.EventSourced:
	case v1.EventProblemAppeared, v1.EventDegraded, v1.EventUnhealthy:
		d.problem(r, *event.Problem, detailed)
	case v1.EventProblemCleared:
		if key := (rolloutCause{r.Name, causeOf(r, *event.Problem)}); d.told[key] && !verdict.MerelyWaiting(*event.Problem) && detailed {
			delete(d.told, key)
			d.line("%s: %s", name, describeEvent(event))
		}
	case v1.EventStateChanged:
		if event.State == v1.StateFailed {
			event.Message = wording.BriefFailure(event.Reason, event.Message)
		}
		if detailed {
			d.line("%s: %s", name, describeEvent(event))
		} else {
			d.line("%s: %s", name, event.State)
		}
	case v1.EventProgress:
		// Pod counts that flap are printed only once.
		if line := name + ": " + describeEvent(event); detailed && (!d.live || event.Message != "") && !d.counted[r.Name+line] {
			d.counted[r.Name+line] = true
			d.line("%s", line)
		}
	default:
		if detailed {
			d.line("%s: %s", name, describeEvent(event))
		}
	}
}

// problem prints a problem. Each cause is printed in full only the first time.
func (d *display) problem(r *v1.RolloutRecord, p v1.Problem, detailed bool) {
	name, key := wording.WorkloadName(r), rolloutCause{r.Name, causeOf(r, p)}
	switch first, known := d.firstWith[key.cause]; {
	case d.told[key]:
	case !known:
		d.firstWith[key.cause] = name
		d.line("%s: %s: %s", name, wording.ProblemLabel(p), wording.Problem(p))
	case first == name:
		d.line("%s: %s: %s, as before", name, wording.ProblemLabel(p), p.Reason)
	case detailed:
		d.line("%s: %s: the same as %s", name, wording.ProblemLabel(p), first)
	}
	d.told[key] = true
}

// include adds a rollout that has already ended to the live view, since no update will arrive for it.
func (d *display) include(r *v1.RolloutRecord) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if i := d.index(r); i >= 0 && r.Status.State.Final() {
		d.rollouts[i] = r
	} else if d.live && r.Status.State.Final() {
		d.rollouts = append(d.rollouts, r)
	}
}

func (d *display) index(r *v1.RolloutRecord) int {
	return slices.IndexFunc(d.rollouts, func(shown *v1.RolloutRecord) bool { return shown.Name == r.Name })
}

func (d *display) introduce(r *v1.RolloutRecord) {
	name, detailed := wording.WorkloadName(r), len(d.rollouts) <= detailedRollouts
	switch {
	case len(d.rollouts) == detailedRollouts+1:
		d.line("waiting for more rollouts too, which the table at the end lists")
	case detailed:
		d.line("%s: waiting for rollout %s of %s", name, r.Name, wording.Images(r))
	}
	if r.Status.State != v1.StateProgressing {
		d.event(r, v1.Event{Type: v1.EventStateChanged, State: r.Status.State, Reason: r.Status.Reason, Message: r.Status.Message}, detailed)
	} else if r.Status.Pods != nil {
		d.event(r, v1.Event{Type: v1.EventProgress, Pods: r.Status.Pods}, detailed)
	}
	for _, problem := range r.Status.Problems {
		d.event(r, v1.Event{Type: v1.EventProblemAppeared, Problem: &problem}, detailed)
	}
}

// animate keeps the live view or the heartbeat going, until the returned function is called.
func (d *display) animate() (stop func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.live, d.lastLine = d.size != nil, d.now()
	quit, done := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		for ticks := time.Tick(frameInterval); ; {
			select {
			case <-ticks:
				d.tick()
			case <-quit:
				return
			}
		}
	}()
	return func() {
		close(quit)
		<-done
		d.mu.Lock()
		defer d.mu.Unlock()
		d.erase()
		d.live = false
	}
}

func (d *display) tick() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.live || d.now().Sub(d.lastLine) < heartbeatAfter {
		d.draw()
		return
	}
	var open []string
	for _, r := range d.rollouts {
		if pods := r.Status.Pods; pods != nil && !r.Status.State.Final() {
			open = append(open, fmt.Sprintf("%s (%s)", wording.WorkloadName(r), wording.Pods(pods)))
		} else if r.Status.State == v1.StateProgressing {
			open = append(open, wording.WorkloadName(r))
		}
	}
	d.line("%s", strings.TrimSuffix("still waiting for "+joinSome(open), " for "))
}

func (d *display) draw() {
	if !d.live {
		return
	}
	width, height := d.size()
	rows := liveView(d.rollouts, d.now(), width, height)
	// One write, so that the view does not flicker.
	var frame strings.Builder
	frame.WriteString(eraseLines(d.drawn))
	for _, row := range rows {
		frame.WriteString(row + "\n")
	}
	fmt.Fprint(d.out, frame.String())
	d.drawn = len(rows)
}

func (d *display) erase() {
	fmt.Fprint(d.out, eraseLines(d.drawn))
	d.drawn = 0
}
