package query

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/metadata"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// judgedKinds remembers what an installation judges, once it has said.
type judgedKinds struct {
	mu    sync.Mutex
	kinds verdict.Kinds
}

// judged returns the kinds that the source has records of. A backup or a database does not say, so it is taken to have all that have rules.
func (c *Client) judged(ctx context.Context) (verdict.Kinds, error) {
	if _, stored := c.source.kubeconfig(); stored != nil {
		return verdict.KnownKinds, nil // the error only says that the source is no cluster
	}
	c.kinds.mu.Lock()
	defer c.kinds.mu.Unlock()
	if c.kinds.kinds != nil {
		return c.kinds.kinds, nil
	}
	described, _, err := c.Kinds(ctx)
	if err == nil {
		c.kinds.kinds, err = verdict.KindsFrom(described)
	}
	return c.kinds.kinds, err
}

// Kinds returns the fields Kinds and Presets of the installation's [v1.RollstampStatus]. It rides out a short outage.
// For a standalone client they are its own.
func (c *Client) Kinds(ctx context.Context) (kinds []v1.WorkloadKind, presets []string, err error) {
	if c, err = c.judging(ctx); err != nil {
		return nil, nil, err
	}
	status, err := ask(ctx, c, c.source.Status)
	if err != nil {
		return nil, nil, c.explain(ctx, err, c.namespace)
	}
	return status.Kinds, status.Presets, nil
}

// kindOf returns the kind of a workload. It asks the installation only about a custom kind.
func (c *Client) kindOf(ctx context.Context, w v1.WorkloadReference) (workload.Kind, error) {
	if kind, err := verdict.KnownKinds.Of(w); err == nil {
		return kind, nil
	}
	judged, err := c.judged(ctx)
	if err != nil {
		return nil, err
	}
	return judged.Of(w)
}

// ResolveKind returns a target with its kind and group as records have them.
// That takes a request for a custom kind, which [ParseTargets] leaves as it was typed.
func (c *Client) ResolveKind(ctx context.Context, t Target) (Target, error) {
	t, err := t.normalized()
	if _, unknown := verdict.KnownKinds.Of(t.reference()); err != nil || t.ID != "" || t.reply != nil || unknown == nil {
		return t, err
	}
	judged, err := c.judged(ctx)
	if err != nil {
		return t, err
	}
	spelling := strings.TrimSuffix(t.Kind+"."+t.Group, ".")
	matching := slices.DeleteFunc(slices.Clone(judged), func(kind workload.Kind) bool { return verdict.Kinds{kind}.Parse(spelling) == nil })
	if len(matching) == 0 {
		matching = c.withShortName(ctx, judged, spelling)
	}
	if len(matching) > 1 {
		return t, fmt.Errorf("%q can mean several kinds; add the group, as in %s.%s/%s", spelling, spelling, matching[0].Resource().Group, t.Name)
	} else if len(matching) == 1 {
		t.Kind, t.Group = matching[0].String(), workload.GroupOf(matching[0])
		return t, nil
	}
	// The history may be a backup, or have a kind that is no longer judged.
	if recorded := c.recordedAs(ctx, spelling, t.Name); recorded != nil {
		t.Kind, t.Group = recorded.Kind, recorded.Group
		return t, nil
	}
	return t, fmt.Errorf("%q is not a kind that Rollstamp records; name a %s", spelling, strings.ToLower(judged.String()))
}

// withShortName returns the custom kinds that the cluster's discovery gives a short name, such as ksvc.
func (c *Client) withShortName(ctx context.Context, judged verdict.Kinds, name string) (matching verdict.Kinds) {
	config, err := c.source.kubeconfig()
	if err != nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	client, err := typed.New(config)
	for _, kind := range judged {
		if at := kind.Resource(); err == nil && workload.IsCustomGroup(at.Group) {
			served, unserved := client.Resources(ctx, at.GroupVersion())
			if unserved == nil && slices.ContainsFunc(served, func(r metav1.APIResource) bool { return r.Name == at.Resource && slices.Contains(r.ShortNames, name) }) {
				matching = append(matching, kind)
			}
		}
	}
	return matching
}

