package engine

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/store"
)

// runs shows pods as TEMPLATE@DIGEST, and returns what is then on record as running. A template's image has its name.
func (s *story) runs(pods ...string) string {
	var runs []verdict.Run
	for _, pod := range pods {
		template, digest, _ := strings.Cut(pod, "@")
		run := verdict.Run{Template: template, Images: []verdict.Started{{Asked: template, Digest: digest}}}
		if template == "early" {
			run.Revision = s.tracker.Revision + 1
		}
		runs = append(runs, run)
	}
	s.tracker.noteRunning(runs, time.Now())
	s.commit()
	list, err := s.history.List(store.Filter{RunningAt: time.Now()}, 0, "")
	require.NoError(s, err)
	var said []string
	for _, r := range list.Items {
		for _, image := range r.Status.Running {
			text := fmt.Sprintf("%s@%s by %s", image.Image, image.Digest, r.Spec.Actor.Username)
			for note, holds := range map[string]bool{" was " + image.FormerDigest: image.FormerDigest != "", " inherited": image.Inherited, " perhaps": r.Status.RunningUncertain} {
				if holds {
					text += note
				}
			}
			said = append(said, text)
		}
	}
	return strings.Join(said, ", ")
}

func TestPodsAreCreditedToTheRolloutThatAskedForTheirTemplate(t *testing.T) {
	s := newStory(t)
	s.watched("alice", "a")
	require.Equal(t, "a@1 by alice, x@9 by alice inherited", s.runs("a@1", "x@9", "early@8"))
	s.watched("bob", "b")
	s.watched("carol", "c")
	require.Equal(t, "a@1 by alice", s.runs("a@1"), "the old pods serve on")
	require.Equal(t, "b@2 by bob, a@1 by alice", s.runs("a@1", "b@2"), "a pod starts after its rollout was superseded")
	s.watched("dave", "a")
	require.Equal(t, "a@1 by dave", s.runs("a@1"), "a rollback takes them over")
	require.Empty(t, s.runs())
	require.Equal(t, "a@3 by dave was 1", s.runs("a@3"))
	require.Equal(t, "a@3 by dave was 1", s.runs("a@3", "a@3"))
	for _, image := range []string{"d", "e"} {
		s.watched("erin", image)
		s.runs(image + "@4")
	}
	s.watched("frank", "b")
	require.Equal(t, "b@5 by frank was 2", s.runs("b@5"), "a rollback finds its tag moved")
	s.tracker.Delete(nil, time.Now())
	require.Empty(t, s.runs())
}

func TestScalingToZeroAndBackAddsOnlySoManyEntries(t *testing.T) {
	s := newStory(t)
	s.watched("alice", "a")
	for range 2 * maxChanges {
		s.tracker.noteRunning(nil, time.Now())
		s.tracker.noteRunning([]verdict.Run{{Template: "a", Images: []verdict.Started{{Asked: "a", Digest: "1"}}}}, time.Now())
	}
	require.Len(t, s.tracker.engine.entries, maxChanges+1)
	require.Equal(t, "a@1 by alice perhaps", s.runs())
	s.watched("bob", "b")
	require.Equal(t, "b@2 by bob", s.runs("b@2"))
}

func TestTheStateInEveryFormatIsReadWhole(t *testing.T) {
	fixtures, err := filepath.Glob("../../../store/testdata/format-*.db")
	require.NoError(t, err)
	require.NotEmpty(t, fixtures)
	for _, fixture := range fixtures {
		history, err := store.OpenReadOnly(fixture)
		require.NoError(t, err)
		states, err := history.Workloads()
		require.NoError(t, err)
		require.NotEmpty(t, states)
		for uid, state := range states {
			tracker, err := New(history, nil).Restore(state, verdict.BuiltinKinds)
			require.NoError(t, err)
			again, err := json.Marshal(tracker.State)
			require.NoError(t, err)
			require.JSONEq(t, string(states[uid]), string(again))
		}
		require.NoError(t, history.Close())
	}
}
