package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// clusterSource reads through the API server.
// A list of one workload reflects every earlier write, so the require methods have nothing to check.
type clusterSource struct {
	protocol.Source
	absent func(context.Context) (bool, error)
	config *rest.Config
}

func (c *clusterSource) String() string                             { return c.config.Host }
func (c *clusterSource) kubeconfig() (*rest.Config, error)          { return c.config, nil }
func (*clusterSource) clusters() []string                           { return nil }
func (*clusterSource) changes() bool                                { return true }
func (*clusterSource) hasOutages() bool                             { return true }
func (*clusterSource) requireCurrent(*v1.RolloutRecord) error       { return nil }
func (*clusterSource) requireOneCluster(Target) error               { return nil }
func (*clusterSource) requireGeneration(Target, int64, int64) error { return nil }

func (*clusterSource) awaitStatus(ctx context.Context, moment time.Time) {
	clock.Pause(ctx, time.Until(moment.Add(lagPrecision)))
}

func (*clusterSource) whyBehind(r *v1.RecorderStatus, moment time.Time) error {
	switch {
	case r == nil:
		return apierrors.NewServiceUnavailable("the recorder is not reachable")
	case r.WriteError != "":
		return protocol.StoppedRecording(r.WriteError)
	case r.CaughtUp && time.Duration(r.LagSeconds)*time.Second+lagPrecision <= time.Since(moment):
		return nil
	case r.ReadError != "":
		return apierrors.NewServiceUnavailable("the recorder is behind the cluster, since it " + r.ReadError)
	}
	return apierrors.NewServiceUnavailable("the recorder is behind the cluster")
}

func (c *clusterSource) notInstalled(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, firstContactPatience)
	defer cancel()
	absent, _ := c.absent(ctx) // without an answer, it may well be installed
	return absent
}

func (c *clusterSource) explain(ctx context.Context, err error, namespace string) error {
	var status apierrors.APIStatus
	switch {
	case !errors.As(err, &status):
		return fmt.Errorf("no answer from the cluster at %s (%w); check the network, --kubeconfig and --context", c.config.Host, protocol.Cause(err))
	case apierrors.IsUnauthorized(err):
		return errors.New("the cluster does not accept your credentials; log in again, or check --kubeconfig and --context")
	case protocol.Transient(err):
		return fmt.Errorf("no answer from Rollstamp (%w); try again, or find out why with: rollstamp doctor", err)
	case c.notInstalled(ctx):
		return errNotInstalled(c.config.Host)
	case apierrors.IsForbidden(err) && namespace == "":
		return errors.New("you have no permission to read rolloutrecords.rollstamp.dev in all namespaces; name one with -n, or ask for that right")
	case apierrors.IsForbidden(err):
		return fmt.Errorf("you have no permission to read rolloutrecords.rollstamp.dev in namespace %q; ask for the view role there, or for get, list and watch on them", namespace)
	}
	return fmt.Errorf("the cluster refused the question: %w", err)
}

func (*clusterSource) errNoID(id string) error {
	return fmt.Errorf("no rollout %s is recorded in a namespace that you may read; check the ID and --context, or find it with: rollstamp history", id)
}
