package apiserver

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

const statusTimeout = 3 * time.Second

// statuses serves the installation's status. It answers even while the recorder is down, since that is when it is needed.
type statuses struct {
	source  protocol.Source
	replica func() v1.RollstampStatus
}

func (statuses) New() runtime.Object     { return &v1.RollstampStatus{} }
func (statuses) NamespaceScoped() bool   { return false }
func (statuses) GetSingularName() string { return "rollstampstatus" }
func (statuses) Destroy()                {}

func (s statuses) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	if name != v1.StatusName {
		return nil, protocol.NotFound(v1.ResourceStatuses, name)
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	status := s.replica()
	status.Name = name
	switch relayed, err := s.source.Status(ctx); {
	case apierrors.IsTooManyRequests(err):
		return nil, err
	case err != nil:
		status.RecorderError = protocol.Cause(err).Error()
	default:
		status.Recorder = relayed.Recorder
	}
	return &status, nil
}
