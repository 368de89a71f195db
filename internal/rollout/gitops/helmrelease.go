package gitops

import (
	"slices"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
)

// A HelmRelease names no commit. A commit reaches it in two ways: a Kustomization applies its spec, or its chart is built from Git.
// Either gives a sync that expects some spec and chart, and the attempt of those decides.

const maxSpecs = 16

type releaseState struct {
	// Specs are the latest generations, oldest first.
	Specs []releaseSpec `json:"specs,omitempty"`
	// Reconciles counts how often the controller was seen to start on it, if it has values from elsewhere.
	Reconciles  int  `json:"reconciles,omitempty"`
	Reconciling bool `json:"reconciling,omitempty"`
	// FromParent is what the Kustomization's latest sync means for it.
	FromParent *expectation `json:"fromParent,omitempty"`
	// Commits and Chart are those of its latest sync.
	Commits string `json:"commits,omitempty"`
	Chart   string `json:"chart,omitempty"`
}

type releaseSpec struct {
	Generation int64  `json:"generation"`
	Version    string `json:"version"`
	Digest     string `json:"digest"`
}

// expectation is what a HelmRelease has to attempt for a commit.
type expectation struct {
	Revision   v1.Revision `json:"revision,omitzero"`
	Generation int64       `json:"generation"`
	Spec       string      `json:"spec"`
	Chart      string      `json:"chart,omitempty"`
	// Changed is true if the commit changed the spec, the chart, or maybe the values. Otherwise no attempt is the commit's.
	Changed bool `json:"changed,omitempty"`
	// After is the resource version before which no attempt can be the commit's.
	After string `json:"after,omitempty"`
	// Reconciles is the count by which the controller has read any new values.
	Reconciles int `json:"reconciles,omitempty"`
	// Ending is set if the Kustomization's sync did not succeed.
	Ending *ending `json:"ending,omitempty"`
	Gap    bool    `json:"gap,omitempty"`
	// Taken is true once a sync has been started for it.
	Taken bool `json:"taken,omitempty"`
}

func (t *tracker) noteRelease() {
	if t.Release == nil {
		t.Release = &releaseState{}
	}
	r, details := t.Release, t.app.Flux
	if len(r.Specs) == 0 || r.Specs[len(r.Specs)-1].Generation != details.generation {
		r.Specs = append(r.Specs[max(0, len(r.Specs)-maxSpecs+1):], releaseSpec{details.generation, t.app.ResourceVersion, details.spec})
	}
	reconciling := details.reconciling && len(details.valuesFrom) > 0
	if reconciling && !r.Reconciling {
		r.Reconciles++
	}
	r.Reconciling = reconciling
	if a := t.lastAttempt(); a != nil {
		if i := slices.IndexFunc(r.Specs, func(s releaseSpec) bool { return s.Generation == a.Generation }); i >= 0 {
			a.Spec = r.Specs[i].Digest
		}
	}
}

// specAt returns the spec as of a resource version. It is zero if the HelmRelease was not known by then.
func (r *releaseState) specAt(version string) (spec releaseSpec) {
	for _, s := range r.Specs {
		if earlier(s.Version, version) {
			spec = s
		}
	}
	return spec
}

// expectFrom takes in a sync that its Kustomization has finished. valuesChanged is true if that may have changed a ConfigMap or a Secret.
func (t *tracker) expectFrom(parent *tracker, s *sync, valuesChanged bool) {
	r := t.Release
	spec := r.specAt(s.Ending.Version)
	if spec.Digest == "" || s.Gap {
		spec = r.Specs[len(r.Specs)-1]
	}
	x := &expectation{
		Revision: s.Revisions[0], Generation: spec.Generation, Spec: spec.Digest, After: s.From, Gap: s.Gap, Changed: r.specAt(s.From).Digest != spec.Digest,
	}
	if valuesChanged && !x.Changed && slices.ContainsFunc(t.app.Flux.valuesFrom, func(from Resource) bool { return slices.Contains(parent.app.Resources, from) }) {
		x.Changed, x.Reconciles = true, r.Reconciles+1
	}
	if former := r.FromParent; former != nil && !former.Taken {
		x.Changed, x.After, x.Reconciles = x.Changed || former.Changed, former.After, max(x.Reconciles, former.Reconciles)
	}
	if s.Ending.State != v1.StateSucceeded {
		x.Ending = s.Ending
	}
	r.FromParent, t.AfterGap = x, s.AfterGap
	t.reconcile()
}

