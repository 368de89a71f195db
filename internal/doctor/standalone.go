package doctor

import (
	"context"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// standaloneChecks are for a cluster with no installation, where the CLI judges by itself.
func (e *checker) standaloneChecks() []check {
	return []check{
		{"mode", func(context.Context) finding {
			return fine.f("standalone: the cluster has no Rollstamp server, so run, wait and status judge by themselves")
		}},
		{"rights", e.standaloneRights},
		{"server", func(context.Context) finding {
			return fine.f("it is optional, and would add history, who made each change, lookups by ID and verdicts by commit; %s", wording.HowToInstall)
		}},
	}
}

func (e *checker) standaloneRights(ctx context.Context) finding {
	needed := []schema.GroupVersionResource{{Resource: "pods"}, verdict.Deployment.RevisionResource(), verdict.DaemonSet.RevisionResource()}
	for _, kind := range verdict.BuiltinKinds {
		needed = append(needed, kind.Resource())
	}
	var lacking []string
	for _, resource := range append(needed, schema.GroupVersionResource{Resource: "events"}) {
		for _, verb := range []string{"list", "watch"} {
			attributes := &authorizationv1.ResourceAttributes{Namespace: e.namespace, Verb: verb, Group: resource.Group, Resource: resource.Resource}
			if allowed, err := e.may(ctx, attributes); err != nil {
				return skipped.f("they cannot be asked about: %v", protocol.Cause(err))
			} else if !allowed {
				lacking = append(lacking, resource.Resource)
				break
			}
		}
	}
	const fix = "check -n, or ask to be given the role view there"
	switch {
	case len(lacking) == 0:
		return fine.f("you may watch workloads, their pods and events in namespace %s", e.namespace)
	case lacking[0] == "events":
		return warning.f("you may not watch events in namespace %s, so fewer causes are named", e.namespace).fixedBy(fix)
	}
	return failure.f("you may not watch %s in namespace %s", strings.Join(lacking, ", "), e.namespace).fixedBy(fix)
}
