package backend

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
)

// catchingUp is a recorder that has yet to list the cluster.
type catchingUp struct {
	Recorder
	syncs bool
}

func (catchingUp) Answers() bool                                                  { return false }
func (catchingUp) Sync(context.Context, string, v1.WorkloadReference) error       { return nil }
func (c catchingUp) SyncEarly(context.Context, string, v1.WorkloadReference) bool { return c.syncs }

func TestOnlyWhatIsCurrentIsServedWhileCatchingUp(t *testing.T) {
	history, id := openHistory(t), stamp.NewID(time.Now())
	require.NoError(t, start(history, id))
	const records = "namespaces/shop/" + v1.ResourceRecords
	const web = records + "?fieldSelector=" + v1.FieldWorkloadKind + "=Deployment," + v1.FieldWorkloadName + "=web"
	served := func(target string, syncs bool) bool {
		response := httptest.NewRecorder()
		NewHandler(history, catchingUp{syncs: syncs}, writeError("")).ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodGet, path+target, nil))
		require.Contains(t, []int{http.StatusOK, http.StatusServiceUnavailable}, response.Code, target)
		return response.Code == http.StatusOK
	}
	for _, target := range []string{records + "/" + id, web} {
		require.True(t, served(target, true), target)
		require.False(t, served(target, false), target)
	}
	for _, target := range []string{records, web + "&watch=true", web + "&resourceVersion=0", records + "/" + stamp.NewID(time.Now()), v1.ResourceLocations + "/" + id} {
		require.False(t, served(target, true), target)
	}
	require.True(t, served(v1.ResourceStatuses+"/"+v1.StatusName, false))
}
