package apiserver

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/store"
)

func TestTheFirstCLIIsNotToldOfWhatIsMerelyWaiting(t *testing.T) {
	h := newHistory(t)
	id, source := h.start("shop", "uid"), firstCLI{h}
	for _, problem := range []v1.Problem{{Type: v1.ProblemInitContainer, Waiting: true}, {Type: v1.ProblemCrash}} {
		h.add(store.Entry{Record: id, Event: v1.Event{Type: v1.EventProblemAppeared, Problem: &problem}})
	}
	for agent, problems := range map[string]int{"rollstamp/v0.1.0": 1, "rollstamp/(devel)": 1, protocol.UserAgent(): 2, "kubectl/v1.34.3": 2} {
		request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
		request.Header.Set("User-Agent", agent)
		ctx := noteFirstCLI(request).Context()

		record, err := source.Get(ctx, "shop", id)
		require.NoError(t, err)
		list, err := source.List(ctx, "shop", metav1.ListOptions{})
		require.NoError(t, err)
		watcher, err := source.Watch(ctx, "shop", metav1.ListOptions{})
		require.NoError(t, err)
		for _, r := range []*v1.RolloutRecord{record, &list.Items[0], (<-watcher.ResultChan()).Object.(*v1.RolloutRecord)} {
			require.Len(t, r.Status.Problems, problems, agent)
			require.NotNil(t, r.Spec.Actor)
		}
		watcher.Stop()
	}
}
