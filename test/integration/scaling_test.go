//go:build integration

package integration

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/cases"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func TestACommandsOwnScaleIsWaitedFor(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			s := parallel(t)
			a := app{Kind: kind, Image: s.Image(1)}
			s.Roll(a)
			scale := func(replicas string, flags ...string) *harness.Running {
				return s.Wrap("", append(flags, "--", env.Kubectl, "scale", a.Ref(), "--replicas", replicas)...)
			}
			scale("2").Exits(0)
			require.Equal(t, "True True", s.Kubectl("get", "pods", "-o", `jsonpath={..conditions[?(@.type=="Ready")].status}`))

			cases.LimitPods(s, "2")
			running := scale("3").Says("exceeded quota")
			s.Kubectl("annotate", a.Ref(), v1.AnnotationProgressDeadline+"=1s")
			_, said := running.Exits(10)
			require.Contains(t, said, "the scale to 3 failed")
			s.Kubectl("annotate", a.Ref(), v1.AnnotationProgressDeadline+"-")
			_, said = scale("3", "--fail-fast=1s", "--timeout=1m").Exits(10)
			require.Contains(t, said, "few-pods", "a retry stays red")
			scale("4", "--timeout=1s").Exits(14)

			running = scale("5").Says("waiting for its scale")
			s.Kubectl("scale", a.Ref(), "--replicas=1")
			running.Exits(11)
			scale("0").Exits(0)
			require.Len(t, s.History(a), 1)
		})
	}
}

func TestACommandsOwnScaleTakesTheFlagsOfAnyWait(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	scale := func(replicas string, flags ...string) *harness.Running {
		return s.Wrap("", append(flags, "--", env.Kubectl, "scale", "deploy/web", "--replicas", replicas)...)
	}
	scale("3", "--settle=1s").Exits(0)
	scale("4", "--settle=1h", "--timeout=2s").Exits(14)
	scale("1", "--for=drained").Exits(0)
	require.Len(t, strings.Fields(s.Kubectl("get", "pods", "-o", "name")), 1)

	s.Kubectl("create", "role", "scaler", "--verb=get,patch,update", "--resource=deployments,deployments/scale")
	s.Kubectl("create", "rolebinding", "scaler", "--role=scaler", "--user=carol")
	s.Grant("rollstamp-reader", "carol")
	scale("2", "--as=carol").Exits(0)
	require.Equal(t, "2", s.Kubectl("get", "deploy/web", "-o", "jsonpath={.status.availableReplicas}"), "a caller who may not list pods goes by the status")
}

func TestATemplateThatWasNeverTriedDoesNotPass(t *testing.T) {
	t.Parallel()
	for name, toZero := range map[string][]string{
		"by /scale":  {"scale", "deploy/web", "--replicas=0"},
		"by a patch": {"patch", "deploy/web", "--field-manager=flagger", "-p", `{"spec": {"replicas": 0}}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			good := s.Roll(app{Image: s.Image(1)})
			s.Kubectl(toZero...)
			reply := s.Apply(app{Image: malformed})
			records, said := s.Wait(reply, "--settle=30s").Exits(13)
			require.Equal(t, v1.ReasonUntried, records[0].Status.Reason)
			require.Contains(t, said, "--ok untried")
			s.Wait(reply, "--ok=untried").Exits(0)

			waiter := s.Wait(reply, "--wait-held").Says("untried")
			s.Kubectl("scale", "deploy/web", "--replicas=1")
			require.Equal(t, records[0].Name, waiter.Ends(v1.StateFailed).Name)
			records, _ = s.WrapApply(app{Image: malformed + "2"}.JSON(), "--undo-on-failure").Exits(10)
			require.Equal(t, good.Spec.TemplateDigest, records[1].Spec.TemplateDigest)
			s.Wait(s.Apply(app{Image: s.Image(2), Paused: true}), "--ok=untried").Exits(13)
		})
	}
}

func TestTheWritersOwnZeroPassesAndIsNothingToGoBackTo(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"client-side": nil, "server-side": {"--server-side", "--force-conflicts"}} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			good := s.Roll(app{Image: s.Image(1)})
			s.Kubectl("scale", "deploy/web", "--replicas=0")
			for _, image := range []string{s.Image(2), malformed} {
				records, said := s.Wait(s.Apply(app{Image: image, Replicas: new(int32(0))}, flags...), "--settle=10m").Exits(0)
				require.Equal(t, v1.ReasonNoPods, records[0].Status.Reason)
				require.NotContains(t, said, "stayed up")
			}

			s.Grant("edit", "bob")
			s.Kubectl("scale", "deploy/web", "--replicas=1", "--as=bob")
			s.Eventually("the scale's actor", func() bool { return s.Must(s.Rollstamp("history", "--actor=bob", "--cause=scale", "-o", "name")) != "" })
			s.Wait(s.Kubectl("get", "deploy/web", "-o", "json")).Ends(v1.StateFailed)
			records, _ := s.WrapScript("kubectl set image deploy/web app="+malformed+"2", "--undo-on-failure").Exits(10)
			require.Equal(t, good.Spec.TemplateDigest, records[1].Spec.TemplateDigest)
		})
	}
}
