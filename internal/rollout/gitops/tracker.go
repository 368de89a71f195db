package gitops

import (
	"crypto/sha256"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// tracker follows one application.
type tracker struct {
	state
	engine *Engine
	uid    types.UID
	// app is the latest version, which is nil after a restart. namespaces are those that it names.
	app        *Application
	namespaces []string
	saved      [sha256.Size]byte
	// missed is true if the version before the next is not known.
	missed bool
	// wakes is true if time alone may change something.
	wakes bool
	// refreshAsked is when someone asked Argo CD to look at Git, until it has.
	refreshAsked time.Time
}

// state is what has to outlast a restart.
type state struct {
	Kind string `json:"kind"`
	// Places are the namespaces that the application counts for.
	Places map[string]*place `json:"places,omitempty"`
	// Attempts are the latest few, and Syncs those whose records have yet to end. Both are oldest first.
	Attempts []*attempt `json:"attempts,omitempty"`
	Syncs    []*sync    `json:"syncs,omitempty"`
	// Settled is the latest sync that succeeded or failed.
	Settled *settled `json:"settled,omitempty"`
	// AfterGap is true if the next sync may not be the first since the last one on record.
	AfterGap bool `json:"afterGap,omitempty"`
	// Written has the spec that the controller last gave each workload.
	Written map[types.UID]string `json:"written,omitempty"`
	// Counter numbers the syncs.
	Counter int `json:"counter,omitempty"`

	// Compared is the last comparison of Argo CD's that has been dealt with.
	Compared string `json:"compared,omitempty"`
	// Manifests is the digest of what a Kustomization last applied.
	Manifests string `json:"manifests,omitempty"`
	// Release is set for a HelmRelease.
	Release *releaseState `json:"release,omitempty"`
}

type settled struct {
	Revisions []v1.Revision `json:"revisions"`
	At        time.Time     `json:"at"`
	Failure   *Failure      `json:"failure,omitempty"`
	// Live is true if the commit's manifests are in the cluster though its sync failed, as when a PostSync hook fails.
	Live bool `json:"live,omitempty"`
}

// earlier reports whether one resource version is before another. Applications and workloads are in one etcd, which numbers all their writes.
func earlier(version, other string) bool {
	order, err := resourceversion.CompareResourceVersion(version, other)
	return err == nil && order < 0
}

func (t *tracker) now() time.Time { return t.engine.cluster.Now() }

// passed reports whether a time has come. If not, the tracker is reconciled again at the next tick.
func (t *tracker) passed(moment time.Time) bool {
	t.wakes = t.wakes || t.now().Before(moment)
	return !t.now().Before(moment)
}

// observe notes what one version of the application shows.
func (t *tracker) observe(app *Application, inOrder bool) {
	inOrder, t.missed = inOrder && !t.missed, false
	if t.app, t.namespaces = app, app.Namespaces(); !inOrder {
		t.noteGap()
	}
	t.noteAttempt(inOrder)
	if app.Kind == HelmRelease {
		t.noteRelease()
	}
	if c := app.Comparison; c != nil && !inOrder && t.isNews(c) {
		t.AfterGap = true
	}
	t.engine.tieWrites(t, app.ResourceVersion)
}

// noteGap gives up on telling, by their resource versions alone, which writes the unfinished syncs have made.
func (t *tracker) noteGap() {
	t.engine.touched[t.uid], t.Written = t, nil
	for _, s := range t.Syncs {
		s.Gap = true
	}
	for _, a := range t.Attempts {
		a.Gap = a.Gap || a.Sync == 0
	}
}

// reconcile brings the syncs and their records up to date with all that is known.
func (t *tracker) reconcile() {
	t.engine.touched[t.uid], t.wakes = t, false
	switch t.app.Kind {
	case ArgoCD:
		t.followAttempts()
		t.followComparison()
	case Kustomization:
		t.findCommit()
		t.followAttempts()
	case HelmRelease:
		t.followRelease()
	}
	t.publish()
}

func (t *tracker) reconcileWithChildren() {
	t.reconcile()
	for _, child := range t.children() {
		child.reconcile()
	}
}

// children returns the HelmReleases that a Kustomization applies. Both have to say so.
func (t *tracker) children() (children []*tracker) {
	if t.app.Kind != Kustomization {
		return nil
	}
	for _, r := range t.app.Resources {
		if child := t.engine.named[objectKey{r.Kind, r.Namespace + "/" + r.Name}]; child != nil && child.app.Kind == HelmRelease && child.parent() == t {
			children = append(children, child)
		}
	}
	return children
}

// parent returns the Kustomization that a HelmRelease's labels name, or nil.
func (t *tracker) parent() *tracker {
	if t.app.Flux == nil {
		return nil
	}
	return t.engine.named[objectKey{Kustomization.Name, t.app.Flux.parent}]
}

// manages reports whether a workload is the application's: by its own word and, if the application lists its resources, by that list too.
func (t *tracker) manages(w Workload) bool {
	kind, name := ManagerOf(w.Owners)
	return kind == t.app.Kind && (name == t.app.String() || name == t.app.Name) && (len(t.app.Resources) == 0 || slices.ContainsFunc(t.app.Resources, func(r Resource) bool {
		return r.Kind == w.Kind && r.Namespace == w.Namespace && r.Name == w.Name && !r.Hook
	}))
}
