package gitops

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	blockedByWindow = "a sync window holds it back"
	changedNothing  = "it changed nothing here, so the verdict is that of what runs"
)

func couldNotSync(kind *Kind) string { return kind.Tool + " could not sync it" }
func madeRollouts(n int) string      { return "its sync made " + wording.Count(n, "rollout", "rollouts") }

// Ended is a sync that its tool is done with. Its records end only once the watches have delivered every write that it made.
type Ended struct {
	Application *Application
	// Namespaces are those in which it may have written.
	Namespaces []string

	tracker *tracker
	sync    *sync
}

// Ended returns the syncs that have ended since the last call, at most one of each application. Each needs a call of [Engine.Finish].
func (e *Engine) Ended() (all []Ended) {
	for _, t := range e.touched {
		if e.trackers[t.uid] == nil || t.app == nil || len(t.Syncs) == 0 {
			continue
		}
		if s := t.Syncs[0]; s.Ending != nil && !s.awaited && t.passed(s.Ending.NotBefore) {
			s.awaited = true
			namespaces := slices.AppendSeq(slices.Clone(t.namespaces), maps.Keys(s.Records))
			slices.Sort(namespaces)
			all = append(all, Ended{t.app, slices.Compact(namespaces), t, s})
		}
	}
	return all
}

// Finish ends a sync's records. The caller must have put every write to a workload, and then every version of the application,
// up to the call of [Engine.Ended]. Finish reports false if a write has yet to get its actor, and must then be called again.
func (e *Engine) Finish(ended Ended) bool {
	t, s := ended.tracker, ended.sync
	if e.trackers[t.uid] != t {
		return true
	}
	if e.tieWrites(t, s.Ending.Version); t.awaitsWrites(s.Ending.Version) {
		return false
	}
	t.reconcile()
	if s.Gap && s.Ending.State == v1.StateSucceeded && t.hasWrittenSince(s) {
		s.Ending.State, s.Ending.Reason = v1.StateUnknown, v1.ReasonUnobserved
		s.Ending.Message = "it was synced while the recorder was not watching, and its writes cannot be told from later ones"
	}
	for _, namespace := range slices.Sorted(maps.Keys(s.Records)) {
		r, problem := s.Records[namespace], t.problem(namespace, s.Ending.Reason, s.Ending.Failure, time.Time{})
		problem.Waiting = false
		t.update(r, "", r.Hold, problem)
		t.add(r.ID, t.lastEvent(s, namespace))
	}
	t.Syncs = t.Syncs[1:]
	if t.app.Kind == Kustomization {
		manifests := t.app.Flux.manifests
		for _, child := range t.children() {
			child.expectFrom(t, s, t.Counter > 1 && (manifests == "" || manifests != t.Manifests))
		}
		t.Manifests = manifests
	}
	t.forgetGoneWorkloads()
	t.publish()
	return true
}

// hasWrittenSince reports whether the tool may have applied another commit after a sync.
func (t *tracker) hasWrittenSince(s *sync) bool {
	return slices.ContainsFunc(t.Attempts, func(a *attempt) bool {
		return earlier(s.Ending.Version, a.From) && a.Sync != noSync && a.Sync != s.Number
	})
}

