package recorder

import (
	"context"
	"errors"
	"io"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/rest"
)

// emptyCluster lists nothing, and keeps each watch open until it is cut off.
type emptyCluster struct {
	mu      sync.Mutex
	down    bool
	watches []io.Closer
}

func (c *emptyCluster) RoundTrip(request *http.Request) (*http.Response, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.down {
		return nil, errors.New("no route to the API server")
	}
	reply := okReply(http.NoBody)
	switch query := request.URL.Query(); {
	case query.Has("sendInitialEvents"):
		reply.StatusCode = http.StatusUnprocessableEntity
	case query.Has("watch"):
		events, end := io.Pipe()
		context.AfterFunc(request.Context(), func() { _ = end.Close() })
		c.watches, reply.Body = append(c.watches, end), events
	case strings.HasPrefix(request.URL.Path, "/apis/"):
		reply.Body = io.NopCloser(strings.NewReader(`{"kind": "List", "metadata": {"resourceVersion": "1"}}`))
	default:
		reply.Body = io.NopCloser(strings.NewReader(`{"metadata": {"resourceVersion": "1"}}`))
	}
	return reply, nil
}

func (c *emptyCluster) setDown(down bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.down = down
	for _, watch := range c.watches {
		_ = watch.Close()
	}
	c.watches = nil
}

func (c *emptyCluster) open() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.watches)
}

func TestATakeoverKeepsOnlyAViewThatIsCurrent(t *testing.T) {
	// One of these pauses until the real time of the last error, which simulated time never reaches.
	handlers := utilruntime.ErrorHandlers
	utilruntime.ErrorHandlers = nil
	t.Cleanup(func() { utilruntime.ErrorHandlers = handlers })

	// Long enough for the slowest retry, and for the watches to settle after it.
	const calm = 5 * settleTime
	for name, c := range map[string]struct {
		meanwhile func(*emptyCluster)
		keeps     bool
	}{
		"nothing went wrong": {keeps: true, meanwhile: func(*emptyCluster) {}},
		"the watches have just broken": {meanwhile: func(cluster *emptyCluster) {
			cluster.setDown(true)
			synctest.Wait()
		}},
		"the watches have just come back": {meanwhile: func(cluster *emptyCluster) {
			all := cluster.open()
			cluster.setDown(true)
			time.Sleep(settleTime / 4)
			cluster.setDown(false)
			for cluster.open() < all {
				time.Sleep(10 * time.Millisecond)
			}
			synctest.Wait()
		}},
		"the watches came back a while ago": {keeps: true, meanwhile: func(cluster *emptyCluster) {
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
				cluster, standby := &emptyCluster{}, &Standby{}
				takeOver, err := standby.Prepare(t.Context(), Config{Cluster: &rest.Config{Transport: cluster}, Store: history, Log: logr.Discard()})
				require.NoError(t, err)
				time.Sleep(calm)
				require.True(t, standby.Prepared())

				c.meanwhile(cluster)
				r, err := takeOver()
				require.NoError(t, err)
				require.Equal(t, c.keeps, r.surroundings != nil)
			})
		})
	}
}
