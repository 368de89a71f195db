package apiserver

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/metadata/fake"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/store"
)

func TestARecordFromBeforeItsNamespaceIsKeptFromTheTenant(t *testing.T) {
	source, h, c := newTenancy(t)
	c.created = time.Now().Add(-time.Hour)
	scheme := fake.NewTestScheme()
	require.NoError(t, metav1.AddMetaToScheme(scheme))
	source.workloads = fake.NewSimpleMetadataClient(scheme, &metav1.PartialObjectMetadata{
		TypeMeta: metav1.TypeMeta{APIVersion: "apps/v1", Kind: "Deployment"}, ObjectMeta: metav1.ObjectMeta{Namespace: "shop", Name: "web", UID: "there"},
	})
	file := func(after time.Duration, name string, uid types.UID) string {
		id := stamp.NewID(c.created.Add(after))
		h.add(store.Entry{
			Record: id, Namespace: "shop", Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing},
			Spec: &v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: name, UID: uid, NamespaceUID: "present"}, StartedAt: metav1.NowMicro()},
		})
		return id
	}
	ann, auditor := requestBy(t.Context(), "ann", "shop"), requestBy(t.Context(), "auditor", "shop")
	bySlowClock := file(-time.Second, "web", "there")
	_, err := source.Journal(ann, "shop", v1.FirstPage, "")
	require.NoError(t, err)
	watcher, err := source.Watch(ann, "shop", metav1.ListOptions{})
	require.NoError(t, err)
	defer watcher.Stop()

	misfiled := []string{file(-time.Second, "web", "former"), file(-time.Minute, "api", "former-api")}
	own := file(time.Second, "deleted-since", "own")
	for _, want := range []string{bySlowClock, own} {
		require.Equal(t, want, (<-watcher.ResultChan()).Object.(*v1.RolloutRecord).Name)
	}
	require.Equal(t, []string{own, bySlowClock}, listed(ann, t, source, ""))
	for _, id := range misfiled {
		_, errGet := source.Get(ann, "shop", id)
		_, errLocate := source.Locate(ann, id)
		require.True(t, apierrors.IsNotFound(errGet) && apierrors.IsNotFound(errLocate), "%v, %v", errGet, errLocate)
	}
	_, err = source.Journal(ann, "shop", v1.FirstPage, "")
	require.ErrorContains(t, err, "entries of an earlier namespace")

	require.Len(t, listed(auditor, t, source, ""), 4)
	_, err = source.Journal(auditor, "shop", v1.FirstPage, "")
	require.NoError(t, err)
}
