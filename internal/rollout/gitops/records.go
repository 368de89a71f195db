package gitops

import (
	"cmp"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
)

// place is a namespace that an application counts for.
type place struct {
	UID types.UID `json:"uid"`
	// Written is true if the application's controller has written there.
	Written bool `json:"written,omitempty"`
	// Record has the cause Application. Follows is the source that it names.
	Record   *record     `json:"record,omitempty"`
	Follows  v1.Revision `json:"follows,omitzero"`
	LastSync string      `json:"lastSync,omitempty"`
}

// record is an open record, and what it says now.
type record struct {
	ID      string    `json:"id"`
	Hold    string    `json:"hold,omitempty"`
	Problem string    `json:"problem,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// countsFor reports whether the application's word is taken for a namespace.
func (t *tracker) countsFor(namespace string) bool {
	if p := t.Places[namespace]; p != nil && p.Written && p.UID == t.engine.cluster.NamespaceUID(namespace) {
		return true
	}
	return t.app.Local && (t.app.Namespace == namespace || matchesAny(t.engine.trust.Namespaces, t.app.Namespace))
}

// trustFor notes that the application's controller has written in a namespace.
func (t *tracker) trustFor(namespace string) {
	if p := t.placeFor(namespace); p != nil {
		p.Written = true
	}
}

// placeFor returns nil if there is no such namespace. One that was deleted and created again starts afresh.
func (t *tracker) placeFor(namespace string) *place {
	uid := t.engine.cluster.NamespaceUID(namespace)
	if p := t.Places[namespace]; p != nil && p.UID != uid {
		t.leave(namespace, "the namespace was deleted")
	}
	if t.Places[namespace] == nil && uid != "" {
		if t.Places == nil {
			t.Places = map[string]*place{}
		}
		t.Places[namespace] = &place{UID: uid}
	}
	return t.Places[namespace]
}

// leave ends the open records in a namespace.
func (t *tracker) leave(namespace, why string) {
	records := []*record{t.Places[namespace].Record}
	for _, s := range t.Syncs {
		records = append(records, s.Records[namespace])
		delete(s.Records, namespace)
	}
	for _, r := range records {
		if r != nil {
			t.add(r.ID, v1.Event{Type: v1.EventStateChanged, State: v1.StateDeleted, Reason: v1.ReasonWorkloadDeleted, Message: why})
		}
	}
	delete(t.Places, namespace)
}

func (t *tracker) close() {
	for namespace := range t.Places {
		t.leave(namespace, "the application was deleted")
	}
}

// publish writes what has changed to the records in each namespace that the application counts for.
func (t *tracker) publish() {
	named := slices.Clone(t.namespaces)
	for _, s := range t.Syncs {
		for _, m := range s.Made {
			if m.isOwn() {
				named = append(named, m.Namespace)
			}
		}
		named = slices.AppendSeq(named, maps.Keys(s.Records))
	}
	slices.Sort(named)
	named = slices.Compact(named)
	for namespace := range t.Places {
		// A failure to render leaves the list of resources short.
		if !slices.Contains(named, namespace) && len(t.Syncs) == 0 && (t.Settled == nil || t.Settled.Failure == nil) && t.Places[namespace].Record != nil {
			t.leave(namespace, "the application no longer deploys here")
		} else if t.Places[namespace].Record != nil {
			named = append(named, namespace)
		}
	}
	slices.Sort(named)
	for _, namespace := range slices.Compact(named) {
		if !t.countsFor(namespace) && t.Places[namespace] == nil {
			continue
		}
		if p := t.placeFor(namespace); p == nil {
			t.wakes = true // the namespace may yet be created
		} else if t.countsFor(namespace) && t.publishApplication(namespace, p) {
			for _, s := range t.Syncs {
				t.publishSync(s, namespace, p)
			}
		}
	}
}

// standing returns the Git sources that the application follows, and what holds it up whatever the commit.
func (t *tracker) standing() (follows []v1.Revision, hold, waiting string) {
	app := t.app
	if app.Flux == nil {
		return app.Sources, app.Hold, app.Waiting
	}
	if parent := t.parent(); parent != nil {
		follows, hold, waiting = parent.standing()
		if hold != "" {
			hold = "its Kustomization waits, since " + hold
		}
	}
	source := t.engine.sources[app.Flux.source]
	if source != nil && source.key.kind == kindHelmChart {
		source = t.engine.sources[source.from]
	}
	if source != nil {
		if follows, waiting = append(follows, source.revision("")), cmp.Or(source.waiting, waiting); source.suspended {
			hold = "its " + source.key.kind + " " + source.key.name + " is suspended"
		}
	} else if app.Kind == Kustomization {
		follows = []v1.Revision{{}}
	}
	if app.Kind == Kustomization {
		hold, waiting = cmp.Or(app.Hold, hold), cmp.Or(waiting, app.Waiting)
	}
	return follows, hold, waiting
}

// publishApplication reports false for an application that no commit can reach, such as one with only a chart repository.
func (t *tracker) publishApplication(namespace string, p *place) bool {
	follows, hold, waiting := t.standing()
	if len(follows) == 0 && p.Record == nil {
		return false
	}
	source := t.app.Source(follows)
	if p.Record == nil {
		p.Record = t.start(namespace, p, v1.CauseApplication, "", source)
	} else if p.Follows != source.Revision {
		t.add(p.Record.ID, v1.Event{Type: v1.EventSourced, Source: source})
	}
	p.Follows = source.Revision
	t.update(p.Record, v1.ReasonSuspended, hold, t.problem(namespace, "Waiting", newFailure(waiting), time.Time{}))
	return true
}

func (t *tracker) publishSync(s *sync, namespace string, p *place) {
	r := s.Records[namespace]
	if r == nil {
		source := t.app.Source(s.Revisions)
		source.AfterGap = s.AfterGap || (p.LastSync == "" && s.Number > 1)
		if r = t.start(namespace, p, v1.CauseSync, p.LastSync, source); s.Records == nil {
			s.Records = map[string]*record{}
		}
		s.Records[namespace], p.LastSync = r, r.ID
	}
	for i, m := range s.Made {
		if m.Namespace == namespace && !m.Told {
			s.Made[i].Told = true
			t.credit(s, m)
			if m.isOwn() {
				t.add(r.ID, v1.Event{Type: v1.EventProgress, Rollouts: []string{m.Rollout}})
			}
		}
	}
	if s.Ending != nil {
		return
	}
	reason := "Retrying"
	if !s.RenderFailedAsOf.IsZero() {
		reason = v1.ReasonRenderFailed
	}
	t.update(r, v1.ReasonAwaitingSync, s.Hold, t.problem(namespace, reason, s.Trouble, s.RenderFailedAsOf))
}

// credit names the commit on the record of a rollout that was made for it.
func (t *tracker) credit(s *sync, m made) {
	if m.Credit {
		source := t.app.Source(s.Revisions)
		source.Sync = s.Records[m.Namespace].ID
		t.add(m.Rollout, v1.Event{Type: v1.EventSourced, Source: source})
	}
}

func (t *tracker) tell(namespace string, f Failure) string {
	return Audience{namespace, t.app, func(name string) bool { return t.engine.cluster.NamespaceUID(name) != "" }}.Tell(f)
}

func (t *tracker) problem(namespace, reason string, f Failure, since time.Time) v1.Problem {
	problem := v1.Problem{Type: v1.ProblemSync, Reason: reason, Waiting: true, Since: metav1.NewMicroTime(since)}
	if f.Message != "" {
		problem.Message = t.tell(namespace, f)
	}
	return problem
}

func (t *tracker) start(namespace string, p *place, cause v1.Cause, previous string, source *v1.Source) *record {
	now := t.now()
	r, at := &record{ID: stamp.NewID(now)}, metav1.NewMicroTime(now)
	t.engine.cluster.Add(engine.Entry{
		Record: r.ID, Namespace: namespace,
		Spec: &v1.RolloutRecordSpec{
			Workload: v1.WorkloadReference{Kind: t.Kind, Group: t.app.Kind.Resource.Group, Name: t.app.String(), UID: t.uid, NamespaceUID: p.UID},
			Cause:    cause, Previous: previous, StartedAt: at,
		},
		Event: v1.Event{Type: v1.EventStarted, Time: at, State: v1.StateProgressing, Reason: v1.ReasonStarted, Source: source},
	})
	return r
}

// update records a change of an open record's hold or problem. A problem with no message is none.
func (t *tracker) update(r *record, holdReason, hold string, problem v1.Problem) {
	if problem.Message != r.Problem || !problem.Since.Time.Equal(r.Since) || (problem.Message != "" && !problem.Waiting) {
		event := v1.Event{Type: v1.EventProblemAppeared, Problem: &problem}
		if r.Problem, r.Since = problem.Message, problem.Since.Time; problem.Message == "" {
			event.Type = v1.EventProblemCleared
		}
		if problem.Since.IsZero() {
			problem.Since = metav1.NewMicroTime(t.now())
		}
		event.Time = metav1.NewMicroTime(t.now())
		t.engine.cluster.Add(engine.Entry{Record: r.ID, Event: event, Routine: problem.Waiting})
	}
	switch hold {
	case r.Hold:
	case "":
		t.add(r.ID, v1.Event{Type: v1.EventStateChanged, State: v1.StateProgressing, Reason: v1.ReasonResumed})
	default:
		t.add(r.ID, v1.Event{Type: v1.EventStateChanged, State: v1.StateHeld, Reason: holdReason, Message: hold})
	}
	r.Hold = hold
}

func (t *tracker) add(id string, event v1.Event) {
	event.Time = metav1.NewMicroTime(t.now())
	t.engine.cluster.Add(engine.Entry{Record: id, Event: event})
}
