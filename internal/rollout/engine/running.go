package engine

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

const (
	// maxIdleOrigins is how many earlier templates with no pod are remembered, in case one is yet to start.
	maxIdleOrigins = 8
	// maxChanges bounds the entries that scaling to zero and back adds to one rollout.
	maxChanges = 500
	maxRunning = 512
	// maxStopped is how many stopped images are remembered. It matches Kubernetes' default revisionHistoryLimit.
	maxStopped = 10
)

// origin is the latest rollout that asked for a template, and what is on record as running for it.
type origin struct {
	ID       string `json:"id"`
	Template string `json:"template"`
	// Hash is that of the template's revision, for a kind whose revisions have no digest of it.
	Hash    string            `json:"hash,omitempty"`
	Images  []string          `json:"images,omitempty"`
	Running []v1.RunningImage `json:"running,omitempty"`
	Changes int               `json:"changes,omitempty"`
}

// addOrigin makes a write the origin of its template.
// A rollback takes over any running images from the template's earlier origin.
func (t *Tracker) addOrigin(w write) {
	template, at := w.template, w.time
	next := origin{ID: w.id, Template: template, Images: w.images}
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
func (t *Tracker) noteRunning(runs []verdict.Run, now time.Time) {
	if len(t.Origins) == 0 {
		return
	}
	// A Job's pod can start and end between two updates of its status. Its images are then recorded as running for no time, to keep their digests.
	ended := func(run verdict.Run) bool { return run.Ended }
	if t.Origins[len(t.Origins)-1].Changes == 0 && slices.ContainsFunc(runs, ended) {
		t.noteRuns(runs, now)
	}
	t.noteRuns(slices.DeleteFunc(runs, ended), now)
}

func (t *Tracker) noteRuns(runs []verdict.Run, now time.Time) {
	current := len(t.Origins) - 1
	t.Origins[current].Template = t.Shape.Template // new API server defaults can change the digest
	running := make([][]v1.RunningImage, len(t.Origins))
	for _, run := range runs {
		i := slices.IndexFunc(t.Origins, func(o origin) bool { return o.Template == run.Template || (run.Template == "" && o.Hash == run.Hash) })
		if i >= 0 {
			t.Origins[i].Hash = run.Hash
		}
		if i < 0 && run.Revision > t.Revision {
			continue // the watch has yet to deliver the write that made this revision
		}
		inherited, template := i < 0, []string(nil)
		if inherited {
			i = current
		} else {
			template = t.Origins[i].Images
		}
		for _, started := range run.Images {
			image := started.Under(template)
			image.Inherited, image.FormerDigest = inherited, t.formerDigest(&t.Origins[i], image)
			running[i] = append(running[i], image)
		}
	}
	// Record the newest origin first, so that images start before others stop and the journal never shows too little running.
	for i := current; i >= 0; i-- {
		o := &t.Origins[i]
		if o.Changes >= maxChanges && i == current {
			// Past maxChanges, images are only added to the list, until the template is replaced.
			running[i] = append(running[i], o.Running...)
		}
		t.setRunning(o, running[i], now)
	}
	if !t.Rollout.Completed.IsZero() {
		t.Origins = slices.DeleteFunc(t.Origins, func(o origin) bool { return o.ID != t.TemplateID && len(o.Running) == 0 })
	}
}

// formerDigest returns the digest that an image's tag last had, if the tag has since moved to another. Otherwise it returns "".
func (t *Tracker) formerDigest(o *origin, image v1.RunningImage) string {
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

// remember keeps the digests of the last few stopped images, so that a moved tag is noticed when a rollback brings it back.
func (t *Tracker) remember(stopped []v1.RunningImage) {
	for _, image := range stopped {
		t.Stopped = slices.DeleteFunc(t.Stopped, func(known v1.RunningImage) bool { return known.Image == image.Image })
		t.Stopped = append(t.Stopped, v1.RunningImage{Image: image.Image, Digest: image.Digest})
	}
	if len(stopped) > 0 {
		t.Stopped = t.Stopped[max(0, len(t.Stopped)-len(stopped)-maxStopped):]
	}
}

func (t *Tracker) stop(o *origin, at time.Time) { t.setRunning(o, nil, at) }

func (t *Tracker) setRunning(o *origin, running []v1.RunningImage, now time.Time) {
	rank := func(i v1.RunningImage) string { return fmt.Sprint(i.Inherited, i.Added, " ", i.Image, " ", i.Digest) }
	slices.SortFunc(running, func(a, b v1.RunningImage) int { return cmp.Compare(rank(a), rank(b)) })
	running = slices.Compact(running)
	if running = running[:min(len(running), maxRunning)]; slices.Equal(running, o.Running) || (o.Changes >= 2*maxChanges && len(running) > 0) {
		return
	}
	t.remember(slices.DeleteFunc(slices.Clone(o.Running), func(image v1.RunningImage) bool { return slices.Contains(running, image) }))
	o.Running, o.Changes = running, o.Changes+1
	event := v1.Event{Type: v1.EventRunning, Running: running}
	if o.Changes >= maxChanges && len(running) > 0 {
		event.Reason = v1.ReasonUncertain
	}
	t.record(o.ID, now, event)
	t.engine.touch(t)
}
