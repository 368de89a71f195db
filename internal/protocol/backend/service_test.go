package backend

import (
	"context"
	"crypto/ed25519"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/store"
)

func openHistory(t *testing.T) *store.History {
	history, err := store.Open(filepath.Join(t.TempDir(), "history.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, history.Close()) })
	history.SignWith(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) })
	return &history.History
}

func start(history *store.History, id string) error {
	_, err := history.Append(store.Batch{Entries: []store.Entry{{
		Record: id, Namespace: "shop", Spec: &v1.RolloutRecordSpec{}, Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing},
	}}})
	return err
}

func TestAnIDThatWasJustAdmittedIsWaitedFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		history := openHistory(t)
		s, id := service{store: history}, stamp.NewID(time.Now())

		located := make(chan string, 1)
		go func() {
			namespace, _ := s.Locate(t.Context(), id)
			located <- namespace
		}()
		synctest.Wait()
		require.Empty(t, located, "it must still be waiting")
		require.NoError(t, start(history, id))
		require.Equal(t, "shop", <-located)

		// One that never comes is refused once it is 8 seconds old.
		for age, want := range map[time.Duration]time.Duration{0: 8 * time.Second, time.Hour: 0} {
			began := time.Now()
			_, err := s.Locate(t.Context(), stamp.NewID(began.Add(-age)))
			require.True(t, apierrors.IsNotFound(err), err)
			require.Equal(t, want, time.Since(began))
		}
	})
}

func TestAReadWaitsBrieflyForAnIDThatWasJustAdmitted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		history := openHistory(t)
		get := func(namespace, id string) (took time.Duration, found bool) {
			began := time.Now()
			_, err := service{store: history}.Get(t.Context(), namespace, id)
			require.True(t, err == nil || apierrors.IsNotFound(err), err)
			return time.Since(began), err == nil
		}
		for namespace, want := range map[string]bool{"shop": true, "other": false} {
			id := stamp.NewID(time.Now())
			time.AfterFunc(30*time.Millisecond, func() { assert.NoError(t, start(history, id)) })
			took, found := get(namespace, id)
			require.Equal(t, want, found, namespace)
			require.Equal(t, 30*time.Millisecond, took)
		}
		for age, want := range map[time.Duration]time.Duration{0: 100 * time.Millisecond, time.Hour: 0} {
			took, found := get("shop", stamp.NewID(time.Now().Add(-age)))
			require.False(t, found)
			require.Equal(t, want, took)
		}
	})
}

// lagging is a recorder whose watches deliver only when someone waits for them.
type lagging struct {
	Recorder
	deliver func() error
}

func (l lagging) SyncAll(context.Context) error { return l.deliver() }

func writeError(cause string) func() *v1.RecorderStatus {
	return func() *v1.RecorderStatus { return &v1.RecorderStatus{WriteError: cause} }
}

func TestARecorderThatCannotWriteIsNotCalledMerelyBehind(t *testing.T) {
	for cause, want := range map[string]string{
		"":              "the recorder is behind the cluster: context deadline exceeded",
		"no space left": "the recorder has stopped recording: no space left",
	} {
		err := service{recorder: lagging{}, status: writeError(cause)}.sync(t.Context(), func(context.Context) error { return context.DeadlineExceeded })
		require.True(t, apierrors.IsServiceUnavailable(err), err)
		require.EqualError(t, err, want)
	}
}

func TestAnIDIsNotMissingWhileAWatchLags(t *testing.T) {
	history, id := openHistory(t), stamp.NewID(time.Now().Add(-time.Minute))
	locate := func(deliver func() error) (string, error) {
		return service{store: history, recorder: lagging{deliver: deliver}, status: writeError("")}.Locate(t.Context(), id)
	}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, path+v1.ResourceLocations+"/"+id, nil)

	require.True(t, NeedsWriter(history, request))
	_, err := locate(func() error { return context.DeadlineExceeded })
	require.True(t, apierrors.IsServiceUnavailable(err), err)
	_, err = locate(func() error { return nil })
	require.True(t, apierrors.IsNotFound(err), err)

	namespace, err := locate(func() error { return start(history, id) })
	require.NoError(t, err)
	require.Equal(t, "shop", namespace)
	require.False(t, NeedsWriter(history, request), "a standby finds what is recorded")
}
