package eventloop

import (
	"errors"
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollstamp/rollstamp/store"
)

// tenant is one life of the namespace bank, with a StatefulSet that has the same UID.
type tenant struct {
	*simulation
	uid     string
	created time.Time
}

func (s *simulation) newTenant(uid string, pause time.Duration) tenant {
	n := tenant{simulation: s, uid: uid, created: time.Now()}
	n.writeNamespace(watch.Added, "")
	n.writeWorkload(watch.Added)
	time.Sleep(pause)
	return n
}

func (n tenant) writeNamespace(kind watch.EventType, metadata string) {
	n.write(kind, "namespaces", "bank", fmt.Sprintf(`{"apiVersion": "v1", "kind": "Namespace",
		"metadata": {%s "name": "bank", "uid": %q, "creationTimestamp": %q, "resourceVersion": "VERSION"}}`, metadata, n.uid, timestamp(n.created)))
}

func (n tenant) writeWorkload(kind watch.EventType) {
	n.write(kind, "statefulsets", "db", fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": "StatefulSet", "spec": {"replicas": 0, "selector": {}, "template": {}},
		"metadata": {"namespace": "bank", "name": "db", "uid": %q, "generation": 1, "creationTimestamp": %q, "resourceVersion": "VERSION"}}`, n.uid, timestamp(n.created)))
}

func (n tenant) leave(pause time.Duration) {
	deleted := fmt.Sprintf(`"deletionTimestamp": %q,`, timestamp(time.Now()))
	n.writeNamespace(watch.Modified, deleted)
	n.writeWorkload(watch.Deleted)
	time.Sleep(pause)
	n.writeNamespace(watch.Deleted, deleted)
}

// filed returns each workload's namespace UID, by its own.
func (s *simulation) filed() map[types.UID]types.UID {
	time.Sleep(time.Minute)
	list, err := s.history.List(store.Filter{Namespace: "bank"}, 0, "")
	require.NoError(s, err)
	filed := map[types.UID]types.UID{}
	for _, r := range list.Items {
		filed[r.Spec.Workload.UID] = r.Spec.Workload.NamespaceUID
	}
	return filed
}

func (s *simulation) lag(resource string) { s.update(func() { s.lagging = resource }) }

func TestAWorkloadIsFiledUnderItsOwnNamespaceWhicheverWatchLags(t *testing.T) {
	// With no pause, all of them have one timestamp.
	for _, pause := range []time.Duration{0, time.Second, 10 * time.Second} {
		for _, lagging := range []string{"", "statefulsets", "namespaces"} {
			t.Run(fmt.Sprint(lagging, " ", pause), func(t *testing.T) {
				simulate(t, "", func(s *simulation) {
					s.lag(lagging)
					s.newTenant("first", pause).leave(pause)
					s.newTenant("second", pause).leave(pause)
					s.newTenant("third", pause).writeNamespace(watch.Modified, `"labels": {"a": "b"},`)
					s.lag("")
					require.Equal(t, map[types.UID]types.UID{"first": "first", "second": "second", "third": "third"}, s.filed())
				})
			})
		}
	}
}

func TestANewWorkloadIsNotFiledUnderAFormerNamespaceThatSeemsToLiveOn(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		first := s.newTenant("first", time.Minute)
		s.lag("namespaces")
		first.leave(time.Second)
		s.newTenant("second", time.Second)
		require.Equal(t, map[types.UID]types.UID{"first": "first", "second": "second"}, s.filed())
	})
}

func TestAClockThatJumpsAheadMakesNoFormerNamespaceLiveOn(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		s.newTenant("first", time.Minute).leave(time.Minute)
		ahead, err := s.recorder.clock.Follow(roundTripper(func(*http.Request) (*http.Response, error) {
			return &http.Response{Header: http.Header{"Date": {time.Now().Add(time.Hour).UTC().Format(http.TimeFormat)}}, Body: http.NoBody}, nil
		})).RoundTrip(nil)
		require.NoError(t, errors.Join(err, ahead.Body.Close()))
		s.newTenant("second", time.Second)
		require.Equal(t, map[types.UID]types.UID{"first": "first", "second": "second"}, s.filed())
	})
}

func TestAWorkloadWhoseNamespaceWasNeverSeenIsFiledUnderNone(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		first := s.newTenant("first", time.Minute)
		s.lag("namespaces")
		first.leave(0)
		s.update(func() { s.hung = "namespaces" })
		s.newTenant("second", time.Second).leave(time.Second)
		s.newTenant("third", time.Second)
		s.update(func() { s.hung = "" })
		require.Equal(t, map[types.UID]types.UID{"first": "first", "second": "", "third": "third"}, s.filed())
	})
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }
