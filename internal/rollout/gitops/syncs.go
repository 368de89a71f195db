package gitops

import (
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
)

// sync is what an application does with one commit, or one commit of each of its sources.
type sync struct {
	Number    int           `json:"number"`
	Revisions []v1.Revision `json:"revisions,omitempty"`
	AfterGap  bool          `json:"afterGap,omitempty"`
	// Records are its records, by namespace.
	Records map[string]*record `json:"records,omitempty"`

	// From is the resource version at which its first attempt began, or empty if it has had none.
	From string `json:"from,omitempty"`
	// Since is a time before which it wrote nothing, and Latest is its latest attempt.
	Since  time.Time `json:"since,omitzero"`
	Latest Attempt   `json:"latest,omitzero"`
	// Gap is true if Made may lack writes.
	Gap  bool   `json:"gap,omitempty"`
	Made []made `json:"made,omitempty"`

	// Hold says what it awaits from a person, and Trouble what the tool says while it is still trying.
	Hold    string  `json:"hold,omitempty"`
	Trouble Failure `json:"trouble,omitzero"`
	// RenderFailedAsOf is set if the sync stands for a failure to render that names no commit. A commit pushed before that time has been tried.
	RenderFailedAsOf time.Time `json:"renderFailedAsOf,omitzero"`
	// Expects is set for a HelmRelease.
	Expects *expectation `json:"expects,omitempty"`

	// Ending is set once the tool is done with it.
	Ending *ending `json:"ending,omitempty"`
	// awaited is true while the recorder waits for its watches on the sync's behalf.
	awaited bool
}

type ending struct {
	State   v1.State `json:"state"`
	Reason  string   `json:"reason,omitempty"`
	Message string   `json:"message,omitempty"`
	Failure Failure  `json:"failure,omitzero"`
	// Version is the application's resource version at the end.
	Version string `json:"version"`
	// NotBefore is when the application's status will be whole.
	NotBefore time.Time `json:"notBefore,omitzero"`
}

// open returns the latest sync if the tool is not done with it, and otherwise nil.
func (t *tracker) open() *sync {
	if len(t.Syncs) == 0 || t.Syncs[len(t.Syncs)-1].Ending != nil {
		return nil
	}
	return t.Syncs[len(t.Syncs)-1]
}

func (t *tracker) isSettled(revisions []v1.Revision) bool {
	return t.Settled != nil && commitsOf(t.Settled.Revisions) == commitsOf(revisions)
}

// begin starts a sync, and notes which of its commits are new.
func (t *tracker) begin(revisions []v1.Revision) *sync {
	t.Counter++
	s := &sync{Number: t.Counter, Revisions: slices.Clone(revisions), AfterGap: t.AfterGap, Records: map[string]*record{}}
	for i, r := range s.Revisions {
		if t.isSettled(revisions) {
			s.Revisions[i].Unchanged = t.Settled.Revisions[i].Unchanged
		} else if t.Settled != nil {
			s.Revisions[i].Unchanged = slices.ContainsFunc(t.Settled.Revisions, func(former v1.Revision) bool { return former.Commit == r.Commit })
		}
	}
	if t.Settled != nil {
		s.Since = t.Settled.At
	}
	t.Syncs, t.AfterGap = append(t.Syncs, s), false
	return s
}

// syncFor returns the open sync of some commits. It starts one if need be, which ends that of any others.
func (t *tracker) syncFor(revisions []v1.Revision) *sync {
	switch open := t.open(); {
	case open == nil:
	case commitsOf(open.Revisions) == commitsOf(revisions):
		return open
	case !open.RenderFailedAsOf.IsZero():
		open.Ending = &ending{State: v1.StateFailed, Reason: v1.ReasonRenderFailed, Failure: open.Trouble, Version: t.app.ResourceVersion}
	case len(revisions) == 0:
		t.skip(open, "a later commit")
	default:
		t.skip(open, "commit "+commits.Short(revisions[0].Commit))
	}
	return t.begin(revisions)
}

