package eventloop

import (
	"net/http"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/metadata/fake"
	clienttesting "k8s.io/client-go/testing"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

func TestSyncAllWaitsForWhatAListShows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := newBench(t)
		listed := fake.NewSimpleMetadataClient(fake.NewTestScheme())
		listed.PrependReactor("list", "*", func(action clienttesting.Action) (bool, runtime.Object, error) {
			list := &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: "20"}}
			if action.GetResource() == verdict.Deployment.Resource() {
				list.Items = []runtime.RawExtension{
					{Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: "web", ResourceVersion: "10"}}},
					{Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{UID: "api", ResourceVersion: "9"}}},
				}
			}
			return true, list, nil
		})
		b.metadata = listed

		// returnsAfter has the watch get to a version, and reports whether a caller from before then has its answer.
		var answer chan error
		returnsAfter := func(version string) bool {
			if answer == nil {
				answer = make(chan error, 1)
				go func() { answer <- b.SyncAll(t.Context()) }()
			}
			b.versions[verdict.Deployment] = version
			for range 2 * len(verdict.BuiltinKinds) {
				synctest.Wait()
				b.pass(0)
			}
			select {
			case err := <-answer:
				require.NoError(t, err)
				answer = nil
				return true
			default:
				return false
			}
		}
		require.False(t, returnsAfter("9"))
		require.True(t, returnsAfter("10"))

		b.create("gone")
		b.create("newer")
		b.trackers["newer"].Last.ResourceVersion = "21"
		require.False(t, returnsAfter("10"), "a deletion is still on its way")
		b.delete("gone")
		require.True(t, returnsAfter("10"))
	})
}

func TestSyncAllListsALargeKindOnlyIfNoWatchShowsItsChanges(t *testing.T) {
	at := func(kind watch.EventType, version string) watch.Event {
		return watch.Event{Type: kind, Object: &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{ResourceVersion: version}}}
	}
	// The recorder is at 10 and the cluster at 20. The second page has a workload at 18.
	for name, c := range map[string]struct {
		events       []watch.Event
		pages        int
		behind, done string
	}{
		"nothing has changed":        {[]watch.Event{at(watch.Bookmark, "20")}, 1, "", "10"},
		"a write and a deletion":     {[]watch.Event{at(watch.Modified, "12"), at(watch.Deleted, "15"), at(watch.Bookmark, "22")}, 1, "12", "15"},
		"a write after the list":     {[]watch.Event{at(watch.Modified, "12"), at(watch.Added, "21")}, 1, "12", "21"},
		"a bookmark that is behind":  {[]watch.Event{at(watch.Modified, "12"), at(watch.Bookmark, "19")}, 2, "12", "18"},
		"a watch with no bookmark":   {[]watch.Event{at(watch.Modified, "12")}, 2, "12", "18"},
		"a watch that cannot resume": {[]watch.Event{{Type: watch.Error, Object: &metav1.Status{Code: http.StatusGone}}}, 2, "12", "18"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				b, pages := newBench(t), 0
				cluster := fake.NewSimpleMetadataClient(fake.NewTestScheme())
				cluster.PrependReactor("list", "deployments", func(clienttesting.Action) (bool, runtime.Object, error) {
					if pages++; pages == 1 {
						return true, &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: "20", Continue: "more"}}, nil
					}
					return true, &metav1.List{ListMeta: metav1.ListMeta{ResourceVersion: "20"}, Items: []runtime.RawExtension{{Object: at(watch.Added, "18").Object}}}, nil
				})
				cluster.PrependWatchReactor("deployments", func(action clienttesting.Action) (bool, watch.Interface, error) {
					changes := watch.NewFakeWithChanSize(len(c.events), false)
					defer changes.Stop()
					for _, event := range c.events {
						if action.(clienttesting.WatchAction).GetWatchRestrictions().ResourceVersion == "10" {
							changes.Action(event.Type, event.Object)
						}
					}
					return true, changes, nil
				})
				b.metadata = cluster
				reach := func(version string) {
					synctest.Wait()
					b.versions[verdict.Deployment] = version
					b.pass(0)
					b.pass(0)
					synctest.Wait()
				}
				reach("10")

				answer := make(chan error, 1)
				go func() { answer <- b.SyncAll(t.Context()) }()
				if c.behind != "" {
					reach(c.behind)
					require.Empty(t, answer)
				}
				reach(c.done)
				require.Len(t, answer, 1)
				require.NoError(t, <-answer)
				require.Equal(t, c.pages, pages)
			})
		})
	}
}
