package eventloop

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
)

// maxStarts is how many of a workload's rollouts can start between the end of a sync and that of its records.
const maxStarts = 16

// start is the start of a rollout, and the rollout that it followed.
type start struct{ version, previous string }

// tellApplications passes on the write that the tracker's latest version shows. entries are those that it led to.
// observed is true if its actor is still being looked for.
func (r *Recorder) tellApplications(ctx context.Context, t *tracker, entries []engine.Entry, observed bool) {
	i := slices.IndexFunc(entries, func(e engine.Entry) bool { return e.Spec != nil || e.Event.Type == v1.EventJoined })
	if i < 0 {
		return
	}
	entry := entries[i]
	w := &gitops.Write{Workload: t.inRollout(entry.Record), Joined: entry.Spec == nil, Actor: entry.Event.Actor, ResourceVersion: t.Last.ResourceVersion, Spec: t.Last.Spec.Digest}
	if kind, _ := gitops.ManagerOf(w.Owners); kind != nil && entry.Spec != nil {
		t.starts = append(t.starts[max(0, len(t.starts)-maxStarts+1):], start{w.ResourceVersion, entry.Spec.Previous})
	}
	if entry.Spec != nil {
		if w.Actor = entry.Spec.Actor; w.Actor == nil && entry.Spec.Cause == v1.CauseScale && !t.Last.ReplicasSetInSpec {
			return // it went to /scale, which no sync does
		}
	}
	attributed := t.attributed
	w.AwaitsActor = observed && w.Actor == nil
	awaits := w.AwaitsActor
	apps := r.applications.Wrote(w)
	if len(apps) == 0 && !awaits {
		return
	}
	go func() {
		if awaits {
			<-attributed.done
		}
		for _, app := range apps {
			r.awaitApplication(ctx, app)
		}
		r.post(ctx, func(context.Context) {
			if awaits {
				w.Actor, w.AwaitsActor = attributed.actor, false
			}
			for _, app := range apps {
				r.applications.Reached(app.UID, w)
			}
		})
	}()
}

func (t *tracker) inRollout(id string) gitops.Workload {
	return gitops.Workload{WorkloadReference: t.Workload, Namespace: t.Namespace, Rollout: id, Owners: t.Last.Provenance.Owners}
}

// rolloutAt returns the rollout that was the latest at a resource version, or is now if that is empty.
func (t *tracker) rolloutAt(version string) string {
	if i := slices.IndexFunc(t.starts, func(s start) bool { return atLeast(s.version, version) }); i >= 0 {
		return t.starts[i].previous
	}
	return t.ID
}

// applicationsCluster implements [gitops.Cluster].
type applicationsCluster struct{ *Recorder }

func (c applicationsCluster) Now() time.Time { return c.clock.Now() }

func (c applicationsCluster) HasPreset(name string) bool { return c.judged.Has(name) }

func (c applicationsCluster) Add(entry engine.Entry) {
	if c.journal.Add(entry); entry.Event.Type != v1.EventSourced {
		c.notRollouts[entry.Record] = true
	}
}

func (c applicationsCluster) NamespaceUID(name string) types.UID {
	var latest namespace
	for _, n := range c.namespaces.named(name) {
		if !n.gone && (latest.uid == "" || atLeast(n.firstVersion, latest.firstVersion)) {
			latest = n
		}
	}
	return latest.uid
}

func (c applicationsCluster) Workloads(namespace, version string) (all []gitops.Workload) {
	for _, t := range c.trackers {
		if t.Namespace != namespace || t.Last == nil {
			continue
		}
		w := t.inRollout(t.rolloutAt(version))
		if kind, _ := gitops.ManagerOf(w.Owners); kind != nil && w.Rollout != "" {
			all = append(all, w)
		}
	}
	return all
}

func (c applicationsCluster) Spec(id string) *v1.RolloutRecordSpec {
	for _, entry := range c.journal.Entries() {
		if entry.Record == id && entry.Spec != nil {
			return entry.Spec
		}
	}
	record, err := c.journal.store.Get(id)
	if err != nil {
		return &v1.RolloutRecordSpec{StartedAt: metav1.NewMicroTime(c.clock.Now())} // as for a write with no actor
	}
	return &record.Spec
}
