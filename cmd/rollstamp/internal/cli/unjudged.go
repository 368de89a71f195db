package cli

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

// ownersTimeout bounds the search for pods that an object of an unknown kind owns.
const ownersTimeout = 3 * time.Second

// installation is what one cluster's Rollstamp judges.
type installation struct {
	kinds   verdict.Kinds
	presets []string
	// standalone is true if the cluster has none, and the CLI judges by itself.
	standalone bool
	// err is why it is not known.
	err error
}

// installationOf asks a reply's cluster, once.
func (o *runOptions) installationOf(ctx context.Context, s proxy.Reply) (installation, error) {
	client, err := o.clientOf(s)
	if err != nil {
		return installation{}, err
	}
	o.asking.Lock()
	defer o.asking.Unlock()
	if known, found := o.installations[s.Config]; found {
		return known, known.err
	}
	var in installation
	var described []v1.WorkloadKind
	if described, in.presets, in.err = client.Kinds(ctx); in.err == nil {
		in.kinds, in.err = verdict.KindsFrom(described)
		in.standalone, _ = client.IsStandalone(ctx) // Kinds has found that out
	}
	o.installations[s.Config] = in
	return in, in.err
}

// kindOf returns the kind that an object is judged as. If it is not judged, why may say what would change that.
func (o *runOptions) kindOf(ctx context.Context, s proxy.Reply) (kind workload.Kind, why string, err error) {
	resource := s.Kind.Resource().GroupResource()
	if kind := verdict.AppsKinds.Serving(resource); kind != nil {
		return kind, "", nil
	} else if resource.Group == "" {
		return nil, "", nil
	}
	in, err := o.installationOf(ctx, s)
	switch kind := in.kinds.Serving(resource); {
	case err != nil:
		return nil, "", err
	case resource == verdict.Canaries.GroupResource() && slices.Contains(in.presets, verdict.PresetFlagger), s.Scheduled:
		return nil, "", nil
	case kind == nil && in.standalone:
		return nil, "to have it judged, " + verdict.WouldJudge(s.Kind) + ", and pass those values with --kinds", nil
	case kind == nil:
		return nil, "to have it judged, " + verdict.WouldJudge(s.Kind), nil
	case verdict.LeavesOut(kind, &metav1.ObjectMeta{Labels: s.Labels}):
		return nil, "the chart's kinds.jobSelector leaves it out", nil
	default:
		return kind, "", nil
	}
}

// sortOut leaves in the summary's workloads only those that are judged, and in its others only those that are not.
// It returns a line for each object that runs pods and is not judged.
func (o *runOptions) sortOut(ctx context.Context, summary *proxy.Summary) (unjudged []string, err error) {
	// A cluster that did not answer while the command ran is asked once more.
	o.asking.Lock()
	maps.DeleteFunc(o.installations, func(_ *rest.Config, in installation) bool { return in.err != nil })
	o.asking.Unlock()
	var judged []*proxy.Touched
	owners := ownerCache{}
	name := func(s proxy.Reply, why string) {
		summary.Others = slices.DeleteFunc(summary.Others, func(other string) bool { return other == s.AmongOthers() })
		unjudged = append(unjudged, fmt.Sprintf("Not judged: %s; %s.", wording.Workload(s.Reference()), why))
	}
	for _, t := range summary.Workloads {
		s := t.Latest
		kind, why, unreachable := o.kindOf(ctx, s)
		switch {
		case kind != nil:
			t.Latest.Kind = kind
			for i := range t.Changes {
				t.Changes[i].Kind = kind
			}
			// A client has no expressions to judge a custom kind's scale by.
			if _, custom := verdict.KnownKinds.Of(t.Latest.Reference()); custom != nil && t.Scale != nil {
				t.Scale, unjudged = nil, append(unjudged, fmt.Sprintf("Not judged: the scale of %s; write spec.replicas to have it judged.", wording.Workload(t.Latest.Reference())))
			}
			if judged = append(judged, t); t.Applied {
				summary.Others = slices.DeleteFunc(summary.Others, func(other string) bool { return other == s.AmongOthers() })
			}
		case !t.Applied || t.Deleted:
		case unreachable != nil && o.mayDecide(s):
			return unjudged, unreachable
		case unreachable != nil && runsPods(s):
			name(s, unreachable.Error())
		case why != "" && (runsPods(s) || owners.ownsPods(ctx, s)):
			name(s, why)
		}
	}
	summary.Workloads = judged
	for _, s := range summary.PodOwners {
		if slices.Contains(summary.Others, s.AmongOthers()) {
			name(s, "only a Deployment or a Job gets its pods a verdict")
		}
	}
	summary.Unconfirmed = slices.DeleteFunc(summary.Unconfirmed, func(u proxy.Unconfirmed) bool {
		if u.Kind == nil || workload.GroupOf(u.Kind) == "" {
			return false
		}
		kind, _, _ := o.kindOf(ctx, u.Reply) // a script may well try a write to something that is not judged
		return kind == nil || (isBatch(u.Reply) && !o.mayDecide(u.Reply))
	})
	return unjudged, nil
}

func isBatch(s proxy.Reply) bool { return s.Kind.Resource().Group == verdict.Job.Resource().Group }

// mayDecide reports whether an object could decide the exit code, if its kind is judged.
func (o *runOptions) mayDecide(s proxy.Reply) bool {
	if isBatch(s) {
		return (o.Jobs && s.Kind == verdict.Job) || slices.ContainsFunc(o.Expect, func(t query.Target) bool { return t.Name == s.Name && t.Kind == s.Kind.String() })
	}
	return s.ID != "" || runsPods(s)
}

func runsPods(s proxy.Reply) bool {
	resource := s.Kind.Resource().GroupResource()
	return s.HasPodTemplate || verdict.KnownKinds.Serving(resource) != nil || resource == verdict.Canaries.GroupResource()
}

// ownerCache has the owners of the pods and workloads of each namespace that has been looked at.
type ownerCache map[namespaceOf]map[types.UID]bool

type namespaceOf struct {
	cluster *rest.Config
	name    string
}

// ownsPods reports whether an object owns pods, or a workload that does. What the caller may not list is left out.
func (cache ownerCache) ownsPods(ctx context.Context, s proxy.Reply) bool {
	key := namespaceOf{s.Config, s.Namespace}
	client, err := metadata.NewForConfig(s.Config)
	if cache[key] != nil || err != nil {
		return cache[key][s.UID]
	}
	ctx, cancel := context.WithTimeout(ctx, ownersTimeout)
	defer cancel()
	cache[key] = map[types.UID]bool{}
	resources := []schema.GroupVersionResource{corev1.SchemeGroupVersion.WithResource("pods"), verdict.Deployment.RevisionResource()}
	for _, kind := range verdict.BuiltinKinds {
		resources = append(resources, kind.Resource())
	}
	for _, resource := range resources {
		if list, err := client.Resource(resource).Namespace(s.Namespace).List(ctx, metav1.ListOptions{ResourceVersion: "0"}); err == nil {
			for _, item := range list.Items {
				for _, owner := range item.OwnerReferences {
					cache[key][owner.UID] = true
				}
			}
		}
	}
	return cache[key][s.UID]
}
