package eventloop

import (
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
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
