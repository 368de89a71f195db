package gitops

import (
	"cmp"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	maxAttempts = 12
	// sourcePatience is how long a Kustomization's source may take to come through its own watch.
	sourcePatience = 3 * time.Second
)

// attempt is an [Attempt] and what it wrote. Each time that the tool tries again, that is another attempt.
type attempt struct {
	Attempt
	// From and To are the application's resource versions between which it was running. To is empty while it is.
	From string    `json:"from"`
	To   string    `json:"to,omitempty"`
	Seen time.Time `json:"seen"`
	// Gap is true if it, or its writes, were not watched throughout. Late is true if even its start was missed.
	Gap  bool `json:"gap,omitempty"`
	Late bool `json:"late,omitempty"`
	// Made are its writes that no sync has taken yet.
	Made []made `json:"made,omitempty"`
	// Sync is the number of the sync that it was for. It is zero while that is open, and noSync if it was for no commit.
	Sync int `json:"sync,omitempty"`
	// Spec is the digest of the spec that a HelmRelease attempts.
	Spec string `json:"spec,omitempty"`
}

const noSync = -1

func (a *attempt) ended() bool {
	return a.Phase == Succeeded || a.Phase == Failed || a.Phase == Abandoned
}

func (t *tracker) lastAttempt() *attempt {
	if len(t.Attempts) == 0 {
		return nil
	}
	return t.Attempts[len(t.Attempts)-1]
}

// isFollowedBy reports whether a status shows another attempt than this one.
func (a *attempt) isFollowedBy(next *Attempt) bool {
	otherCommits := len(a.Revisions) > 0 && len(next.Revisions) > 0 && commitsOf(a.Revisions) != commitsOf(next.Revisions)
	return a.Key != next.Key || otherCommits || (a.Phase != Running && next.Phase == Running) || (a.Phase == Failed && next.Phase == Succeeded)
}

// showsNewCommits reports whether an attempt has other commits than the last that was seen to have any.
func (t *tracker) showsNewCommits(next *Attempt) bool {
	for _, a := range slices.Backward(t.Attempts) {
		if len(a.Revisions) > 0 {
			return commitsOf(a.Revisions) != commitsOf(next.Revisions) && !a.Gap
		}
	}
	return !t.AfterGap
}

func (t *tracker) noteAttempt(inOrder bool) {
	last, next, version := t.lastAttempt(), t.app.Attempt, t.app.ResourceVersion
	if t.app.Kind == Kustomization && last != nil && next != nil && last.Key == next.Key && last.Phase == Succeeded {
		return // it only corrects drift, at every interval
	}
	if next != nil && next.MayBeFormer && !t.showsNewCommits(next) {
		next = new(*next)
		next.Revisions = nil
	}
	if last != nil && (next == nil || last.isFollowedBy(next)) {
		if last.To = cmp.Or(last.To, version); !last.ended() && (next == nil || last.Key != next.Key || last.Phase == Running) {
			last.Phase = Abandoned
		}
	}
	if next == nil {
		return
	}
	if last == nil || last.isFollowedBy(next) {
		t.AfterGap = t.AfterGap || (!inOrder && (last == nil || last.Key != next.Key))
		last = &attempt{From: version, Seen: t.now(), Gap: !inOrder, Late: !inOrder}
		t.Attempts = append(t.Attempts[max(0, len(t.Attempts)-maxAttempts+1):], last)
	} else if last.ended() {
		return
	}
	known := last.Attempt
	if last.Attempt = *next; len(next.Revisions) == 0 {
		last.Revisions = known.Revisions
	}
	if known.Key != "" {
		last.NoCommit, last.Partial = known.NoCommit, known.Partial
	}
	if last.Phase != Running {
		last.To = cmp.Or(last.To, version)
	}
}

// findCommit fills in the commits of a Kustomization's attempts, which need its source.
func (t *tracker) findCommit() {
	details := t.app.Flux
	source := t.engine.sources[details.source]
	for _, a := range t.Attempts {
		var commit string
		switch {
		case len(a.Revisions) > 0 || (source == nil && !t.passed(a.Seen.Add(sourcePatience))):
		case details.source.kind == kindGitRepository:
			commit = commitIn(a.Key)
		case source != nil && source.artifact == a.Key:
			commit = source.commit
		case details.revision == a.Key:
			commit = commitIn(details.origin)
		}
		if commit != "" {
			a.Revisions = []v1.Revision{source.revision(commit)}
		}
	}
}
