package recorder

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/verdict"
)

const (
	// maxIdleOrigins is how many earlier templates with no pod are remembered, in case one is yet to start.
	maxIdleOrigins = 8
	// maxChanges bounds the entries that scaling to zero and back adds to one rollout.
	maxChanges = 500
	maxRunning = 512
)

// origin is the latest rollout that asked for a template, and what is on record as running for it.
type origin struct {
	ID       string            `json:"id"`
	Template string            `json:"template"`
	Running  []v1.RunningImage `json:"running,omitempty"`
	Changes  int               `json:"changes,omitempty"`
}

// addOrigin lets a rollback take over whatever pods of its template are left.
func (t *tracker) addOrigin(id, template string, at time.Time) {
	next := origin{ID: id, Template: template}
	if i := slices.IndexFunc(t.Origins, func(o origin) bool { return o.Template == template }); i >= 0 {
		t.setRunning(&next, t.Origins[i].Running, at)
		t.stop(&t.Origins[i], at)
		t.Origins = slices.Delete(t.Origins, i, i+1)
	}
	if t.Origins = append(t.Origins, next); len(t.Origins) > maxIdleOrigins {
		if i := slices.IndexFunc(t.Origins[:len(t.Origins)-maxIdleOrigins], func(o origin) bool { return len(o.Running) == 0 }); i >= 0 {
			t.Origins = slices.Delete(t.Origins, i, i+1)
		}
	}
}

// noteRunning records each change in what a rollout's pods run.
func (t *tracker) noteRunning(runs []verdict.Run, now time.Time) {
	if len(t.Origins) == 0 {
		return
	}
	current := len(t.Origins) - 1
	t.Origins[current].Template = t.Shape.Template // new defaults change its digest
	running := make([][]v1.RunningImage, len(t.Origins))
	for _, run := range runs {
		i := slices.IndexFunc(t.Origins, func(o origin) bool { return o.Template == run.Template })
		if i < 0 && run.Revision > t.Revision {
			continue // its write is still on its way
		}
		inherited := i < 0
		if inherited {
			i = current
		}
		for _, image := range run.Images {
			image.Inherited, image.FormerDigest = inherited, t.formerDigest(&t.Origins[i], image)
			running[i] = append(running[i], image)
		}
	}
	// What starts is recorded before what stops, so that no entry leaves less running than there was.
	for i := current; i >= 0; i-- {
		o := &t.Origins[i]
		if o.Changes >= maxChanges && i == current {
			// From here on it only grows, until the template is replaced.
			running[i] = append(running[i], o.Running...)
		}
		t.setRunning(o, running[i], now)
	}
	if !t.Rollout.Completed.IsZero() {
		t.Origins = slices.DeleteFunc(t.Origins, func(o origin) bool { return o.ID != t.TemplateID && len(o.Running) == 0 })
	}
}

// formerDigest shows a tag that has come to mean something else.
func (t *tracker) formerDigest(o *origin, image v1.RunningImage) string {
	if i := slices.IndexFunc(o.Running, func(known v1.RunningImage) bool { return known.Image == image.Image && known.Digest == image.Digest }); i >= 0 {
		return o.Running[i].FormerDigest
	}
	known := t.Stopped
	for _, other := range t.Origins {
		known = slices.Concat(known, other.Running)
	}
	for _, other := range slices.Backward(known) {
		if other.Image == image.Image && other.Digest != "" && image.Digest != "" {
			if other.Digest == image.Digest {
				break
			}
			return other.Digest
		}
	}
	return ""
}

func (t *tracker) stop(o *origin, at time.Time) { t.setRunning(o, nil, at) }

func (t *tracker) setRunning(o *origin, running []v1.RunningImage, now time.Time) {
	slices.SortFunc(running, func(a, b v1.RunningImage) int {
		if a.Inherited != b.Inherited && a.Inherited {
			return 1
		} else if a.Inherited != b.Inherited {
			return -1
		}
		return cmp.Or(cmp.Compare(a.Image, b.Image), cmp.Compare(a.Digest, b.Digest))
	})
	running = slices.Compact(running)
	if running = running[:min(len(running), maxRunning)]; slices.Equal(running, o.Running) || (o.Changes >= 2*maxChanges && len(running) > 0) {
		return
	}
	if len(running) == 0 {
		t.Stopped = o.Running
	}
	o.Running, o.Changes = running, o.Changes+1
	event := v1.Event{Type: v1.EventRunning, Running: running}
	if o.Changes >= maxChanges && len(running) > 0 {
		event.Reason = v1.ReasonUncertain
	}
	t.record(o.ID, now, event)
	t.journal.touch(t)
}
