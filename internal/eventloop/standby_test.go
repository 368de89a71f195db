package eventloop

import (
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
)

func TestATakeoverKeepsOnlyAViewThatIsCurrent(t *testing.T) {
	// Long enough for the slowest retry, and for the watches to settle after it.
	const calm = 5 * settleTime
	for name, c := range map[string]struct {
		meanwhile func(*apiServer)
		keeps     bool
	}{
		"nothing went wrong": {keeps: true, meanwhile: func(*apiServer) {}},
		"the watches have just broken": {meanwhile: func(cluster *apiServer) {
			cluster.setDown(true)
			synctest.Wait()
		}},
		"the watches have just come back": {meanwhile: func(cluster *apiServer) {
			all := cluster.openWatches()
			cluster.setDown(true)
			time.Sleep(settleTime / 4)
			cluster.setDown(false)
			for cluster.openWatches() < all {
				time.Sleep(10 * time.Millisecond)
			}
			synctest.Wait()
		}},
		"the watches came back a while ago": {keeps: true, meanwhile: func(cluster *apiServer) {
			cluster.setDown(true)
			time.Sleep(calm)
			cluster.setDown(false)
			time.Sleep(calm)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				history := openHistory(t, filepath.Join(t.TempDir(), "history.db"))
				defer func() { require.NoError(t, history.Close()) }()
				cluster, standby := newAPIServer(), &Standby{}
				takeOver, err := standby.Prepare(t.Context(), Config{Cluster: &rest.Config{Transport: cluster}, Store: &history.History, Log: logr.Discard()})
				require.NoError(t, err)
				time.Sleep(calm)
				require.True(t, standby.Prepared())

				c.meanwhile(cluster)
				r, err := takeOver()
				require.NoError(t, err)
				require.Equal(t, c.keeps, r.secondaryWatches != nil)
			})
		})
	}
}
