package engine

import (
	"crypto/ed25519"
	"errors"
	"flag"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/store"
)

// story writes to one Deployment whose pods never start, and shows the tracker some of its versions.
type story struct {
	*testing.T
	key       ed25519.PrivateKey
	history   *store.File
	tracker   *Tracker
	object    workload.Workload
	stamp     *stamp.Stamp
	revisions []*verdict.Revision
	// found is what the next stamp notes of the status, but for the template.
	found stamp.Found
	// morePods is how many replicas each push adds.
	morePods int32
}

var testKey = ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))

func openHistory(t testing.TB, path string) *store.File {
	history, err := store.Open(path)
	require.NoError(t, err)
	history.SignWith(func() ed25519.PrivateKey { return testKey })
	return history
}

func newStory(t *testing.T) *story {
	t.Helper()
	history := openHistory(t, filepath.Join(t.TempDir(), "history.db"))
	t.Cleanup(func() {
		require.NoError(t, history.Check())
		require.NoError(t, history.Close())
	})
	s := &story{T: t, key: testKey, history: history, found: stamp.Found{Standing: stamp.Incomplete, DeadlineSeconds: 600}}
	s.object = workload.Workload{Kind: verdict.Deployment, Namespace: "shop", Name: "web", UID: "uid", Created: time.Now()}
	s.object.Spec.Replicas = 1
	s.tracker = New(history, func() []ed25519.PublicKey { return []ed25519.PublicKey{s.key.Public().(ed25519.PublicKey)} }).Track(&s.object, false)
	return s
}

// push is a write of an image. With no user, the webhook was down. With the same image, another field changed.
func (s *story) push(user, image string) {
	old := s.object
	w := &s.object
	w.Generation++
	w.Spec.Replicas += s.morePods
	w.Spec.Images, w.Spec.Template, w.Spec.Unrestarted, w.Spec.Digest = []string{image}, image, image, fmt.Sprint(w.Generation)
	if user == "" {
		return
	}
	next := stamp.Stamp{Write: stamp.Write{
		ID: stamp.NewID(time.Now()), Generation: w.Generation, Time: time.Now(), Actor: v1.Actor{Username: user},
		Images: w.Spec.Images, Template: image, Changes: workload.Changes{workload.ChangeCreate},
	}}
	if s.stamp != nil {
		next.Follow(s.stamp)
	}
	if w.Generation > 1 {
		next.Changes = w.Spec.ChangesFrom(old.Spec.Shape)
		next.Found = &stamp.Found{Template: old.Spec.Template, Standing: s.found.Standing, DeadlineSeconds: s.found.DeadlineSeconds}
	}
	var err error
	w.Stamp, err = stamp.Sign(s.key, next, w, stamp.MaxSize)
	require.NoError(s, err)
	w.ID, s.stamp = next.ID, &next
}

func (s *story) show(inOrder bool) {
	var before *verdict.Observation
	if inOrder && s.tracker.Last != nil {
		before = &verdict.Observation{Workload: s.tracker.Last}
	}
	w := s.object
	s.tracker.Observe(&w, s.revisions, before, time.Now())
	s.commit()
}

func (s *story) commit() {
	pending, err := s.tracker.engine.Pending()
	require.NoError(s, err)
	batch := store.Batch{Workloads: pending.States}
	for _, entry := range pending.Entries {
		batch.Entries = append(batch.Entries, store.Entry(entry))
	}
	if len(batch.Entries)+len(batch.Workloads) > 0 {
		refused, err := s.history.Append(batch)
		require.NoError(s, errors.Join(append(refused, err)...))
	}
	s.tracker.engine.Committed(pending)
}

func (s *story) watched(user, image string) {
	s.push(user, image)
	s.show(true)
}

// reads requires the records, oldest first, each as: generation, cause, image, actor, state, joins and gaps.
func (s *story) reads(want ...string) {
	s.Helper()
	require.Equal(s, want, s.summary())
}

