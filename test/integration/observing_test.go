//go:build integration

package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const observe = v1.LabelStamping + "=" + v1.StampingObserve

func requireUnstamped(s *harness.Space, reply string) {
	s.Helper()
	require.NotContains(s, s.Meta(reply).Annotations, v1.AnnotationID)
	require.NotContains(s, s.Meta(reply).Annotations, v1.AnnotationStamp)
}

func TestAnObservedWriteHasItsActorAndNoStamp(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		kind, manager string
		labels        func(*harness.Space) string
	}{
		"Terraform":            {kind: "Deployment", manager: "HashiCorp"},
		"an operator":          {kind: "StatefulSet", manager: "postgres-operator"},
		"a labelled namespace": {kind: "DaemonSet", manager: "other", labels: func(s *harness.Space) string { return "namespace/" + s.Namespace }},
		"a labelled workload":  {kind: "Deployment", manager: "other", labels: func(*harness.Space) string { return "deploy/web" }},
	} {
		t.Run(name, func(t *testing.T) {
			s, a := parallel(t), app{Kind: c.kind}
			s.Grant("edit", "ann", "bob")
			a.Image = s.Image(1)
			stamped := s.Roll(a)
			if c.labels != nil {
				s.Kubectl("label", c.labels(s), observe)
				s.Eventually("the label to take effect", func() bool {
					return s.Meta(s.Kubectl("annotate", a.Ref(), v1.AnnotationID+"-", v1.AnnotationStamp+"-", "--dry-run=server", "-o", "json")).Annotations[v1.AnnotationID] == ""
				})
			}
			as := func(user string) []string { return []string{"--as", user, "--field-manager", c.manager} }

			a.Image = s.Image(2)
			reply := s.Apply(a, as("ann")...)
			requireUnstamped(s, reply)
			id := s.Wait(reply).Ends(v1.StateSucceeded).Name
			pushed := attributed(s, id, "ann changed its spec")
			require.Equal(t, []string{"ann", c.manager, stamped.Name}, []string{pushed.Spec.Actor.Username, pushed.Spec.Actor.FieldManager, pushed.Spec.Previous})
			s.Wait(reply).Ends(v1.StateSucceeded)

			a.Image = malformed
			records, _ := s.Wrap(a.JSON(), append([]string{"--claim=ticket=7", "--", env.Kubectl, "apply", "-f", "-"}, as("bob")...)...).Exits(10)
			require.Equal(t, "bob", records[0].Spec.Actor.Username)
			require.Equal(t, "7", records[0].Status.Claims["ticket"])

			manifest := app{Kind: c.kind, Name: "new", Image: s.Image(1)}.JSON()
			if name == "a labelled workload" {
				manifest = strings.Replace(manifest, `"name":"new"`, fmt.Sprintf(`"name":"new","labels":{%q:%q}`, v1.LabelStamping, v1.StampingObserve), 1)
			}
			reply = s.Must(s.Run(manifest, env.Kubectl, append(as("ann"), "create", "-f", "-", "-o", "json")...))
			requireUnstamped(s, reply)
			require.Equal(t, "ann", attributed(s, s.Wait(reply).Ends(v1.StateSucceeded).Name, "ann created it").Spec.Actor.Username)
		})
	}
}

func TestAnObservedApplyLeavesAnEarlierStampAndCannotBringAnother(t *testing.T) {
	s := parallel(t)
	first := s.Roll(app{Image: s.Image(1)})
	reply := s.Apply(app{Image: s.Image(2)}, "--server-side", "--force-conflicts", "--field-manager=Terraform")
	require.Equal(t, first.Name, s.ID(reply))
	second := s.Wait(reply).Ends(v1.StateSucceeded)
	require.Equal(t, first.Name, second.Spec.Previous)
	require.Equal(t, first.Name, s.ID(s.Kubectl("annotate", "deploy/web", "--overwrite", v1.AnnotationID+"=mine", "--field-manager=Terraform", "-o", "json")))

	third := s.Roll(app{Image: s.Image(3)})
	require.Equal(t, third.Name, s.ID(s.Kubectl("get", "deploy/web", "-o", "json")), "any other writer is stamped as ever")
}

func TestObservingGetsNobodyPastAGuard(t *testing.T) {
	s := parallel(t)
	s.Kubectl("label", "namespace", s.Namespace, v1.LabelOneAtATime+"="+v1.GuardEnabled)
	terraform := func(a app) harness.Result {
		return s.Run(a.JSON(), env.Kubectl, "apply", "-f", "-", "-o", "json", "--server-side", "--field-manager=Terraform")
	}
	waiter := s.Wait(s.Must(terraform(app{Image: s.Image(1), ConfigMap: "gate"}))).Says("problem: ")
	require.Contains(t, terraform(app{Image: s.Image(2)}).Stderr, "one rollout at a time")
	s.Kubectl("create", "configmap", "gate")
	waiter.Ends(v1.StateSucceeded)

	s.Kubectl("label", "namespace", s.Namespace, observe, v1.LabelStrict+"="+v1.GuardEnabled, v1.LabelOneAtATime+"-")
	s.Kubectl("label", "deploy/web", observe)
	n := 1
	s.Eventually("a strict namespace to stamp", func() bool {
		n = 2 + (n+1)%2
		result := terraform(app{Image: s.Image(n)})
		return result.Code == 0 && s.Meta(result.Stdout).Annotations[v1.AnnotationID] != ""
	})
}

func TestTheChartObservesTheManagersThatAreNotStamped(t *testing.T) {
	s := parallel(t)
	require.Contains(t, s.Must(render(s, env.Helm, "-s", "templates/validation.yaml")), ".matches('"+workload.ObservedManagers().String()+"')")
}