func (t *tracker) lastEvent(s *sync, namespace string) v1.Event {
	end := s.Ending
	event := v1.Event{Type: v1.EventStateChanged, State: end.State, Reason: end.Reason, Message: end.Message}
	version := end.Version
	if s.Gap {
		version = ""
	}
	managed := slices.DeleteFunc(t.engine.cluster.Workloads(namespace, version), func(w Workload) bool { return !t.manages(w) })
	own := slices.DeleteFunc(slices.Clone(s.Made), func(m made) bool { return m.Namespace != namespace })
	if s.Gap && end.State == v1.StateSucceeded && s.From != "" && !s.Since.IsZero() {
		own = t.withMissedWrites(s, own, managed)
	}
	anonymous := slices.ContainsFunc(own, func(m made) bool { return m.Anonymous })
	var stranger string
	for _, m := range own {
		if slices.ContainsFunc(managed, func(w Workload) bool { return w.Rollout == m.Rollout }) {
			stranger = cmp.Or(stranger, m.Stranger)
		}
	}
	own = slices.DeleteFunc(own, func(m made) bool {
		isHook := m.Job && !slices.ContainsFunc(managed, func(w Workload) bool { return w.UID == m.Workload })
		return !m.isOwn() || (isHook && m.Retried && end.State == v1.StateSucceeded)
	})
	unjudged := t.unjudgedIn(namespace)
	for _, m := range own {
		event.Rollouts = append(event.Rollouts, m.Rollout)
	}

	switch {
	case end.State == v1.StateFailed:
		event.Message = cmp.Or(end.Message, couldNotSync(t.app.Kind)) + ": " + t.tell(namespace, end.Failure)
	case end.State != v1.StateSucceeded:
	case anonymous:
		event.State, event.Reason = v1.StateUnknown, v1.ReasonUnobserved
		event.Message = "a write to one of its workloads is not known to be " + t.app.Kind.Tool + "'s, so it cannot be tied to the commit"
	case slices.ContainsFunc(own, func(m made) bool { return !m.Job && !m.CronJob }):
		event.Reason, event.Message = v1.ReasonApplied, madeRollouts(len(own))
	case stranger != "":
		event.State, event.Reason = v1.StateUnknown, v1.ReasonUnobserved
		event.Message = stranger + " wrote its workload during the sync, and is not among the chart's gitops.accounts, so that write cannot be tied to the commit"
	case unjudged != "" && s.From != "":
		event.State, event.Reason, event.Message = v1.StateUnknown, v1.ReasonUnobserved, "it made no rollout that is judged"
	default:
		// Hooks run again at every sync, so they alone must not turn a commit green whose workloads are still broken.
		event.Reason, event.Message = v1.ReasonUnchanged, changedNothing
		switch {
		case len(own)+len(managed) == 0:
			event.Message = "it is applied, and has no workload of its own here"
		case len(own) > 0:
			event.Message = "it changed nothing here but Jobs, so the verdict is also that of what runs"
		case s.Gap || s.AfterGap:
			event.Message = "it is synced, and the recorder saw no write for it, so the verdict is that of what runs"
		case s.From != "":
			event.Message = "it changed nothing here that runs pods, so the verdict is that of what runs"
		}
		for _, w := range managed {
			event.Rollouts = append(event.Rollouts, w.Rollout)
		}
	}
	if unjudged != "" {
		event.Message += "; " + unjudged
	}
	slices.Sort(event.Rollouts)
	event.Rollouts = slices.Compact(event.Rollouts)
	return event
}

// unjudgedIn names a canary of the application's whose preset is off, or returns "".
func (t *tracker) unjudgedIn(namespace string) string {
	for _, r := range t.app.Resources {
		preset := map[[2]string]string{
			{verdict.ArgoRollout.Resource().Group, verdict.ArgoRollout.String()}: verdict.PresetArgoRollouts,
			{verdict.Canaries.Group, "Canary"}:                                   verdict.PresetFlagger,
		}[[2]string{r.Group, r.Kind}]
		if preset != "" && r.Namespace == namespace && !t.engine.cluster.HasPreset(preset) {
			return fmt.Sprintf("%s %s is not judged, since the chart's kinds.presets lacks %s", r.Kind, r.Name, preset)
		}
	}
	return ""
}

// withMissedWrites adds the rollouts that started during a sync while the recorder was not watching.
// Nothing has been synced since, so a workload's latest rollout has the commit's template if the controller wrote it.
func (t *tracker) withMissedWrites(s *sync, own []made, managed []Workload) []made {
	for _, w := range managed {
		spec := t.engine.cluster.Spec(w.Rollout)
		if spec == nil || spec.StartedAt.Time.Before(s.Since) || slices.ContainsFunc(own, func(m made) bool { return m.Rollout == w.Rollout && m.isOwn() }) {
			continue
		}
		m, started, latest := madeOf(w), spec.StartedAt.Time, s.Latest
		switch {
		case t.engine.trust.IsController(spec.Actor, t.app):
			m.Credit = !latest.Alone.IsZero() && !started.Before(latest.Alone) && started.Before(latest.Ended.Add(time.Second))
			t.credit(s, m)
		case slices.ContainsFunc(own, func(m made) bool { return m.Workload == w.UID && m.isOwn() }):
			continue // someone overtook the sync's own write
		case spec.Cause == v1.CauseAdopted && s.Number == 1:
			continue // the sync is from before the install
		default:
			m.Anonymous = true
		}
		own = append(own, m)
	}
	return own
}

func (t *tracker) forgetGoneWorkloads() {
	if len(t.Written) == 0 {
		return
	}
	present := map[types.UID]bool{}
	for namespace := range t.Places {
		for _, w := range t.engine.cluster.Workloads(namespace, "") {
			present[w.UID] = true
		}
	}
	maps.DeleteFunc(t.Written, func(uid types.UID, _ string) bool { return !present[uid] })
}
