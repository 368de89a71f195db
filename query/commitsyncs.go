package query

import (
	"context"
	"iter"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
)

// syncSource has the records of a namespace's applications and syncs: from the history, or made up from an Application on a hub.
type syncSource interface {
	// applications has those too that have been deleted.
	applications(ctx context.Context) ([]*v1.RolloutRecord, error)
	// syncsFor returns the syncs of a commit, and syncsOf those of an application. Both are newest first.
	syncsFor(ctx context.Context, sha string) ([]*v1.RolloutRecord, error)
	syncsOf(ctx context.Context, app *v1.RolloutRecord) iter.Seq2[*v1.RolloutRecord, error]
	// withRollouts returns a sync with status.rollouts set.
	withRollouts(ctx context.Context, sync *v1.RolloutRecord) (*v1.RolloutRecord, error)
}

type recordedSyncs struct{ *Client }

// records yields the selected records of the client's namespace, newest first and without their timelines.
func (c *Client) records(ctx context.Context, selected fields.Set, firstPage int64) iter.Seq2[*v1.RolloutRecord, error] {
	selected[v1.FieldTimeline] = "false"
	return func(yield func(*v1.RolloutRecord, error) bool) {
		for page, err := range c.Pages(ctx, c.namespace, metav1.ListOptions{FieldSelector: selected.AsSelector().String(), Limit: firstPage}) {
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Items {
				if !yield(&page.Items[i], nil) {
					return
				}
			}
		}
	}
}

func collect(records iter.Seq2[*v1.RolloutRecord, error]) (all []*v1.RolloutRecord, err error) {
	for r, err := range records {
		if err != nil {
			return nil, err
		}
		all = append(all, r)
	}
	return all, nil
}

func (s recordedSyncs) applications(ctx context.Context) ([]*v1.RolloutRecord, error) {
	all, err := collect(s.records(ctx, fields.Set{v1.FieldCause: string(v1.CauseApplication)}, listPage))
	var latest []*v1.RolloutRecord
	for _, app := range all {
		if !slices.ContainsFunc(latest, func(later *v1.RolloutRecord) bool { return sameApplication(app, later) }) {
			latest = append(latest, app)
		}
	}
	return latest, err
}

func (s recordedSyncs) syncsFor(ctx context.Context, sha string) ([]*v1.RolloutRecord, error) {
	return collect(s.records(ctx, fields.Set{v1.FieldCause: string(v1.CauseSync), v1.FieldCommit: sha}, listPage))
}

func (s recordedSyncs) syncsOf(ctx context.Context, app *v1.RolloutRecord) iter.Seq2[*v1.RolloutRecord, error] {
	w := app.Spec.Workload
	return s.records(ctx, fields.Set{v1.FieldCause: string(v1.CauseSync), v1.FieldWorkloadKind: w.Kind, v1.FieldWorkloadName: w.Name}, lookupPage)
}

func (recordedSyncs) withRollouts(_ context.Context, sync *v1.RolloutRecord) (*v1.RolloutRecord, error) {
	return sync, nil
}

// claims returns the latest rollout of each workload that claims a commit.
func (c *Client) claims(ctx context.Context, sha string) (latest []*v1.RolloutRecord, err error) {
	all, err := collect(c.records(ctx, fields.Set{v1.FieldCommit: sha}, listPage))
	for _, r := range all {
		w := r.Spec.Workload
		if commits.Same(commits.Claimed(r), sha) && !slices.ContainsFunc(latest, func(later *v1.RolloutRecord) bool {
			return later.Spec.Workload.Name == w.Name && later.Spec.Workload.Kind == w.Kind && later.Spec.Workload.Group == w.Group
		}) {
			latest = append(latest, r)
		}
	}
	return latest, err
}

func sameApplication(a, b *v1.RolloutRecord) bool {
	return a.Spec.Workload.Kind == b.Spec.Workload.Kind && a.Spec.Workload.Name == b.Spec.Workload.Name
}
