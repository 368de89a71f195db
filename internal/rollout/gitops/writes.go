package gitops

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// writePatience is how long a write is kept for an application that is not known, and may be in another cluster.
const writePatience = time.Minute

// Write is a change of a workload's spec, as a watch delivered it.
type Write struct {
	// Workload has the rollout that the write started or, if Joined, joined.
	Workload
	Joined          bool
	ResourceVersion string
	// Spec is the digest of the workload's spec.
	Spec string
	// Actor is nil if it is not known. While AwaitsActor is set, it may yet be found.
	Actor       *v1.Actor
	AwaitsActor bool

	seen time.Time
}

// made is a write of an attempt.
type made struct {
	Namespace string    `json:"namespace"`
	Workload  types.UID `json:"workload"`
	Rollout   string    `json:"rollout"`
	// Job and CronJob say that the workload is one.
	Job     bool `json:"job,omitempty"`
	CronJob bool `json:"cronJob,omitempty"`
	// Credit is true if the rollout is the commit's. It is not if the write only joined it, or put back what someone had changed.
	Credit bool `json:"credit,omitempty"`
	// Anonymous is true if the write has no actor, and so may be anyone's.
	Anonymous bool `json:"anonymous,omitempty"`
	// Stranger is who made the write, if that was not the application's controller.
	Stranger string `json:"stranger,omitempty"`
	// Retried is true if the attempt failed, and another followed.
	Retried bool `json:"retried,omitempty"`
	// Told is true once it is on record.
	Told bool `json:"told,omitempty"`
}

func (m made) isOwn() bool { return !m.Anonymous && m.Stranger == "" }

func madeOf(w Workload) made {
	batch := w.Group == "batch"
	return made{Namespace: w.Namespace, Workload: w.UID, Rollout: w.Rollout, Job: batch && w.Kind == "Job", CronJob: batch && w.Kind == "CronJob"}
}

// Wrote takes in a write. It returns the applications that it may be for, each of which then needs a call of [Engine.Reached].
func (e *Engine) Wrote(w *Write) (apps []*Application) {
	if kind, _ := ManagerOf(w.Owners); kind == nil && !isHelmHook(w) {
		return nil
	}
	w.seen, e.writes = e.cluster.Now(), append(e.writes, w)
	for _, t := range e.ownersOf(w) {
		apps = append(apps, t.app)
	}
	return apps
}

// Reached tells the engine that every version of an application before a write has been put, and that the write's actor is as known as it will be.
func (e *Engine) Reached(uid types.UID, w *Write) {
	w.AwaitsActor = false
	if t := e.trackers[uid]; t != nil && t.app != nil {
		e.tieWrites(t, w.ResourceVersion)
		t.reconcile()
	}
}

// isHelmHook reports whether a write may be a hook of a HelmRelease. Flux puts its labels on everything but those.
func isHelmHook(w *Write) bool {
	return madeOf(w.Workload).Job && w.Actor != nil && w.Actor.FieldManager == "helm-controller"
}

// ownersOf returns the applications that a write may be for.
func (e *Engine) ownersOf(w *Write) (owners []*tracker) {
	kind, name := ManagerOf(w.Owners)
	if strings.Contains(name, "/") {
		if t := e.named[objectKey{kind.Name, name}]; t != nil {
			return []*tracker{t}
		}
		return nil
	}
	for _, t := range e.named {
		switch app := t.app; {
		case kind == nil && app.Kind == HelmRelease && app.Destination == w.Namespace && e.trust.IsController(w.Actor, app) && t.countsFor(w.Namespace),
			// Argo CD leaves out the namespace only for the applications in its own.
			kind == app.Kind && name == app.Name && (matchesAny(e.trust.Namespaces, app.Namespace) || isAccountOf(w.Actor, app.Namespace)):
			owners = append(owners, t)
		}
	}
	return owners
}

func isAccountOf(actor *v1.Actor, namespace string) bool {
	return actor != nil && strings.HasPrefix(actor.Username, "system:serviceaccount:"+namespace+":")
}

// tieWrites gives an application's attempts the writes up to a resource version.
func (e *Engine) tieWrites(t *tracker, upTo string) {
	e.writes = slices.DeleteFunc(e.writes, func(w *Write) bool {
		kind, name := ManagerOf(w.Owners)
		if w.AwaitsActor || (kind != nil && name != t.app.Name && name != t.app.String()) || earlier(upTo, w.ResourceVersion) {
			return false
		}
		owners := e.ownersOf(w)
		if !slices.Contains(owners, t) {
			return false
		}
		// Where the write does not say whose it is, only one may have been running.
		if len(owners) > 1 {
			owners = slices.DeleteFunc(owners, func(owner *tracker) bool { return owner.attemptAt(w.ResourceVersion) == nil })
		}
		if len(owners) == 1 {
			owners[0].tie(w)
			owners[0].wakes = true
		}
		return true
	})
}

func (t *tracker) attemptAt(version string) *attempt {
	for _, a := range slices.Backward(t.Attempts) {
		if earlier(a.From, version) && (a.To == "" || earlier(version, a.To)) {
			return a
		}
	}
	return nil
}

func (t *tracker) tie(w *Write) {
	t.engine.touched[t.uid] = t
	a, m := t.attemptAt(w.ResourceVersion), madeOf(w.Workload)
	switch {
	case w.Actor == nil:
		m.Anonymous = true
	case !t.engine.trust.IsController(w.Actor, t.app):
		m.Stranger = w.Actor.Username
	default:
		t.trustFor(w.Namespace)
		if m.Credit = !w.Joined && t.Written[w.UID] != w.Spec; !m.Job {
			if t.Written == nil {
				t.Written = map[types.UID]string{}
			}
			t.Written[w.UID] = w.Spec
		}
	}
	if a != nil && a.Sync != noSync {
		a.Made = append(a.Made, m)
	}
}

// awaitsWrites reports whether a write that may be the application's has yet to be tied.
func (t *tracker) awaitsWrites(before string) bool {
	return slices.ContainsFunc(t.engine.writes, func(w *Write) bool {
		return earlier(w.ResourceVersion, before) && slices.Contains(t.engine.ownersOf(w), t)
	})
}
