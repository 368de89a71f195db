package eventloop

import (
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestRecordsAreNotCalledCurrentWhileTheirWorkloadCannotBeRead(t *testing.T) {
	simulate(t, "", func(s *simulation) {
		sync := func() error {
			return s.recorder.Sync(s.Context(), "shop", v1.WorkloadReference{Kind: "Deployment", Name: "web"})
		}
		require.NoError(t, sync())
		s.edit(`"paused": "perhaps",`)
		require.ErrorContains(t, sync(), "reading the spec")
		s.edit("")
		require.NoError(t, sync())
		s.write(watch.Deleted, "deployments", "web", string(s.objects("deployments")["web"]))
		require.NoError(t, sync())
	})
}
