//go:build integration

package integration

import (
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
	"github.com/rollstamp/rollstamp/test/internal/testbed"
)

// This has a control plane of its own: after such an outage, Kubernetes' controllers take up to half a minute to come back.
func TestTimeWithoutTheAPIServerCountsTowardsNoDeadline(t *testing.T) {
	t.Parallel()
	own := testbed.Start(t, controlplane.Wiring{})
	s := own.Env.NewSpace(t)
	waiter := s.Wait(s.Apply(app{Image: harness.Broken})).Says("problem: ")
	lag := func() float64 { return s.Metric(own.Recorder.Metrics, "rollstamp_recorder_lag_seconds") }

	own.Cluster.APIServer.Kill()
	s.Eventually("a long outage", func() bool { return lag() > 8 })
	back := time.Now()
	require.NoError(t, errors.Join(own.Cluster.APIServer.Start(), own.Cluster.AwaitAPIServer(t.Context()), own.Await(t.Context())))
	s.Eventually("the lag to go", func() bool { return lag() < 1 })

	// Counted from the push this deadline has passed, and counted from the outage's end it has not. Setting it only now keeps it from passing earlier.
	deadline := time.Since(back) + 5*time.Second
	s.Kubectl("annotate", "deploy/web", v1.AnnotationProgressDeadline+"="+deadline.String())
	require.Greater(t, waiter.Ends(v1.StateFailed).Status.FinishedAt.Sub(back), deadline-2*time.Second)
}
