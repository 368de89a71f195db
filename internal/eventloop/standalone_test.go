package eventloop

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/store"
)

const streams = 150

// standalone follows the Deployment from now on, or from a write, until the test ends.
func (s *simulation) standalone(written string) *store.History {
	history, err := store.InMemory()
	require.NoError(s, err)
	ctx, stop := context.WithCancel(context.Background())
	s.Cleanup(func() {
		stop()
		time.Sleep(2 * firstListPatience)
	})
	loop, err := StartStandalone(ctx, &rest.Config{Transport: s.apiServer}, history, kinds.Default)
	require.NoError(s, err)
	limited, cancel := context.WithTimeout(ctx, deadline)
	defer cancel()
	require.NoError(s, loop.Follow(limited, Subject{verdict.Deployment, "shop", "web"}, written))
	return history
}

// outcomes returns how each generation's rollout stands.
func (s *simulation) outcomes(history *store.History) map[int64]string {
	synctest.Wait()
	list, err := history.List(store.Filter{}, 0, "")
	require.NoError(s, err)
	outcomes := map[int64]string{}
	for _, r := range list.Items {
		outcomes[r.Spec.Generation] = string(r.Status.State)
		if r.Status.RecoveredAt != nil {
			outcomes[r.Spec.Generation] = recovered
		}
	}
	return outcomes
}

const recovered = "Recovered"

// playAtRandom makes pushes, pauses and pod changes. It returns the resource version of each push, by its generation.
func (s *simulation) playAtRandom(random *rand.Rand) map[int64]string {
	pushes := map[int64]string{}
	for range 25 {
		switch random.IntN(9) {
		case 0, 1:
			pushes[int64(s.generation+1)] = strconv.Itoa(len(s.changes) + 1)
			s.push()
		case 2:
			s.setPod(s.revision, false, cannotPull)
		case 3, 4:
			s.setPod(s.revision, true, "")
			for revision := range s.revision {
				if s.pods[revision] != nil {
					s.deletePod(revision)
				}
			}
		case 5:
			s.edit(map[string]string{"": `"paused": true,`}[s.spec])
		case 6:
			time.Sleep(deadline + time.Second)
		default:
			time.Sleep(time.Duration(random.IntN(20_000)) * time.Millisecond)
		}
	}
	return pushes
}

func TestBothModesGiveOneVerdictForOneStreamOfEvents(t *testing.T) {
	seen := map[string]int{}
	for seed := range uint64(streams) {
		simulate(t, "", func(s *simulation) {
			watching := s.standalone("")
			pushes := s.playAtRandom(rand.New(rand.NewPCG(seed, 0)))
			server, client := s.outcomes(&s.history.History), s.outcomes(watching)
			for generation := range pushes {
				require.Equal(t, server[generation], client[generation], "seed %d, generation %d", seed, generation)
				seen[server[generation]]++
			}
		})
	}
	require.Len(t, seen, 6, "every outcome has to come up: %v", seen)
}

func TestAReplayNeverContradictsTheServer(t *testing.T) {
	agreed := map[string]int{}
	for seed := range uint64(streams / 3) {
		simulate(t, "", func(s *simulation) {
			pushes := s.playAtRandom(rand.New(rand.NewPCG(seed, 1)))
			server := s.outcomes(&s.history.History)
			for generation, written := range pushes {
				want, got := server[generation], s.outcomes(s.standalone(written))[generation]
				// Asked by a reply, a rollout that has recovered passes.
				if want == recovered {
					want = string(v1.StateSucceeded)
				}
				// The latest rollout can stay open, and be judged from now on.
				stillOpen := generation == slices.Max(slices.Collect(maps.Keys(pushes))) && !v1.State(got).Final()
				if got != string(v1.StateUnknown) && !stillOpen {
					require.Equal(t, want, got, fmt.Sprint("seed ", seed, ", generation ", generation))
					agreed[got]++
				}
			}
		})
	}
	require.Len(t, agreed, 3, "a replay has to prove a success, a failure and a successor: %v", agreed)
}

func TestAClientThatComesLateDatesTheDeadlineFromThePods(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.at(deadline/2).setPod(2, false, cannotPull)
		s.at(deadline + time.Second)
		late := s.standalone("")
		require.EqualValues(t, v1.StateProgressing, s.outcomes(late)[2])
		s.at(deadline*3/2 + 2*time.Second)
		require.EqualValues(t, v1.StateFailed, s.outcomes(late)[2])
		require.EqualValues(t, v1.StateFailed, s.outcomes(s.standalone(""))[2])
	})
}

func TestAPodThatIsLostLaterDoesNotFailARolloutAtOnce(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.setPod(2, true, "")
		s.deletePod(1)
		s.at(deadline).deletePod(2)
		s.setPod(2, false, cannotPull)
		s.at(10 * deadline)
		require.EqualValues(t, v1.StateProgressing, s.outcomes(s.standalone(""))[2])
	})
}

func TestAClientRidesOutAnOutageLongerThanTheDeadline(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		watching := s.standalone("")
		s.setPod(2, false, "")
		s.setDown(true)
		s.at(3 * deadline).setDown(false)
		s.at(3*deadline+deadline/2).setPod(2, true, "")
		s.deletePod(1)
		require.EqualValues(t, v1.StateSucceeded, s.outcomes(watching)[2])
	})
}

func TestAReplayedSuccessIsNotBlamedForAPodThatIsLostLater(t *testing.T) {
	for name, then := range map[string]func(*simulation){"the deadline passes": func(s *simulation) { s.at(10 * deadline) }, "someone pushes": (*simulation).push} {
		t.Run(name, func(t *testing.T) {
			simulate(t, "", func(s *simulation) {
				written := strconv.Itoa(len(s.changes) - 1)
				s.setPod(2, true, "")
				s.deletePod(1)
				s.at(deadline / 4).deletePod(2)
				s.setPod(2, false, cannotPull)
				late := s.standalone(written)
				then(s)
				require.EqualValues(t, v1.StateUnknown, s.outcomes(late)[2])
			})
		})
	}
}

func TestAnOutageRestartsADeadlineThatWasDatedFromThePods(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.setPod(2, false, cannotPull)
		late := s.at(deadline / 2).standalone("")
		s.setDown(true)
		s.at(3 * deadline).setDown(false)
		s.at(3*deadline + deadline/2)
		require.EqualValues(t, v1.StateProgressing, s.outcomes(late)[2])
		s.at(5 * deadline)
		require.EqualValues(t, v1.StateFailed, s.outcomes(late)[2])
	})
}