func (t *tracker) followRelease() {
	t.beginRelease()
	for _, s := range t.Syncs {
		for _, a := range t.Attempts {
			if a.Sync == 0 && s.Ending == nil && s.Expects.Changed && s.Expects.isMetBy(a) && !earlier(a.From, s.Expects.After) {
				s.claim(a)
			}
			if a.Sync == s.Number {
				s.takeWrites(a)
			}
		}
		if s.Ending == nil {
			t.judgeRelease(s)
		}
	}
}

// beginRelease starts a sync once the Kustomization and the chart have both come to a new commit.
func (t *tracker) beginRelease() {
	r, details := t.Release, t.app.Flux
	var revisions []v1.Revision
	x := expectation{Generation: details.generation, Spec: details.spec}
	if from := r.FromParent; from != nil && !from.Taken {
		x, revisions = *from, []v1.Revision{from.Revision}
	} else if from != nil {
		revisions = []v1.Revision{from.Revision}
	} else if t.parent() != nil {
		return
	}
	if chart := t.engine.sources[details.source]; x.Ending == nil && details.source.kind != "" && (chart == nil || chart.from.kind == kindGitRepository) {
		if chart == nil || chart.commit == "" || (!chart.built && chart.failure == "") {
			return
		}
		revision := t.engine.sources[chart.from].revision(chart.commit)
		if len(revisions) == 0 || !commits.SameRepository(revision.Repository, revisions[0].Repository) || revision.Ref != revisions[0].Ref {
			revisions = append(revisions, revision)
		} else if revision.Commit != revisions[0].Commit {
			return
		}
		if x.Chart, x.Changed = chart.artifact, x.Changed || chart.artifact != r.Chart; chart.failure != "" {
			x.Ending = &ending{State: v1.StateFailed, Reason: v1.ReasonSyncFailed, Failure: newFailure(chart.failure)}
		}
	}
	if len(revisions) == 0 || (commitsOf(revisions) == r.Commits && (r.FromParent == nil || r.FromParent.Taken)) {
		return
	}
	if r.Commits = commitsOf(revisions); r.FromParent != nil {
		r.FromParent.Taken = true
	}
	s := t.begin(revisions)
	if s.Expects, s.Gap = &x, x.Gap; x.Ending != nil {
		s.Ending = new(*x.Ending)
		s.Ending.Version = t.app.ResourceVersion
	} else {
		r.Chart = x.Chart
	}
}

func (x *expectation) isMetBy(a *attempt) bool {
	return a.Spec == x.Spec && (x.Chart == "" || a.Chart == x.Chart)
}

// judgeRelease has a sync stand as the latest attempt of what it expects.
func (t *tracker) judgeRelease(s *sync) {
	x, details, last := s.Expects, t.app.Flux, t.lastAttempt()
	var met *attempt
	for _, a := range t.Attempts {
		// An attempt from before the spec went and came back says nothing.
		if x.isMetBy(a) && (a == last || a.Generation >= x.Generation) && (met == nil || a.Sync == 0 || a.Sync <= s.Number) {
			met = a
		}
	}
	if met != nil && met.Generation < x.Generation && x.Changed && x.Reconciles == 0 && details.spec == x.Spec {
		met = nil
	}
	valuesUnread := x.Reconciles > 0 && s.From == "" && (t.Release.Reconciles < x.Reconciles || details.reconciling)
	s.Hold, s.Trouble = "", Failure{}
	if met != nil {
		s.Latest = met.Attempt
	}
	switch {
	case met != nil && !valuesUnread && met.Phase == Succeeded:
		t.settle(s, t.versionAfter(met), nil)
	case met != nil && !valuesUnread && met.Phase == Failed:
		if t.settle(s, t.versionAfter(met), new(met.Failure)); s.From == "" && !s.Gap {
			s.Ending.Message = "it changed nothing here, and the release before had failed"
		}
	case details.noChart != "" && details.spec == x.Spec:
		t.settle(s, t.app.ResourceVersion, new(newFailure(details.noChart)))
	case last != nil && met != last && (met != nil || (last.Generation > x.Generation && last.Spec != x.Spec) || t.laterSyncHas(s, last)):
		t.skip(s, "a later change of the HelmRelease")
	case t.app.Hold != "":
		s.Hold = t.app.Hold
	default:
		s.Trouble = newFailure(t.app.Waiting)
	}
}

// versionAfter is a resource version by which an attempt had made all of its writes, and no later attempt any.
func (t *tracker) versionAfter(a *attempt) string {
	if a == t.lastAttempt() {
		return t.app.ResourceVersion
	}
	return a.To
}

func (t *tracker) laterSyncHas(s *sync, a *attempt) bool {
	return !s.Expects.isMetBy(a) && slices.ContainsFunc(t.Syncs, func(later *sync) bool { return later.Number > s.Number && later.Expects.isMetBy(a) })
}
