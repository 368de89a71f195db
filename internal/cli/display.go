package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/query"
)

const (
	frameInterval = 200 * time.Millisecond
	// heartbeatAfter keeps CI systems from taking a quiet wait for a hang.
	heartbeatAfter = 30 * time.Second
)

// display shows on standard error what happens meanwhile: one line a change,
// and on a terminal also a live view of the rollouts below those lines.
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
	seen := sequenceOf(d.rollouts[i])
	for _, event := range r.Status.Timeline {
		if event.Sequence <= seen {
			continue
		}
		d.rollouts[i] = r
		if event.Type != v1.EventClaimed && event.Type != v1.EventRunning && (event.Type != v1.EventProgress || !d.live) {
			d.line("%s: %s", query.WorkloadName(r), describeEvent(event))
		}
	}
}

// include gives a row in the live view to a rollout that has ended, and so will have no news.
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
	name := query.WorkloadName(r)
	d.line("%s: waiting for rollout %s of %s", name, r.Name, imageList(r))
	if r.Status.State != v1.StateProgressing {
		d.line("%s: %s: %s", name, r.Status.State, r.Status.Message)
	} else if r.Status.Pods != nil && !d.live {
		d.line("%s: %s", name, describePods(r.Status.Pods))
	}
	for _, problem := range r.Status.Problems {
		d.line("%s: problem: %s", name, describeProblem(problem))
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
			open = append(open, fmt.Sprintf("%s (%s)", query.WorkloadName(r), describePods(pods)))
		}
	}
	d.line("%s", strings.TrimSuffix("still waiting for "+joinList(open), " for "))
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
