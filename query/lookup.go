package query

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	// lookupPage is small, since the record sought is nearly always among the newest.
	lookupPage = 8
	listPage   = 500
)

func (c *Client) get(ctx context.Context, namespace, id string) (*v1.RolloutRecord, error) {
	return ask(ctx, c, func(ctx context.Context) (*v1.RolloutRecord, error) { return c.source.Get(ctx, namespace, id) })
}

func (c *Client) locate(ctx context.Context, id string) (string, error) {
	return ask(ctx, c, func(ctx context.Context) (string, error) { return c.source.Locate(ctx, id) })
}

var errNoRecord = errors.New("no such record")

// byID returns the record with an ID, or an Unknown placeholder if the ID may date from a gap.
func (c *Client) byID(ctx context.Context, id string) (*v1.RolloutRecord, error) {
	record, err := c.findID(ctx, id)
	if !errors.Is(err, errNoRecord) {
		return record, err
	}
	placeholder, outage := c.explainMissing(ctx, "rollout "+id, issuedAt(id), func() bool {
		record, err = c.findID(ctx, id)
		return !errors.Is(err, errNoRecord)
	})
	switch {
	case outage != nil:
		return nil, outage
	case !errors.Is(err, errNoRecord):
		return record, err
	case placeholder != nil:
		placeholder.Name = id
		return placeholder, nil
	}
	return nil, c.source.errNoID(id)
}

// findID looks in the caller's namespace first, and then in any that the caller may read.
func (c *Client) findID(ctx context.Context, id string) (*v1.RolloutRecord, error) {
	record, here := c.get(ctx, c.namespace, id)
	if here == nil {
		return record, nil
	}
	if !apierrors.IsNotFound(here) && !apierrors.IsForbidden(here) {
		return nil, c.explain(ctx, here, c.namespace)
	}
	namespace, err := c.locate(ctx, id)
	switch {
	case err == nil:
		if record, err = c.get(ctx, namespace, id); apierrors.IsNotFound(err) {
			return nil, errNoRecord // it was lost or pruned in between
		} else if err != nil {
			return nil, c.explain(ctx, err, namespace)
		}
		return record, nil
	case protocol.Transient(err):
		return nil, c.explain(ctx, err, c.namespace)
	case apierrors.IsForbidden(here) || c.source.notInstalled(ctx):
		return nil, c.explain(ctx, here, c.namespace)
	}
	return nil, errNoRecord
}

func (t Target) fields() fields.Set {
	set := fields.Set{v1.FieldWorkloadKind: t.Kind, v1.FieldWorkloadName: t.Name}
	// The first release refuses this field, and later ones imply it for Kubernetes' own kinds.
	if workload.IsCustomGroup(t.Group) {
		set[v1.FieldWorkloadGroup] = t.Group
	}
	return set
}

func sameWorkload(r *v1.RolloutRecord) fields.Set {
	w := r.Spec.Workload
	set := Target{Kind: w.Kind, Group: w.Group, Name: w.Name}.fields()
	set[v1.FieldWorkloadUID] = string(w.UID)
	return set
}

// search is the outcome of going through one workload's records.
type search struct {
	// newest is the workload's latest record, and found the latest that was sought. Either may be nil.
	newest, found *v1.RolloutRecord
	// after is the record listed just before found, which is the next newer rollout.
	after   *v1.RolloutRecord
	version string
}

// passesOver reports whether the generation's own rollout was pruned, and lay between found and after.
func (s search) passesOver(generation int64) bool {
	return s.after != nil && s.after.Spec.Previous != s.found.Name && generation > s.found.Status.ObservedGeneration && !inGap(s.found, generation)
}

// search goes through the selected records, newest first, until sought returns true.
// In a cluster, it sees every write that was committed before the search began.
func (c *Client) search(ctx context.Context, namespace string, selector fields.Set, sought func(newest, r *v1.RolloutRecord) bool) (search, error) {
	var s search
	for page, err := range c.Pages(ctx, namespace, metav1.ListOptions{FieldSelector: selector.String(), Limit: lookupPage}) {
		if err != nil {
			return s, err
		}
		s.version = page.ResourceVersion
		for i := range page.Items {
			r := &page.Items[i]
			if s.newest == nil {
				s.newest = r
			}
			if sought(s.newest, r) {
				s.found = r
				return s, nil
			}
			s.after = r
		}
	}
	return s, nil
}

