// Package fleet reads the histories of several clusters as one, and sets the cluster's name on each record.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/utils/lru"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/store"
)

var errReadOnly = errors.New("a database is only read; ask a cluster for that")

// Fleet is a [protocol.Source] that does not write.
type Fleet struct {
	members []member
	// lists holds the unfinished paginated lists, by continue token.
	lists *lru.Cache
}

type member struct {
	protocol.Source
	name    string
	history *store.Postgres
	// follow starts polling the history for changes, which watches need. Only the first call has an effect.
	follow func()
}

// Open opens the named clusters, or all if none is named. Watches work until the context ends.
// It fails if any cluster cannot be read, since leaving one out would give a wrong answer.
func Open(ctx context.Context, server *store.Database, names []string) (*Fleet, error) {
	all, err := server.Clusters(ctx)
	if err != nil {
		return nil, err
	} else if len(all) == 0 {
		return nil, fmt.Errorf("%s has no history of Rollstamp's; check the name of the database", server)
	}
	for _, name := range names {
		if !slices.Contains(all, name) {
			return nil, fmt.Errorf("%s has no cluster %q; it has %s", server, name, strings.Join(all, ", "))
		}
	}
	var members []member
	for _, name := range all {
		if len(names) > 0 && !slices.Contains(names, name) {
			continue
		}
		history, err := store.ReadPostgres(server, name)
		if err != nil {
			return nil, err
		}
		members = append(members, member{Source: backend.Offline(&history.History), name: name, history: history, follow: sync.OnceFunc(func() { go history.Poll(ctx) })})
	}
	return of(members), nil
}

func of(members []member) *Fleet { return &Fleet{members: members, lists: lru.New(maxLists)} }

// Names returns the names of the clusters, sorted.
func (f *Fleet) Names() (names []string) {
	for _, m := range f.members {
		names = append(names, m.name)
	}
	return names
}

// RequireOne fails if the fleet has several clusters. The error says that each has its own what, such as "journal".
func (f *Fleet) RequireOne(what string) error {
	if len(f.members) > 1 {
		return fmt.Errorf("each cluster has its own %s; pick one with --cluster: %s", what, strings.Join(f.Names(), ", "))
	}
	return nil
}

// find returns nil if no cluster has that ID.
func (f *Fleet) find(id string) (found *v1.RolloutRecord, err error) {
	for _, m := range f.members {
		switch record, err := m.history.Get(id); {
		case errors.Is(err, store.ErrNotFound):
		case err != nil:
			return nil, err
		case found != nil:
			// A clone of a cluster has its workloads, with their stamps.
			return nil, fmt.Errorf("both %s and %s have a rollout %s; pick one with --cluster", found.Spec.Cluster, m.name, id)
		default:
			found, record.Spec.Cluster = record, m.name
		}
	}
	return found, nil
}

// Get implements [protocol.Source].
func (f *Fleet) Get(_ context.Context, namespace, id string) (*v1.RolloutRecord, error) {
	record, err := f.find(id)
	if err == nil && (record == nil || record.Namespace != namespace) {
		return nil, protocol.NotFound(v1.ResourceRecords, id)
	}
	return record, err
}

// Locate implements [protocol.Source].
func (f *Fleet) Locate(_ context.Context, id string) (string, error) {
	record, err := f.find(id)
	if record == nil {
		return "", cmp.Or(err, protocol.NotFound(v1.ResourceLocations, id))
	}
	return record.Namespace, nil
}

// Journal implements [protocol.Source].
func (f *Fleet) Journal(ctx context.Context, namespace, page, subresource string) (*v1.RolloutJournal, error) {
	if err := f.RequireOne("journal"); err != nil {
		return nil, err
	}
	return f.members[0].Journal(ctx, namespace, page, subresource)
}

// Status implements [protocol.Source].
func (f *Fleet) Status(ctx context.Context) (*v1.RollstampStatus, error) {
	all := &v1.RollstampStatus{Recorder: &v1.RecorderStatus{CaughtUp: true}}
	var silent []string
	for _, m := range f.members {
		status, errStatus := m.Status(ctx)
		isSilent, err := m.silent()
		if err := cmp.Or(errStatus, err); err != nil {
			return all, err
		} else if isSilent {
			silent = append(silent, m.name)
			all.Recorder.WriteError = "none has been heard of lately in " + strings.Join(silent, ", ")
		}
		all.Recorder.Gaps = m.addGaps(all.Recorder.Gaps, status.Recorder.Gaps)
		all.Recorder.PrunedBefore = later(all.Recorder.PrunedBefore, status.Recorder.PrunedBefore)
	}
	return all, nil
}

// Claim implements [protocol.Source].
func (*Fleet) Claim(context.Context, string, string, string, v1.Claims) error { return errReadOnly }
