package backend

import (
	"crypto/ed25519"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/stamp"
	"github.com/rollstamp/rollstamp/internal/store"
)

func TestAnIDThatWasJustAdmittedIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		history, err := store.Open(filepath.Join(t.TempDir(), "history.db"))
		require.NoError(t, err)
		defer history.Close()
		history.SignWith(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) })
		s, id := service{store: history}, stamp.NewID(time.Now())

		located := make(chan string, 1)
		go func() {
			namespace, _ := s.Locate(t.Context(), id)
			located <- namespace
		}()
		synctest.Wait()
		require.Empty(t, located, "it must still be waiting")
		_, err = history.Append(store.Batch{Entries: []store.Entry{{
			Record: id, Namespace: "shop", Spec: &v1.RolloutRecordSpec{}, Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing},
		}}})
		require.NoError(t, err)
		require.Equal(t, "shop", <-located)

		// One that never comes is refused once it is 8 seconds old.
		for age, want := range map[time.Duration]time.Duration{0: 8 * time.Second, time.Hour: 0} {
			began := time.Now()
			_, err = s.Locate(t.Context(), stamp.NewID(began.Add(-age)))
			require.True(t, apierrors.IsNotFound(err), err)
			require.Equal(t, want, time.Since(began))
		}
	})
}
