package eventloop

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

const (
	cannotPull = `"waiting": {"reason": "ErrImagePull"}`
	long       = 5 * deadline
)

func crashed() string {
	return fmt.Sprintf(`"terminated": {"exitCode": 1, "finishedAt": %q}`, timestamp(time.Now()))
}

// complete has the new pod become ready, and the old one go.
func (s *simulation) complete() {
	s.setPod(2, true, "")
	s.deletePod(1)
}

// failsAt requires the rollout to be open until that time after the push, and then to fail.
func (s *simulation) failsAt(elapsed time.Duration) v1.RolloutRecord {
	s.Helper()
	s.at(elapsed - time.Millisecond).is(v1.StateProgressing)
	return s.at(elapsed).is(v1.StateFailed)
}

func TestTheDeadlineCountsFromTheLastProgress(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.at(20*time.Second).setPod(2, false, cannotPull)
		r := s.failsAt(20*time.Second + deadline)
		require.Equal(t, v1.ReasonDeadlineExceeded, r.Status.Reason)
		require.Equal(t, v1.ProblemImagePull, r.Status.Problems[0].Type)

		s.at(long).complete()
		require.WithinDuration(t, time.Now(), s.is(v1.StateFailed).Status.RecoveredAt.Time, 0)
	})
}

func TestAPodThatIsReadyInTheLastMomentSucceeds(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.setPod(2, false, cannotPull)
		s.at(deadline - time.Millisecond).complete()
		require.Empty(t, s.at(long).is(v1.StateSucceeded).Status.Problems)
	})
}

func TestPausedTimeIsNotCounted(t *testing.T) {
	for _, restarts := range []bool{false, true} {
		simulate(t, "", func(s *simulation) {
			s.setPod(2, false, cannotPull)
			s.at(40 * time.Second).edit(`"paused": true,`)
			if restarts {
				s.stopRecorder()
				s.at(long / 2).startRecorder()
			}
			s.at(long).is(v1.StateHeld)
			s.edit("")
			s.failsAt(long + deadline - 40*time.Second)
		})
	}
}

func TestAnOldPodsGracePeriodIsNotCounted(t *testing.T) {
	const grace = 3 * deadline
	for _, goes := range []bool{false, true} {
		simulate(t, `"strategy": {"type": "Recreate"},`, func(s *simulation) {
			s.writePod(watch.Modified, 1, fmt.Sprintf(`"deletionTimestamp": %q,`, timestamp(s.began.Add(grace))), "")
			s.at(grace - time.Second).is(v1.StateProgressing)
			if goes {
				s.complete()
				s.is(v1.StateSucceeded)
			} else {
				s.failsAt(grace + deadline)
			}
		})
	}
}

func TestTimeWithoutTheAPIServerIsNotCounted(t *testing.T) {
	for _, back := range []time.Duration{deadline - 10*time.Second, deadline + time.Second, long} {
		simulate(t, "", func(s *simulation) {
			s.setPod(2, false, cannotPull)
			s.at(30 * time.Second).setDown(true)
			s.at(back).is(v1.StateProgressing)
			s.setDown(false)
			s.at(back + deadline - watermarkInterval - time.Millisecond).is(v1.StateProgressing)
			// The deadline starts once every watch is back, and those wait a few seconds between tries.
			s.at(back + deadline + 3*reconnect.Cap).is(v1.StateFailed)
		})
	}
}

func TestAPauseThatOutlastsAnOutageIsNotCounted(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.setPod(2, false, cannotPull)
		s.at(10 * time.Second).edit(`"paused": true,`)
		// Only some other resource's watch is down, so nothing has the rollout judged when that is back.
		s.at(30 * time.Second).recorder.healthState.unwatched.Add(1)
		s.at(deadline).recorder.healthState.unwatched.Add(-1)
		s.at(long).is(v1.StateHeld)
		s.edit("")
		s.failsAt(long + deadline)
	})
}

func TestWhatARecorderFindsAfterAnOutage(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*simulation)
		// These are the states just after an outage that ends within the deadline, after one that ends past it, and a deadline later.
		within, past, later v1.State
	}{
		"the pod is still stuck": {func(*simulation) {}, v1.StateProgressing, v1.StateFailed, v1.StateFailed},
		"it has completed":       {(*simulation).complete, v1.StateSucceeded, v1.StateSucceeded, v1.StateSucceeded},
		"it completed, and then crashed": {func(s *simulation) {
			s.complete()
			s.at(20*time.Second).setPod(2, false, crashed())
		}, v1.StateProgressing, v1.StateProgressing, v1.StateUnknown},
		"the new pod was ready for a moment, beside the old": {func(s *simulation) {
			s.setPod(2, true, "")
			s.at(20*time.Second).setPod(2, false, crashed())
		}, v1.StateProgressing, v1.StateFailed, v1.StateFailed},
		"it was paused": {func(s *simulation) { s.edit(`"paused": true,`) }, v1.StateHeld, v1.StateHeld, v1.StateHeld},
	} {
		for back, want := range map[time.Duration]v1.State{deadline / 2: c.within, long: c.past} {
			t.Run(fmt.Sprint(name, ", after ", back), func(t *testing.T) {
				simulate(t, "", func(s *simulation) {
					s.setPod(2, false, cannotPull)
					s.at(5 * time.Second).stopRecorder()
					c.meanwhile(s.at(10 * time.Second))
					s.at(back).startRecorder()
					require.EqualValues(t, 2, s.at(back+time.Second).is(want).Spec.Generation)
					s.at(back + deadline).is(c.later)
				})
			})
		}
	}
}

func TestACrashInAnOutageKeepsItsOwnTime(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.complete()
		s.at(5 * time.Second).stopRecorder()
		s.at(10*time.Second).setPod(2, false, crashed())
		s.at(long).startRecorder()

		r := s.is(v1.StateSucceeded)
		require.WithinDuration(t, time.Now(), r.Status.DegradedAt.Time, 0)
		degraded := r.Status.Timeline[slices.IndexFunc(r.Status.Timeline, func(e v1.Event) bool { return e.Type == v1.EventDegraded })]
		require.WithinDuration(t, s.began.Add(10*time.Second), degraded.Problem.Since.Time, 0)
		gaps, err := s.history.Gaps()
		require.NoError(t, err)
		require.Len(t, gaps, 1)
		require.WithinRange(t, degraded.Problem.Since.Time, gaps[0].From.Time, gaps[0].To.Time)
	})
}

func TestOnlyAReturnToATemplateThatRanIsARollback(t *testing.T) {
	for name, c := range map[string]struct {
		fate func(*simulation)
		want v1.Cause
	}{
		"it completed":    {(*simulation).complete, v1.CauseRollback},
		"it was replaced": {func(*simulation) {}, v1.CauseTemplate},
		"it failed":       {func(s *simulation) { s.at(long).is(v1.StateFailed) }, v1.CauseTemplate},
		"it crashed at once": {func(s *simulation) {
			s.complete()
			s.at(2*time.Second).setPod(2, false, crashed())
		}, v1.CauseTemplate},
		"it crashed much later": {func(s *simulation) {
			s.complete()
			s.at(2*verdict.EarlyCrash).setPod(2, false, crashed())
		}, v1.CauseRollback},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "", func(s *simulation) {
				s.setPod(2, false, cannotPull)
				c.fate(s)
				for _, back := range []struct {
					revision int
					want     v1.Cause
				}{{1, v1.CauseRollback}, {2, c.want}} {
					s.revision = back.revision
					s.edit("")
					require.Equal(t, back.want, s.latest().Spec.Cause)
				}
			})
		})
	}
}
