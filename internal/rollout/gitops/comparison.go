package gitops

import (
	"cmp"
	"fmt"
	"time"
)

// Argo CD starts no operation for a commit that changes nothing, cannot be rendered or awaits a person. Only its comparison shows those.

const (
	// comparisonLag is how long after an operation a comparison may still be from before it.
	comparisonLag = 2 * time.Second
	// autoSyncPatience is how long automated sync may take to start, before something is taken to hold it back.
	autoSyncPatience = 5 * time.Second
	// revisionCache is how long Argo CD, by default, goes on with a branch's former commit unless it is asked to refresh.
	revisionCache = 3 * time.Minute
)

func (c *Comparison) key() string {
	return fmt.Sprint(commitsOf(c.Revisions), " ", c.Synced, " ", c.Error != "")
}

// isNews reports whether a comparison is of commits that have no sync yet.
func (t *tracker) isNews(c *Comparison) bool {
	open := t.open()
	return c.key() != t.Compared && !t.isSettled(c.Revisions) && (open == nil || commitsOf(open.Revisions) != commitsOf(c.Revisions))
}

func (t *tracker) followComparison() {
	c, last := t.app.Comparison, t.lastAttempt()
	asked := t.refreshAsked
	if t.refreshAsked = (time.Time{}); c.Refreshing {
		t.refreshAsked = cmp.Or(asked, t.now())
		asked = time.Time{}
	}
	if c.Queued || (last != nil && !last.ended()) {
		return
	}
	var ended time.Time
	if last != nil {
		ended = last.Ended
	}
	stale := !c.At.IsZero() && c.At.Before(ended)
	switch {
	case stale:
	case len(c.Revisions) == 0 && c.Error != "":
		t.noteRenderFailure(asked)
	case len(c.Revisions) == 0:
	case t.isSettled(c.Revisions) && t.open() == nil:
		t.Compared, t.Settled.Live = c.key(), c.Synced
	case c.key() == t.Compared && t.open() == nil, !t.passed(ended.Add(time.Second + comparisonLag)):
	default:
		t.noteComparison(c)
	}
}

// noteComparison deals with commits for which no operation is under way.
func (t *tracker) noteComparison(c *Comparison) {
	before := t.Settled
	s := t.syncFor(c.Revisions)
	switch t.Compared = c.key(); {
	case c.Error != "":
		t.settle(s, t.app.ResourceVersion, new(newFailure(c.Error)))
	case c.Synced && before != nil && before.Failure != nil && before.Live:
		// The hook that failed has not run again, so the commit keeps the colour of the one before.
		t.settle(s, t.app.ResourceVersion, before.Failure)
		s.Ending.Message, t.Settled.Live = "it changed nothing here, and the sync before had failed", true
	case c.Synced:
		t.settle(s, t.app.ResourceVersion, nil)
	default:
		s.Hold, s.Trouble = t.app.holdOf(c, t.passed(cmp.Or(c.At, s.Since).Add(autoSyncPatience))), newFailure(c.Refusal)
	}
}

// holdOf says what commits that are out of sync wait for, or returns "" if their operation may be about to start.
func (a *Application) holdOf(c *Comparison, overdue bool) string {
	switch {
	case !c.Automated:
		return "it awaits a manual sync; to go on: argocd app sync " + a.String()
	case overdue && c.Refusal != "":
		return "automated sync has declined to start"
	case overdue:
		return "automated sync has not started, as when a sync window holds it back"
	}
	return ""
}

// noteRenderFailure keeps a sync open for as long as Argo CD cannot render. asked is when a refresh was asked for, if that has just been done.
func (t *tracker) noteRenderFailure(asked time.Time) {
	c, s := t.app.Comparison, t.syncFor(nil)
	t.Compared, s.Trouble = c.key(), newFailure(c.Error)
	for _, asOf := range []time.Time{asked, cmp.Or(c.At, t.now()).Add(-revisionCache)} {
		if asOf.After(s.RenderFailedAsOf) {
			s.RenderFailedAsOf = asOf
		}
	}
}
