package eventloop

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func hasProblem(r v1.RolloutRecord, kind v1.ProblemType) bool {
	return slices.ContainsFunc(r.Status.Problems, func(p v1.Problem) bool { return p.Type == kind })
}

func TestARefusedReadIsMadeKnownAndRestartsNoDeadline(t *testing.T) {
	for _, refusedFor := range []time.Duration{time.Millisecond, long} {
		simulate(t, "", func(s *simulation) {
			s.setPod(2, false, cannotPull)
			s.update(func() { s.refused = "pods" })
			r := s.at(deadline + refusedFor).is(v1.StateProgressing)
			require.Equal(t, refusedFor == long, hasProblem(r, v1.ProblemRecorder))
			require.Equal(t, map[bool]string{true: "cannot list pods: Forbidden"}[refusedFor == long], s.recorder.Health().ReadError)

			s.update(func() { s.refused = "" })
			require.False(t, hasProblem(s.at(deadline+refusedFor+2*retryInterval).is(v1.StateFailed), v1.ProblemRecorder))
			require.Empty(t, s.recorder.Health().ReadError)
		})
	}
}

func TestTimeInWhichReadsHangIsNotCounted(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.setPod(2, false, cannotPull)
		s.update(func() { s.hung = "pods" })
		require.True(t, hasProblem(s.at(long).is(v1.StateProgressing), v1.ProblemRecorder))
		s.update(func() { s.hung = "" })
		s.at(long + deadline/2).is(v1.StateProgressing)
		s.at(long + 2*deadline).is(v1.StateFailed)
	})
}

func TestANamespaceThatCannotBeReadDoesNotHangTheLoop(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.setPod(2, false, cannotPull)
		s.update(func() { s.hung = "namespaces" })
		s.write(watch.Added, "statefulsets", "db", `{"apiVersion": "apps/v1", "kind": "StatefulSet",
			"metadata": {"namespace": "new", "name": "db", "uid": "db", "generation": 1, "resourceVersion": "VERSION"}, "spec": {"selector": {}, "template": {}}}`)
		s.at(long).is(v1.StateFailed)
		require.Contains(t, s.recorder.Health().ReadError, "cannot get namespaces")

		s.write(watch.Added, "namespaces", "new", `{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "new", "uid": "its-own", "resourceVersion": "VERSION"}}`)
		s.update(func() { s.hung = "" })
		require.EqualValues(t, "its-own", s.at(long+2*liveReadTimeout).latest().Spec.Workload.NamespaceUID)
		require.Empty(t, s.recorder.Health().ReadError)
	})
}
