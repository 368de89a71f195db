package eventloop

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/store"
)

// restartWithout starts the recorder again, and holds back its list of one resource.
func (s *simulation) restartWithout(resource string, meanwhile func()) {
	s.stopRecorder()
	meanwhile()
	s.update(func() { s.unlisted = resource })
	s.startRecorder()
	require.False(s, s.recorder.CaughtUp())
}

func (s *simulation) finishListing() {
	s.update(func() { s.unlisted = "" })
	synctest.Wait()
	require.True(s, s.recorder.CaughtUp())
}

func (s *simulation) syncEarly() bool {
	return s.recorder.SyncEarly(s.Context(), "shop", v1.WorkloadReference{Kind: "Deployment", Name: "web"})
}

func TestAVerdictNeedNotWaitForTheLists(t *testing.T) {
	for _, resource := range []string{"pods", "replicasets", "deployments"} {
		simulate(t, "", func(s *simulation) {
			s.restartWithout(resource, func() { s.setPod(2, false, "") })
			require.True(t, s.syncEarly())
			s.is(v1.StateProgressing)
			s.complete()
			require.True(t, s.syncEarly())
			early := s.is(v1.StateSucceeded)

			// A copy of the history that lacks this verdict has to be noticed.
			time.Sleep(2 * leaseInterval)
			head, err := s.history.Head()
			require.NoError(t, err)
			require.Equal(t, head, s.recorder.readLease(s.Context()).Head)

			s.finishListing()
			require.False(t, s.syncEarly())
			later := s.at(long).is(v1.StateSucceeded)
			require.Equal(t, early.Name, later.Name)
			require.Nil(t, later.Status.Unhealthy)
		})
	}
}

func TestANewLeaderJudgesOpenRolloutsUnasked(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		ctx, stop := context.WithCancel(s.Context())
		takeOver, err := new(Standby).Prepare(ctx, s.config())
		require.NoError(t, err)
		s.at(5 * settleTime).stopRecorder()
		s.update(func() { s.unlisted = "deployments" })
		s.recorder, err = takeOver()
		require.NoError(t, err)
		s.cancelRecorder = stop
		go s.recorder.Run(ctx)

		time.Sleep(time.Second)
		s.is(v1.StateProgressing)
		s.complete()
		time.Sleep(earlyInterval)
		s.is(v1.StateSucceeded)
		require.False(t, s.recorder.CaughtUp())
	})
}

func TestAnEarlyFailureComesAtTheDeadline(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.setPod(2, false, cannotPull)
		s.restartWithout("pods", func() {})
		require.True(t, s.at(deadline-time.Millisecond).syncEarly())
		s.is(v1.StateProgressing)
		require.True(t, s.at(deadline).syncEarly())
		require.Equal(t, v1.ProblemImagePull, s.is(v1.StateFailed).Status.Problems[0].Type)
	})
}

func TestAListFromBeforeAnEarlyReadUndoesNothing(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.complete()
		s.restartWithout("deployments", func() {})
		s.push()
		s.setPod(3, false, "")
		require.True(t, s.syncEarly())
		early := s.is(v1.StateProgressing)

		s.finishListing()
		s.setPod(3, true, "")
		s.deletePod(2)
		require.Equal(t, early.Name, s.is(v1.StateSucceeded).Name)
		all, err := s.history.List(store.Filter{}, 0, "")
		require.NoError(t, err)
		require.Len(t, all.Items, 3)
	})
}

func TestWhatIsNotJudgedEarly(t *testing.T) {
	for name, meanwhile := range map[string]func(*simulation){
		"history was lost":        func(s *simulation) { s.update(func() { s.lease = nil }) },
		"the pods cannot be read": func(s *simulation) { s.update(func() { s.refused = "pods" }) },
		"an Argo Rollout may refer to it": func(s *simulation) {
			s.judged = kinds.WithPresets
			s.write(watch.Added, "rollouts", "web", `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata", "metadata": {"name": "web"}}`)
		},
		"a Canary has it as its target": func(s *simulation) {
			s.judged = kinds.WithPresets
			s.write(watch.Added, "canaries", "web", `{"apiVersion": "flagger.app/v1beta1", "kind": "Canary",
				"metadata": {"namespace": "shop", "name": "web", "uid": "canary"}, "spec": {"targetRef": {"kind": "Deployment", "name": "web"}}}`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "", func(s *simulation) {
				s.restartWithout("pods", func() {
					s.complete()
					meanwhile(s)
				})
				require.False(t, s.syncEarly())
				s.is(v1.StateProgressing)
			})
		})
	}
}