func (t *tracker) skip(s *sync, successor string) {
	s.Ending = &ending{State: v1.StateSuperseded, Reason: v1.ReasonSkipped, Message: t.app.Kind.Tool + " went on to " + successor, Version: t.app.ResourceVersion}
	if s.Gap && s.From != "" || t.AfterGap {
		s.Ending.State, s.Ending.Reason, s.Ending.Message = v1.StateUnknown, v1.ReasonUnobserved, "its sync ended while the recorder was not watching"
	}
}

// settle ends a sync that has succeeded, or has failed if there is a failure.
func (t *tracker) settle(s *sync, version string, failure *Failure) {
	s.Ending = &ending{State: v1.StateSucceeded, Version: version}
	if failure != nil {
		s.Ending.State, s.Ending.Reason, s.Ending.Failure = v1.StateFailed, v1.ReasonSyncFailed, *failure
	}
	t.Settled = &settled{Revisions: s.Revisions, At: t.now(), Failure: failure}
}

// followAttempts gives each attempt of an Application or a Kustomization to the sync of its commits.
func (t *tracker) followAttempts() {
	for _, a := range t.Attempts {
		if a.Sync == 0 {
			t.assign(a)
		}
		if i := slices.IndexFunc(t.Syncs, func(s *sync) bool { return s.Number == a.Sync }); i >= 0 {
			t.Syncs[i].takeWrites(a)
			t.mirror(t.Syncs[i], a)
		}
	}
}

func (t *tracker) assign(a *attempt) {
	again := t.open() == nil && t.isSettled(a.Revisions)
	switch {
	case a.NoCommit, again && t.Settled.Failure == nil:
		a.Sync, a.Made = noSync, nil // the commit had been applied, so this only puts back what someone changed
	case len(a.Revisions) == 0, again && t.app.Kind == Kustomization && a.Phase != Succeeded:
		// Flux tries a failed commit again for ever, and only a success is news.
		if a != t.lastAttempt() && !t.awaitsWrites(a.To) {
			a.Sync, a.Made = noSync, nil
		}
	default:
		t.syncFor(a.Revisions).claim(a)
	}
}

func (s *sync) claim(a *attempt) {
	if s.From == "" {
		// What was missed before its first attempt does not matter.
		s.From, s.Gap = a.From, s.Gap && s.Expects != nil
		if !a.Began.IsZero() {
			s.Since = a.Began
		} else if !a.Late {
			s.Since = a.Seen.Add(-time.Second)
		}
	}
	for i := range s.Made {
		s.Made[i].Retried = s.Made[i].Retried || s.Latest.Phase == Retrying
	}
	a.Sync, s.Gap = s.Number, s.Gap || a.Gap
}

// takeWrites keeps the latest write to each workload.
func (s *sync) takeWrites(a *attempt) {
	for _, next := range a.Made {
		s.Made = append(slices.DeleteFunc(s.Made, func(m made) bool { return m.Workload == next.Workload && m.Told && m.isOwn() == next.isOwn() }), next)
	}
	a.Made = nil
}

// mirror has a sync stand as its attempt does.
func (t *tracker) mirror(s *sync, a *attempt) {
	if s.Ending != nil || slices.ContainsFunc(t.Attempts[slices.Index(t.Attempts, a)+1:], func(later *attempt) bool { return later.Sync == a.Sync }) {
		return
	}
	if s.Latest = a.Attempt; a.Phase != Succeeded || !a.Partial {
		s.Hold = ""
	}
	switch {
	case a.Phase == Blocked:
		s.Hold = blockedByWindow
	case a.Phase == Retrying:
		s.Trouble = a.Failure
	case a.Phase == Failed:
		t.settle(s, a.To, new(a.Failure))
	case a.Phase == Succeeded && !a.Partial:
		if t.settle(s, a.To, nil); t.app.Flux != nil && t.app.Flux.checksHealth {
			s.Ending.NotBefore = t.now().Add(time.Second)
		}
	}
}