// recordedAs looks among the latest records of a name for one whose kind has a spelling.
func (c *Client) recordedAs(ctx context.Context, spelling, name string) *v1.WorkloadReference {
	namespace := c.namespace
	if _, stored := c.source.kubeconfig(); stored != nil {
		namespace = ""
	}
	selector := fields.Set{v1.FieldWorkloadName: name, v1.FieldTimeline: "false"}
	for page, err := range c.Pages(ctx, namespace, metav1.ListOptions{FieldSelector: selector.String(), Limit: listPage}) {
		if err != nil {
			return nil
		}
		for _, r := range page.Items {
			w := r.Spec.Workload
			resource, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: w.Group, Kind: w.Kind})
			if (verdict.Kinds{workload.Unresolved{At: resource, Name: w.Kind}}).Parse(spelling) != nil {
				return &w
			}
		}
	}
	return nil
}

// whyUnjudged says why a kind, or an object of it, gets no record. It returns the kind instead if it does.
func whyUnjudged(judged verdict.Kinds, kind workload.Kind, leftOut func(workload.Kind) bool) (workload.Kind, string) {
	found, unknown := judged.Find(kind.Resource().Group, kind.String())
	switch {
	case unknown != nil:
		return nil, "to have it judged, " + verdict.WouldJudge(kind)
	case leftOut(found):
		return nil, "the chart's kinds.jobSelector leaves it out, or it is the scheduled run of a CronJob"
	}
	return found, ""
}

// resolveReplies reads each reply as the kind that the installation takes it for, and leaves out those that it does not judge.
func (c *Client) resolveReplies(ctx context.Context, targets []Target) (kept []Target, err error) {
	for _, t := range targets {
		if t.reply == nil || workload.GroupOf(t.reply.Kind) == "" {
			kept = append(kept, t)
			continue
		}
		judged, err := c.judged(ctx)
		if err != nil {
			return nil, err
		}
		kind, why := whyUnjudged(judged, t.reply.Kind, func(kind workload.Kind) bool {
			return t.reply.LeftOut || verdict.LeavesOut(kind, &metav1.ObjectMeta{Labels: t.reply.Provenance.Labels})
		})
		if kind == nil {
			if t.reply.MayRunPods() || t.Group == verdict.ArgoRollout.Resource().Group && t.Kind == verdict.ArgoRollout.String() {
				c.say("%s is not judged; %s", t, why)
			}
			continue
		}
		w, err := t.reply.As(kind)
		if err == nil {
			t, err = replyTarget(t.input, w)
		}
		if err != nil {
			return nil, err
		}
		kept = append(kept, t)
	}
	if len(kept) == 0 {
		judged, _ := c.judged(ctx) // it has just been read
		return nil, fmt.Errorf("%s holds no %s that is judged; %s", targets[0].input, judged, replyHint)
	}
	return kept, nil
}

// errUnjudged says why a kind has no records, or returns nil if the installation judges it.
func (c *Client) errUnjudged(ctx context.Context, t Target) error {
	kind, _ := verdict.KnownKinds.Of(t.reference())
	if t.Group == "" || kind == nil {
		return nil
	}
	judged, err := c.judged(ctx)
	if _, unknown := judged.Of(t.reference()); err == nil && unknown != nil {
		return fmt.Errorf("%s is not judged; to have it judged, %s", t, verdict.WouldJudge(kind))
	}
	config, err := c.source.kubeconfig()
	if err != nil || kind != verdict.Job {
		return nil //nolint:nilerr // only a cluster can say more
	}
	client, err := metadata.NewForConfig(config)
	if err != nil {
		return err
	}
	job, _ := client.Resource(kind.Resource()).Namespace(c.namespace).Get(ctx, t.Name, metav1.GetOptions{})
	switch jobs, _ := judged.Of(t.reference()); {
	case job == nil: // it is gone, or may not be read
	case verdict.LeavesOut(verdict.Job, job):
		return fmt.Errorf("%s is a scheduled run, which has no record of its own; ask about cronjob/%s", t, metav1.GetControllerOf(job).Name)
	case verdict.LeavesOut(jobs, job):
		return fmt.Errorf("%s is not judged, since the chart's kinds.jobSelector leaves it out", t)
	}
	return nil
}
