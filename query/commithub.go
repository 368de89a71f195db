package query

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
)

// hubSkew is how far the clocks of two clusters may differ unnoticed.
const hubSkew = time.Second

// hubSyncs reads an Application in another cluster, which this cluster's recorder cannot see.
// Resource versions of two clusters do not compare, so writes are tied to its operations by time.
type hubSyncs struct {
	*Client
	hub             dynamic.ResourceInterface
	hubClock        *clock.Clock
	namespace, name string

	// app is the Application as last read, and past its syncs, newest first.
	app  *gitops.Application
	past []gitops.PastSync
}

func (c *Client) onHub(config *rest.Config, namespace, name string) (*hubSyncs, error) {
	config, now := rest.CopyConfig(config), clock.Steady()
	config.Wrap(now.Follow)
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	return &hubSyncs{Client: c, hub: client.Resource(gitops.ArgoCD.Resource).Namespace(namespace), hubClock: now, namespace: namespace, name: name}, nil
}

func (h *hubSyncs) read(ctx context.Context) (*gitops.Application, error) {
	object, err := ask(ctx, h.Client, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return h.hub.Get(ctx, h.name, metav1.GetOptions{})
	})
	if err != nil {
		return nil, fmt.Errorf("cannot read Application %s/%s on the hub: %w", h.namespace, h.name, protocol.Cause(err))
	}
	return gitops.ArgoCD.Read(object)
}

func (h *hubSyncs) applications(ctx context.Context) (_ []*v1.RolloutRecord, err error) {
	if h.app, err = h.read(ctx); err != nil {
		return nil, err
	} else if !slices.Contains(h.app.Namespaces(), h.Client.namespace) {
		return nil, fmt.Errorf("Application %s does not deploy to namespace %q; check -n", h.app, h.Client.namespace) //nolint:staticcheck // it is the name of a kind
	}
	h.past = h.app.PastSyncs(h.hubClock.Now())
	r := h.record(v1.CauseApplication, h.app.Sources)
	if r.Status.State = v1.StateProgressing; h.app.Waiting != "" {
		r.Status.Problems = []v1.Problem{{Type: v1.ProblemSync, Reason: "Waiting", Message: commits.WithoutCredentials(h.app.Waiting), Waiting: true}}
	}
	return []*v1.RolloutRecord{r}, nil
}

// record makes up a record. It has no name, since it is not stored.
func (h *hubSyncs) record(cause v1.Cause, revisions []v1.Revision) *v1.RolloutRecord {
	r := &v1.RolloutRecord{Status: v1.RolloutRecordStatus{Source: h.app.Source(revisions)}}
	r.Namespace, r.Spec.Cause = h.Client.namespace, cause
	r.Spec.Workload = v1.WorkloadReference{Kind: h.app.Kind.Name, Group: h.app.Kind.Resource.Group, Name: h.app.String(), UID: h.app.UID}
	return r
}

// local converts a time of the hub's to this cluster's clock.
func (h *hubSyncs) local(t time.Time) time.Time {
	return t.Add(h.clock.Now().Sub(h.hubClock.Now()).Round(time.Second))
}

// all returns the syncs as records. The generation of each is its place in past.
func (h *hubSyncs) all() (all []*v1.RolloutRecord) {
	for i, sync := range h.past {
		r := h.record(v1.CauseSync, sync.Revisions)
		r.Spec.Generation, r.Spec.StartedAt = int64(i), metav1.NewMicroTime(h.local(sync.Began))
		r.Status.State, r.Status.Reason, r.Status.Message = sync.State, sync.Reason, sync.Message
		// Argo CD forgets all but its last few syncs.
		if r.Status.Source.AfterGap = i == len(h.past)-1; sync.Problem != nil {
			r.Status.Problems = []v1.Problem{*sync.Problem}
		}
		all = append(all, r)
	}
	return all
}

func (h *hubSyncs) syncsFor(_ context.Context, sha string) ([]*v1.RolloutRecord, error) {
	return slices.DeleteFunc(h.all(), func(r *v1.RolloutRecord) bool { return !commits.Has(r, sha) }), nil
}

func (h *hubSyncs) syncsOf(context.Context, *v1.RolloutRecord) iter.Seq2[*v1.RolloutRecord, error] {
	return func(yield func(*v1.RolloutRecord, error) bool) {
		_ = slices.ContainsFunc(h.all(), func(r *v1.RolloutRecord) bool { return !yield(r, nil) })
	}
}

func (h *hubSyncs) withRollouts(ctx context.Context, r *v1.RolloutRecord) (*v1.RolloutRecord, error) {
	sync := h.past[r.Spec.Generation]
	if r.Status.State == v1.StateHeld {
		return r, nil
	}
	// A lookup by workload makes the recorder catch up first.
	candidates, err := h.rolloutsSince(ctx, h.local(sync.Began).Add(-hubSkew))
	if err != nil {
		return nil, err
	}
	recorder, err := h.current(ctx)
	if err != nil {
		return nil, h.explain(ctx, err, r.Namespace)
	}
	// The next operation may have begun since the Application was read, and its writes be among those.
	now, err := h.read(ctx)
	if err != nil {
		return nil, err
	}
	window := gitops.Window{Application: h.app, Trust: gitops.Trust{Accounts: recorder.GitOpsAccounts}}
	if !sync.Unchanged {
		window.From = h.local(sync.Began).Add(-hubSkew)
	}
	if next := now.NextOperation(sync); !next.IsZero() {
		window.Doubtful, window.Until = h.local(next).Add(-hubSkew), h.local(cmp.Or(sync.Ended, next)).Add(time.Second+hubSkew)
	}
	window.Conclude(&r.Status, candidates)
	return r, nil
}

// rolloutsSince returns, for each of the application's workloads here, its rollouts since a time and the one before those, newest first.
func (h *hubSyncs) rolloutsSince(ctx context.Context, since time.Time) (all [][]*v1.RolloutRecord, err error) {
	judged, err := h.judged(ctx)
	for _, resource := range h.app.Resources {
		kind, unjudged := judged.Find(resource.Group, resource.Kind)
		if err != nil || unjudged != nil || resource.Namespace != h.Client.namespace {
			continue
		}
		var rollouts []*v1.RolloutRecord
		_, err = h.search(ctx, resource.Namespace, Target{Kind: kind.String(), Group: resource.Group, Name: resource.Name}.fields(), func(_, r *v1.RolloutRecord) bool {
			old := r.Spec.StartedAt.Time.Before(since)
			if !old || !resource.Hook {
				rollouts = append(rollouts, r)
			}
			return old
		})
		all = append(all, rollouts)
	}
	return all, err
}
