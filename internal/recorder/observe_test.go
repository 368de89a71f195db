package recorder

import (
	"crypto/ed25519"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/stamp"
	"github.com/rollstamp/rollstamp/internal/store"
	"github.com/rollstamp/rollstamp/internal/verdict"
	"github.com/rollstamp/rollstamp/internal/workload"
)

// story writes to one Deployment whose pods never start, and shows the tracker some of its versions.
type story struct {
	*testing.T
	key     ed25519.PrivateKey
	history *store.Bolt
	tracker *tracker
	object  workload.Workload
	stamp   *stamp.Stamp
}

func newStory(t *testing.T) *story {
	t.Helper()
	history, err := store.Open(filepath.Join(t.TempDir(), "history.db"))
	require.NoError(t, err)
	t.Cleanup(func() {
		require.NoError(t, history.Check())
		require.NoError(t, history.Close())
	})
	s := &story{T: t, key: ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), history: history}
	s.object = workload.Workload{Kind: workload.Deployment, Namespace: "shop", Name: "web", UID: "uid", Created: time.Now()}
	s.object.Spec.Replicas = 1
	s.tracker = &tracker{journal: newJournal(history, func() []ed25519.PublicKey { return []ed25519.PublicKey{s.key.Public().(ed25519.PublicKey)} })}
	s.tracker.Namespace, s.tracker.Workload = "shop", v1.WorkloadReference{Kind: "Deployment", Name: "web", UID: "uid"}
	return s
}

// push is a write of an image. With no user, the webhook was down. With the same image, another field changed.
func (s *story) push(user, image string) {
	old := s.object
	w := &s.object
	w.Generation++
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
		next.Found = &stamp.Found{Template: old.Spec.Template, Standing: stamp.Incomplete, DeadlineSeconds: 600}
	}
	var err error
	w.Stamp, err = stamp.Sign(s.key, next, w, stamp.MaxSize)
	require.NoError(s, err)
	w.ID, s.stamp = next.ID, &next
}

func (s *story) show(inOrder bool) {
	var before *verdict.Observation
	if inOrder && s.tracker.last != nil {
		before = &verdict.Observation{Workload: s.tracker.last}
	}
	w := s.object
	s.tracker.observe(&w, before, time.Now())
	refused, err := s.tracker.journal.commit()
	require.NoError(s, err)
	require.Empty(s, refused)
}

func (s *story) watched(user, image string) {
	s.push(user, image)
	s.show(true)
}

// reads requires the records, oldest first, each as: generation, cause, image, actor, state, joins and gaps.
func (s *story) reads(want ...string) {
	s.Helper()
	list, err := s.history.List(store.Filter{}, 0, "")
	require.NoError(s, err)
	var got []string
	for _, r := range slices.Backward(list.Items) {
		actor := "-"
		if r.Spec.Actor != nil {
			actor = r.Spec.Actor.Username
		}
		words := []string{fmt.Sprint(r.Spec.Generation), string(r.Spec.Cause), r.Spec.Images[0], actor, string(r.Status.State)}
		for _, event := range r.Status.Timeline {
			switch event.Type {
			case v1.EventJoined:
				words = append(words, fmt.Sprint("+", event.Generation))
			case v1.EventGap:
				words = append(words, fmt.Sprintf("gap:%d-%d", event.Gap.From, event.Gap.To))
			}
		}
		got = append(got, strings.Join(words, " "))
	}
	require.Equal(s, want, got)
}

func TestAnEarlierStampIsNotCreditedAgain(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	id, signed := s.object.ID, s.object.Stamp
	s.watched("bob", "b")
	s.object.ID, s.object.Stamp = id, signed
	s.watched("", "a")
	s.watched("", "c")
	s.reads("1 Create a ann Superseded", "2 Template b bob Superseded", "3 Rollback a - Superseded", "4 Template c - Progressing")
}

func TestTheTrailFillsAnOutage(t *testing.T) {
	s := newStory(t)
	s.watched("ann", "a")
	s.push("bob", "b")
	s.push("cy", "b")
	s.push("di", "a")
	s.show(false)
	s.show(false)
	s.reads("1 Create a ann Superseded", "2 Template b bob Superseded +3", "4 Rollback a di Progressing")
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
