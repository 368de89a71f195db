package query

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/query/internal/fleet"
)

// storedSource reads a backup or a database directly, so it cannot ask the recorder to catch up.
type storedSource struct {
	protocol.Source
	name string
}

func (s storedSource) String() string                              { return s.name }
func (storedSource) hasOutages() bool                              { return false }
func (storedSource) awaitStatus(context.Context, time.Time)        {}
func (storedSource) whyBehind(*v1.RecorderStatus, time.Time) error { return nil }
func (storedSource) notInstalled(context.Context) bool             { return false }

func (s storedSource) kubeconfig() (*rest.Config, error) {
	return nil, fmt.Errorf("%s has only the history; ask its cluster", s)
}

func (s storedSource) requireGeneration(t Target, recorded, asked int64) error {
	if asked > recorded {
		return fmt.Errorf("%s has %s only up to generation %d, and this is generation %d; ask its cluster", s, t, recorded, asked)
	}
	return nil
}

type fileSource struct{ storedSource }

func (fileSource) changes() bool                          { return false }
func (fileSource) clusters() []string                     { return nil }
func (fileSource) requireCurrent(*v1.RolloutRecord) error { return nil }
func (fileSource) requireOneCluster(Target) error         { return nil }

func (f fileSource) explain(_ context.Context, err error, _ string) error {
	return files.CannotRead(f.name, err)
}

func (f fileSource) errNoID(id string) error {
	return fmt.Errorf("%s has no rollout %s; check the ID, and that the backup is from after it", f, id)
}

type databaseSource struct {
	storedSource
	fleet *fleet.Fleet
}

func (databaseSource) changes() bool                                        { return true }
func (d databaseSource) clusters() []string                                 { return d.fleet.Names() }
func (d databaseSource) requireOneCluster(t Target) error                   { return d.fleet.RequireOne(t.String()) }
func (databaseSource) explain(_ context.Context, err error, _ string) error { return err }

func (d databaseSource) requireCurrent(r *v1.RolloutRecord) error {
	return d.fleet.RequireCurrent(r.Spec.Cluster)
}

func (d databaseSource) errNoID(id string) error {
	return fmt.Errorf("%s has no rollout %s in %s; check the ID", d, id, strings.Join(d.clusters(), ", "))
}
