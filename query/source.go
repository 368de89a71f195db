package query

import (
	"context"
	"fmt"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// source is where a [Client] reads records. Its methods cover every difference between a cluster, a backup and a database.
type source interface {
	protocol.Source
	fmt.Stringer
	clusters() []string
	// kubeconfig says how to reach the workloads themselves.
	kubeconfig() (*rest.Config, error)

	// changes is false for a backup.
	changes() bool
	// hasOutages reports whether a failed request is worth repeating.
	hasOutages() bool
	// awaitStatus waits until the recorder's status can show whether everything up to a moment is recorded. whyBehind returns nil if the status shows that,
	// and otherwise the reason.
	awaitStatus(ctx context.Context, moment time.Time)
	whyBehind(r *v1.RecorderStatus, moment time.Time) error
	// requireCurrent fails if the record's cluster has stopped writing to this source.
	requireCurrent(r *v1.RolloutRecord) error
	// requireOneCluster fails if several clusters answer, since each may have a workload of that name and, if one is a clone, of that UID.
	requireOneCluster(t Target) error
	// requireGeneration fails if a write may be too recent for this source to know it.
	requireGeneration(t Target, recorded, asked int64) error

	notInstalled(ctx context.Context) bool
	// explain rewords the error of a failed request for the user. errNoID returns the error for an ID that has no record.
	explain(ctx context.Context, err error, namespace string) error
	errNoID(id string) error
}