func (s *story) summary() (got []string) {
	list, err := s.history.List(store.Filter{}, 0, "")
	require.NoError(s, err)
	for _, r := range slices.Backward(list.Items) {
		actor := "-"
		if r.Spec.Actor != nil {
			actor = r.Spec.Actor.Username
		}
		words := []string{fmt.Sprint(r.Spec.Generation), string(r.Spec.Cause), r.Spec.Images[0], actor, string(r.Status.State)}
		for _, event := range r.Status.Timeline {
			switch {
			case event.Type == v1.EventJoined:
				words = append(words, fmt.Sprint("+", event.Generation))
			case event.Gap != nil:
				words = append(words, fmt.Sprintf("gap:%d-%d", event.Gap.From, event.Gap.To))
			}
		}
		got = append(got, strings.Join(words, " "))
	}
	return got
}

func TestAnEarlierStampIsNotCreditedAgain(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	id, signed := s.object.ID, s.object.Stamp
	s.watched("bob", "b")
	s.object.ID, s.object.Stamp = id, signed
	s.watched("", "a")
	s.watched("", "c")
	s.reads("1 Create a ann Superseded", "2 Template b bob Superseded", "3 Template a - Superseded", "4 Template c - Progressing")
}

func TestTheTrailFillsAnOutage(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	s.push("bob", "b")
	s.push("cy", "b")
	s.push("di", "a")
	s.show(false)
	s.show(false)
	s.reads("1 Create a ann Superseded", "2 Template b bob Superseded +3", "4 Template a di Progressing")
}

func TestAScaleInAnOutageEndsARolloutAtRestOnlyAsSucceeded(t *testing.T) {
	for deadline, want := range map[int64][]string{
		600: {"2 Template b bob Succeeded", "3 Scale b cy Progressing"},
		0:   {"2 Template b bob Progressing +3"},
	} {
		s := newStory(t)
		s.watched("ann", "a")
		s.watched("bob", "b")
		s.tracker.Rollout.OwnStatus = true
		s.found, s.morePods = stamp.Found{Standing: stamp.AtRest, DeadlineSeconds: deadline}, 1
		s.push("cy", "b")
		s.show(false)
		require.Equal(t, want, s.summary()[1:], "with a deadline of %d s", deadline)
	}
}

func TestAnUntriedTemplateThatGetsPodsInAnOutageCanCompleteInIt(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	s.object.Spec.Replicas = 0
	s.object.Generation++
	s.show(true)
	s.watched("bob", "b")
	require.True(t, s.tracker.Rollout.Untried)
	s.found.Standing, s.morePods = "", 1
	s.push("cy", "b")
	s.found.Standing = stamp.Complete
	s.push("di", "b")
	s.show(false)
	s.reads("1 Create a ann Superseded", "3 Template b bob Succeeded +4", "5 Scale b di Progressing")
}

func TestUnstampedWritesInAnOutageAreAGap(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	s.push("", "b")
	s.push("bob", "c")
	s.push("", "d")
	s.push("", "e")
	s.show(false)
	s.reads("1 Create a ann Unknown gap:2-2", "3 Template c bob Unknown gap:4-4", "5 Template e - Progressing")
}

func TestAWriteDoesNotJoinARolloutThatWasReplacedUnseen(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	s.push("", "b")
	s.push("bob", "b")
	s.show(false)
	s.reads("1 Create a ann Unknown gap:2-2", "2 Adopted b - Progressing +3")
}

func TestAWorkloadThatWasCreatedInAnOutage(t *testing.T) {
	s := newStory(t)
	for n := range 12 {
		s.push("ann", fmt.Sprint("v", n+1))
	}
	s.stamp.Trail = nil
	s.push("bob", "last")
	s.show(false)
	s.reads("12 Template v12 ann Superseded gap:1-11", "13 Template last bob Progressing")
}

func TestNewDefaultsAreNoRollout(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	s.object.Spec.Template, s.object.Spec.Unrestarted, s.object.Spec.Digest = "defaulted", "defaulted", "defaulted"
	s.show(false)
	s.reads("1 Create a ann Progressing")
}

func TestATemplateThatWentAndCameBackUnseen(t *testing.T) {
	for newestRevision, want := range map[int64][]string{
		1: {"1 Create a ann Progressing gap:2-2"},
		3: {"1 Create a ann Unknown gap:2-2", "3 Adopted a - Progressing"},
	} {
		s := newStory(t)
		s.watched("ann", "a")
		s.push("", "a")
		s.push("", "a")
		s.revisions = []*verdict.Revision{{Number: newestRevision, Template: "a"}}
		s.show(false)
		s.reads(want...)
	}
}

