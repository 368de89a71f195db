// Package diff compares the templates of two rollouts.
package diff

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
	"github.com/rollstamp/rollstamp/query"
)

const (
	// DefaultContext is how many unchanged lines are shown around a change, as by git.
	DefaultContext = 3
	readTimeout    = 10 * time.Second
	// maxBetween bounds the rollouts that are read for the paths that changed between two.
	maxBetween = 50
)

// Diff is how one rollout's template differs from another's.
type Diff struct {
	// From is nil if To is the first rollout that is known of its workload. The whole template then counts as added.
	From, To *v1.RolloutRecord `json:"-"`
	// Hunks are the differences in the templates' YAML. There are none if the templates are the same, or Unavailable is set.
	Hunks []Hunk `json:"hunks,omitempty"`

	// Unavailable says why a template cannot be read. The fields below then have what the history knows.
	Unavailable string `json:"unavailable,omitempty"`
	// Paths are where the writes from one rollout to the other changed the template, if all of those were seen.
	Paths []string `json:"paths,omitempty"`
	// Removed and Added are the images that only From and only To have.
	Removed []string `json:"removed,omitempty"`
	Added   []string `json:"added,omitempty"`
}

// Of compares a rollout with the one before it, which is nil if the history does not have that.
func Of(ctx context.Context, client *query.Client, r, before *v1.RolloutRecord, contextLines int) *Diff {
	if before != nil || r.Spec.Cause == v1.CauseCreate {
		return Between(ctx, client, before, r, contextLines)
	}
	d := &Diff{To: r, Unavailable: "the rollout before it is older than the history", Paths: r.Spec.ChangedPaths}
	if r.Spec.Previous == "" {
		d.Unavailable = "no earlier rollout of its workload is recorded"
	}
	d.compareImages(r.Spec.PreviousImages)
	return d
}

// Between compares two rollouts, which may be of different workloads. from may be nil.
func Between(ctx context.Context, client *query.Client, from, to *v1.RolloutRecord, contextLines int) *Diff {
	d := &Diff{From: from, To: to}
	if from != nil && from.Spec.TemplateDigest == to.Spec.TemplateDigest && to.Spec.TemplateDigest != "" {
		return d
	}
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var before json.RawMessage
	after, err := client.Template(ctx, to)
	if from != nil && err == nil {
		before, err = client.Template(ctx, from)
	}
	if err == nil {
		d.Hunks, err = compare(before, after, contextLines)
	}
	if err == nil {
		return d
	}
	d.Unavailable = err.Error()
	if from == nil {
		d.compareImages(nil)
	} else {
		d.compareImages(from.Spec.Images)
		d.Paths = pathsBetween(ctx, client, from, to)
	}
	return d
}

func (d *Diff) compareImages(before []string) {
	d.Removed, d.Added = images.Compare(before, d.To.Spec.Images)
}

// pathsBetween gathers the changed paths of the rollouts that lead from one to the other, in either direction.
func pathsBetween(ctx context.Context, client *query.Client, a, b *v1.RolloutRecord) (paths []string) {
	if a.Spec.Workload.UID != b.Spec.Workload.UID {
		return nil
	} else if cmp.Or(cmp.Compare(a.Spec.Generation, b.Spec.Generation), a.Spec.StartedAt.Compare(b.Spec.StartedAt.Time)) > 0 {
		a, b = b, a
	}
	for range maxBetween {
		if b.Spec.ChangedPaths == nil && b.Spec.Cause != v1.CauseScale {
			return nil
		}
		if paths = append(paths, b.Spec.ChangedPaths...); b.Spec.Previous == a.Name {
			slices.Sort(paths)
			return slices.Compact(paths)
		}
		var err error
		if b, err = client.Get(ctx, query.Target{ID: b.Spec.Previous}); err != nil {
			return nil
		}
	}
	return nil
}

// Summary says in a sentence why there are no hunks, and is empty if there are some.
func (d *Diff) Summary() string {
	switch {
	case d.Unavailable != "":
		return fmt.Sprintf("The values cannot be shown: %s.", d.Unavailable)
	case len(d.Hunks) > 0:
		return ""
	case d.To.Spec.Cause == v1.CauseScale && d.From != nil && d.To.Spec.Previous == d.From.Name:
		return "The template is the same: this rollout only asked for other pods of it."
	}
	return "The templates are the same."
}
