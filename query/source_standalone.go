package query

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/eventloop"
	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/store"
)

// standaloneSource runs the recorder's loop in this process, with a history in memory. It begins to watch a workload when that is first listed.
type standaloneSource struct {
	clusterSource
	loop   *eventloop.Standalone
	judged kinds.Judged
	stop   context.CancelFunc
}

func newStandaloneSource(ctx context.Context, config *rest.Config, judged kinds.Judged) (*standaloneSource, error) {
	history, err := store.InMemory()
	if err != nil {
		return nil, err
	}
	s := &standaloneSource{clusterSource: clusterSource{Source: backend.Offline(history), config: config}, judged: judged}
	ctx, s.stop = context.WithCancel(ctx)
	if s.loop, err = eventloop.StartStandalone(ctx, config, history, judged); err != nil {
		s.stop()
	}
	return s, err
}

func (s *standaloneSource) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	selector, err := fields.ParseSelector(options.FieldSelector)
	if err != nil {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	var w v1.WorkloadReference
	w.Kind, _ = selector.RequiresExactMatch(v1.FieldWorkloadKind)
	w.Name, _ = selector.RequiresExactMatch(v1.FieldWorkloadName)
	w.Group, _ = selector.RequiresExactMatch(v1.FieldWorkloadGroup)
	kind, _ := s.judged.Kinds.Of(w)
	if kind == nil && w.Group == "" {
		kind = s.judged.Kinds.Parse(w.Kind)
	}
	if kind != nil && options.ResourceVersion == "" && options.Continue == "" {
		if err := s.loop.Sync(ctx, eventloop.Subject{Kind: kind, Namespace: namespace, Name: w.Name}); err != nil {
			return nil, err
		}
	}
	return s.Source.List(ctx, namespace, options)
}

// Locate finds nothing, since no stamp is trusted here.
func (*standaloneSource) Locate(_ context.Context, id string) (string, error) {
	return "", protocol.NotFound(v1.ResourceLocations, id)
}

func (s *standaloneSource) Status(ctx context.Context) (*v1.RollstampStatus, error) {
	status, err := s.Source.Status(ctx)
	health := s.loop.Health()
	status.Kinds, status.Presets = s.judged.Kinds.Describe(), s.judged.Presets
	status.Recorder.LagSeconds, status.Recorder.ReadError = int64(health.Lag/time.Second), health.ReadError
	return status, err
}

func (*standaloneSource) notInstalled(context.Context) bool { return false }

func (s *standaloneSource) whyBehind(r *v1.RecorderStatus, moment time.Time) error {
	if s.clusterSource.whyBehind(r, moment) == nil {
		return nil
	} else if r.ReadError != "" {
		return apierrors.NewServiceUnavailable("Rollstamp " + r.ReadError)
	}
	return apierrors.NewServiceUnavailable("a watch is broken")
}

func (s *standaloneSource) explain(ctx context.Context, err error, namespace string) error {
	var read *live.Error
	switch isRead := errors.As(err, &read); {
	case apierrors.IsUnauthorized(err):
		return s.clusterSource.explain(ctx, err, namespace)
	case protocol.Transient(err):
		return fmt.Errorf("no answer from the cluster at %s (%w); check the network, --kubeconfig and --context", s, protocol.Cause(err))
	case isRead && apierrors.IsForbidden(err):
		return fmt.Errorf("you have no permission to %s %s in namespace %q, which a verdict with no server needs; ask for the view role there, or for get, list and watch on them",
			read.Verb, read.Resource, namespace)
	case isRead && apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster at %s does not serve %s; check --context and --kinds", s, read.Resource)
	}
	return fmt.Errorf("the cluster refused the question: %w", err)
}