func TestATemplateThatCameBackBeforeItsControllerLooked(t *testing.T) {
	for owner, want := range map[bool][]string{
		true:  {"1 Create a ann Unknown gap:2-2", "3 Adopted a - Progressing"},
		false: {"1 Create a ann Progressing gap:2-2"},
	} {
		s := newStory(t)
		s.object.TemplateWritten = time.Now()
		s.watched("ann", "a")
		// Those of anyone else, such as an autoscaler, cannot have touched it.
		if s.object.Generation += 2; owner {
			s.object.TemplateWritten = time.Now().Add(time.Second)
		}
		s.show(false)
		s.reads(want...)
	}
}

func TestAClusterThatWasRestoredFromABackup(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	backup := s.object
	s.watched("bob", "b")
	s.object = backup
	s.show(false)
	s.reads("1 Create a ann Superseded", "2 Template b bob Unknown", "1 Adopted a - Progressing")
}

func TestAnOlderCopyOfTheHistory(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	s.push("bob", "a")
	s.push("", "b")
	s.push("cy", "c")
	s.tracker.Last, s.tracker.engine.HistoryLost = nil, true
	s.show(false)
	s.show(false)
	s.reads("1 Create a ann Unknown +2", "4 Template c cy Unknown gap:3-3", "4 Adopted c - Progressing")
}

// The same cases run every time, unless -rapid.seed picks others.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestDuplicatedEventsAndListsChangeNothing(t *testing.T) {
	rapid.Check(t, func(rt *rapid.T) {
		s := newStory(t)
		for range rapid.IntRange(1, 5).Draw(rt, "sightings") {
			writes := rapid.IntRange(1, 12).Draw(rt, "writes")
			for range writes {
				s.push(rapid.SampledFrom([]string{"ann", "bob", ""}).Draw(rt, "user"), rapid.SampledFrom([]string{"a", "b", "c"}).Draw(rt, "image"))
			}
			s.show(writes == 1 && rapid.Bool().Draw(rt, "watched"))
			before, err := s.history.Head()
			require.NoError(rt, err)
			for _, inOrder := range rapid.SliceOfN(rapid.Bool(), 1, 3).Draw(rt, "again") {
				s.show(inOrder)
			}
			after, err := s.history.Head()
			require.NoError(rt, err)
			require.Equal(rt, before, after, s.summary())
		}
	})
}

func TestAScaleDoesNotJoinARolloutWhoseSuccessWasYetToBeConfirmed(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	s.object.Status = workload.Status{ObservedGeneration: 1, Wanted: 1, Current: 1, Updated: 1, Available: 1}
	s.object.ResourceVersion = "7"
	s.show(true)
	s.object.Spec.Replicas, s.object.ReplicasSetInSpec = 2, true
	s.watched("bob", "a")
	s.reads("1 Create a ann Succeeded", "2 Scale a bob Progressing")
}

// The status would also count new pods that the scale has made surplus.
func TestAStatefulSetsStatusProvesNothingAfterAScale(t *testing.T) {
	for replicas, want := range map[int32]string{2: "2 Template b bob Succeeded", 1: "2 Template b bob Unknown +3"} {
		s := newStory(t)
		s.object.Kind, s.object.Spec.Replicas = verdict.StatefulSet, 2
		s.tracker = s.tracker.engine.Track(&s.object, false)
		s.watched("ann", "a")
		s.tracker.Rollout.OwnStatus = true
		s.watched("bob", "b")
		if replicas != s.object.Spec.Replicas {
			s.object.Spec.Replicas, s.object.ReplicasSetInSpec = replicas, true
			s.watched("bob", "b")
		}
		s.object.Status = workload.Status{ObservedGeneration: s.object.Generation, Wanted: replicas, Current: replicas, Updated: replicas, Available: replicas}
		s.object.ResourceVersion = "7"
		s.show(true)
		s.watched("cat", "c")
		require.Equal(t, want, s.summary()[1])
	}
}