// byWorkload returns a workload's latest rollout or, if the target has a generation, the rollout that the generation belongs to.
func (c *Client) byWorkload(ctx context.Context, t Target) (*v1.RolloutRecord, error) {
	generation := t.Generation
	s, err := c.search(ctx, c.namespace, t.fields(), func(newest, r *v1.RolloutRecord) bool {
		return generation == 0 || r.Spec.Workload.UID != newest.Spec.Workload.UID || r.Spec.Generation <= generation || inGap(r, generation)
	})
	switch {
	case err != nil:
		return nil, err
	case s.newest == nil:
		return nil, c.errNoRecords(ctx, t)
	case generation == 0:
		return s.found, nil
	case generation > s.newest.Status.ObservedGeneration && !inGap(s.newest, generation):
		return nil, fmt.Errorf("%s has only reached generation %d; check the number, and that the write was not a dry run", t, s.newest.Status.ObservedGeneration)
	case s.found == nil && c.isStandalone():
		return unobserved(s.newest, generation), nil
	case s.found == nil || s.found.Spec.Workload.UID != s.newest.Spec.Workload.UID || s.passesOver(generation):
		return nil, errBeforeHistory(t, generation)
	case inGap(s.found, generation):
		return unobserved(s.found, generation), nil
	}
	return s.found, nil
}

func (c *Client) errNoRecords(ctx context.Context, t Target) error {
	if err := c.errUnjudged(ctx, t); err != nil {
		return err
	} else if c.isStandalone() {
		return fmt.Errorf("there is no %s in namespace %q; check the name, and -n", t, c.namespace)
	}
	if status, err := c.source.Status(ctx); err == nil && status.Recorder != nil && status.Recorder.PrunedBefore != nil {
		return fmt.Errorf("no rollout of %s is recorded in namespace %q; check the name, and -n, or it is older than the history, which is pruned before %s",
			t, c.namespace, wording.Time(status.Recorder.PrunedBefore.Time))
	}
	return fmt.Errorf("no rollout of %s is recorded in namespace %q; check the name, and -n", t, c.namespace)
}

func errBeforeHistory(t Target, generation int64) error {
	return fmt.Errorf("generation %d of %s is older than the history; see what is recorded with: rollstamp history %s", generation, t, t)
}

func inGap(r *v1.RolloutRecord, generation int64) bool {
	for _, gap := range r.Status.Gaps {
		if gap.From <= generation && generation <= gap.To {
			return true
		}
	}
	return false
}

// Neighbours returns the rollouts of the same workload just before and just after r. Either may be nil.
func (c *Client) Neighbours(ctx context.Context, r *v1.RolloutRecord) (before, after *v1.RolloutRecord, err error) {
	if r.Name == "" || r.Spec.Workload.Name == "" {
		return nil, nil, nil
	}
	if r.Spec.Previous != "" {
		if before, err = c.get(ctx, r.Namespace, r.Spec.Previous); apierrors.IsNotFound(err) {
			before = nil
		} else if err != nil {
			return nil, nil, c.explain(ctx, err, r.Namespace)
		}
	}
	next := sameWorkload(r)
	if r.Spec.Cause.IsGitOps() {
		next[v1.FieldCause] = string(r.Spec.Cause)
	}
	next[v1.FieldPrevious], next[v1.FieldTimeline] = r.Name, "false"
	// Resource version 0 reads the history without waiting for the recorder to catch up, so it works while the recorder cannot write.
	for page, err := range c.Pages(ctx, r.Namespace, metav1.ListOptions{FieldSelector: next.AsSelector().String(), ResourceVersion: "0"}) {
		if err != nil {
			return nil, nil, err
		} else if len(page.Items) > 0 {
			return before, &page.Items[0], nil
		}
	}
	return before, nil, nil
}
