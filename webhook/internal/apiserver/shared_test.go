package apiserver

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// upstream keeps each watch that the recorder is asked for, so that a test can send on it.
type upstream struct {
	protocol.Source
	watches []*watch.RaceFreeFakeWatcher
	failure error
}

func (u *upstream) Watch(ctx context.Context, _ string, _ metav1.ListOptions) (watch.Interface, error) {
	if u.failure != nil {
		return nil, u.failure
	}
	w := watch.NewRaceFreeFake()
	context.AfterFunc(ctx, w.Stop)
	u.watches = append(u.watches, w)
	return w, nil
}

func newShared() (*sharedWatches, *upstream) {
	recorder := &upstream{}
	return &sharedWatches{Source: recorder, broadcasters: map[broadcasterKey]*broadcaster{}}, recorder
}

func watchRecord(t *testing.T, s *sharedWatches, after string) watch.Interface {
	w, err := s.Watch(t.Context(), "shop", metav1.ListOptions{FieldSelector: "metadata.name=a", ResourceVersion: after})
	require.NoError(t, err)
	return w
}

func recordAt(version string) *v1.RolloutRecord {
	return &v1.RolloutRecord{ObjectMeta: metav1.ObjectMeta{Name: "a", ResourceVersion: version}}
}

// next says what a watch has ready, once everything else has come to rest.
func next(w watch.Interface) string {
	synctest.Wait()
	select {
	case event, open := <-w.ResultChan():
		if !open {
			return "closed"
		}
		return fmt.Sprint(event.Type, " ", event.Object.(*encoded).ResourceVersion)
	default:
		return "nothing"
	}
}

func TestWaitersForOneRecordShareAWatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, recorder := newShared()
		fresh, current, slow := watchRecord(t, s, ""), watchRecord(t, s, "5"), watchRecord(t, s, "3")
		require.Len(t, recorder.watches, 1)
		only := recorder.watches[0]

		only.Add(recordAt("5"))
		require.Equal(t, "ADDED 5", next(fresh))
		require.Equal(t, "nothing", next(current))
		only.Modify(recordAt("6"))
		require.Equal(t, "MODIFIED 6", next(current))
		only.Modify(recordAt("7"))
		require.Equal(t, "MODIFIED 7", next(slow), "one that has not been reading skips to the latest")
		only.Delete(recordAt("8"))
		require.Equal(t, "DELETED 8", next(fresh))

		for _, w := range []watch.Interface{fresh, current, slow} {
			require.False(t, only.IsStopped())
			w.Stop()
			synctest.Wait()
		}
		require.True(t, only.IsStopped())
		require.Empty(t, s.broadcasters)
	})
}

func TestASharedWatchThatEndsOrFailsIsOpenedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, recorder := newShared()
		first := watchRecord(t, s, "1")
		recorder.watches[0].Modify(recordAt("2"))
		recorder.watches[0].Stop()
		synctest.Wait()

		recorder.failure = errors.New("down")
		_, err := s.Watch(t.Context(), "shop", metav1.ListOptions{FieldSelector: "metadata.name=a"})
		require.ErrorIs(t, err, recorder.failure)
		recorder.failure = nil
		second := watchRecord(t, s, "2")

		require.Equal(t, "MODIFIED 2", next(first), "the last version is not lost with the watch")
		require.Equal(t, "closed", next(first))
		recorder.watches[1].Modify(recordAt("3"))
		require.Equal(t, "MODIFIED 3", next(second))
	})
}

func TestOnlyWatchesThatSeeTheSameAreShared(t *testing.T) {
	const one = "metadata.name=a," + v1.FieldNamespaceUID + "=present"
	for name, c := range map[string]struct {
		namespace string
		options   metav1.ListOptions
		watches   int
	}{
		"the same":                     {"shop", metav1.ListOptions{FieldSelector: one}, 1},
		"another namespace":            {"bank", metav1.ListOptions{FieldSelector: one}, 2},
		"another tenant of that name":  {"shop", metav1.ListOptions{FieldSelector: "metadata.name=a," + v1.FieldNamespaceUID + "=former"}, 2},
		"one that the record can quit": {"shop", metav1.ListOptions{FieldSelector: one + ",status.state=Held"}, 3},
		"by labels":                    {"shop", metav1.ListOptions{FieldSelector: one, LabelSelector: "team=a"}, 3},
		"an informer's":                {"shop", metav1.ListOptions{FieldSelector: one, SendInitialEvents: new(true), AllowWatchBookmarks: true}, 3},
		"of every record":              {"shop", metav1.ListOptions{}, 3},
	} {
		s, recorder := newShared()
		require.NoError(t, errors.Join(errorOf(s.Watch(t.Context(), "shop", metav1.ListOptions{FieldSelector: one})),
			errorOf(s.Watch(t.Context(), c.namespace, c.options)), errorOf(s.Watch(t.Context(), c.namespace, c.options))))
		require.Len(t, recorder.watches, c.watches, name)
	}
}

func TestAVersionIsEncodedOnceInEachForm(t *testing.T) {
	record, encodings := &encoded{RolloutRecord: recordAt("1")}, 0
	var sent strings.Builder
	for _, form := range []runtime.Identifier{"json ", "table ", "json "} {
		require.NoError(t, record.CacheEncode(form, func(_ runtime.Object, w io.Writer) error {
			encodings++
			return errorOf(io.WriteString(w, string(form)))
		}, &sent))
	}
	require.Equal(t, "json table json ", sent.String())
	require.Equal(t, 2, encodings)
}
