// Package backend answers questions from the store. It runs in the recorder,
// and trusts its callers, the webhook replicas, to have checked who is asking.
package backend

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/store"
)

const (
	syncTimeout = 10 * time.Second
	// admissionGrace is how long an ID may be on its way from the webhook to the cluster's storage.
	admissionGrace = 8 * time.Second
	// commitGrace covers the usual time from the reply to a write until its record is stored. A client that asks at once then needs one request.
	commitGrace = 100 * time.Millisecond
)

// Recorder tells how current the store is.
type Recorder interface {
	Answers() bool
	Sync(ctx context.Context, namespace string, w v1.WorkloadReference) error
	SyncAll(ctx context.Context) error
	// SyncEarly is Sync for a recorder that is still catching up, and reports whether it has worked.
	SyncEarly(ctx context.Context, namespace string, w v1.WorkloadReference) bool
}

type service struct {
	store    *store.History
	recorder Recorder
	status   func() *v1.RecorderStatus
}

// Offline answers from a copy of a history, which has no cluster to catch up with.
func Offline(history *store.History) protocol.Source {
	return service{store: history, status: func() *v1.RecorderStatus { return &v1.RecorderStatus{CaughtUp: true} }}
}

func (s service) Status(context.Context) (*v1.RollstampStatus, error) {
	status := s.status()
	gaps, errGaps := s.store.Gaps()
	before, err := s.store.PrunedBefore()
	if status.Gaps = gaps; !before.IsZero() {
		status.PrunedBefore = &metav1.Time{Time: before}
	}
	return &v1.RollstampStatus{Recorder: status}, cmp.Or(errGaps, err)
}

func (s service) Get(ctx context.Context, namespace, id string) (*v1.RolloutRecord, error) {
	record, err := s.awaitRecord(ctx, id, min(remainingGrace(id), commitGrace))
	if errors.Is(err, store.ErrNotFound) || (err == nil && record.Namespace != namespace) {
		return nil, protocol.NotFound(v1.ResourceRecords, id)
	}
	return record, err
}

func (s service) Locate(ctx context.Context, id string) (string, error) {
	record, err := s.awaitRecord(ctx, id, remainingGrace(id))
	if errors.Is(err, store.ErrNotFound) {
		// An ID does not name its workload, so the write may be pending in the watch of any kind.
		if err := s.sync(ctx, func(ctx context.Context) error { return s.recorder.SyncAll(ctx) }); err != nil {
			return "", err
		}
		record, err = s.store.Get(id)
	}
	if errors.Is(err, store.ErrNotFound) {
		return "", protocol.NotFound(v1.ResourceLocations, id)
	} else if err != nil {
		return "", err
	}
	return record.Namespace, nil
}

// awaitRecord reads a record, and waits for up to timeout if the store does not have it yet.
func (s service) awaitRecord(ctx context.Context, id string, timeout time.Duration) (*v1.RolloutRecord, error) {
	for expired := time.After(timeout); ; {
		changed := s.store.Changed()
		record, err := s.store.Get(id)
		if !errors.Is(err, store.ErrNotFound) {
			return record, err
		}
		select {
		case <-changed:
		case <-expired:
			return nil, err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// remainingGrace returns how much longer to wait for a freshly admitted ID, whose write may not have been committed yet.
func remainingGrace(id string) time.Duration {
	_, admitted, err := stamp.ParseID(id)
	if age := time.Since(admitted); err == nil && age.Abs() < admissionGrace {
		return admissionGrace - max(age, 0)
	}
	return 0
}

func (s service) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	filter, err := parseFilter(namespace, options)
	if err != nil {
		return nil, err
	}
	if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact {
		return nil, apierrors.NewResourceExpired("records can only be listed as they are now")
	}
	if w, awaits := awaited(filter, options); awaits && namespace != "" {
		if err := s.sync(ctx, func(ctx context.Context) error { return s.recorder.Sync(ctx, namespace, w) }); err != nil {
			return nil, err
		}
	}
	list, err := s.store.List(filter, int(min(options.Limit, store.MaxPage)), options.Continue)
	if errors.Is(err, store.ErrBadToken) {
		return nil, apierrors.NewBadRequest(err.Error())
	}
	return list, err
}

// sync waits for the recorder, if there is one.
func (s service) sync(ctx context.Context, wait func(context.Context) error) error {
	if s.recorder == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	err := wait(ctx)
	if err == nil {
		return nil
	}
	if cause := s.status().WriteError; cause != "" {
		return protocol.StoppedRecording(cause)
	}
	return apierrors.NewServiceUnavailable("the recorder is behind the cluster: " + err.Error())
}

// awaited returns the workload that a list has to sync with first, if any. That lets a caller read their own writes.
func awaited(filter store.Filter, options metav1.ListOptions) (w v1.WorkloadReference, awaits bool) {
	w.Kind, _ = filter.Exactly(v1.FieldWorkloadKind)
	w.Group, _ = filter.Exactly(v1.FieldWorkloadGroup)
	w.Name, _ = filter.Exactly(v1.FieldWorkloadName)
	return w, !options.Watch && options.ResourceVersion == "" && options.Continue == "" && workload.ValidName(w.Name) && w.Kind != ""
}

func (s service) Journal(_ context.Context, namespace, name, subresource string) (*v1.RolloutJournal, error) {
	page, err := s.store.Journal(store.Page{Namespace: namespace, Name: name, Subresource: subresource})
	switch {
	case errors.Is(err, store.ErrNoJournal):
		return nil, protocol.NotFound(protocol.JournalResource(namespace), name)
	case errors.Is(err, store.ErrBadToken):
		return nil, apierrors.NewBadRequest(fmt.Sprintf("no page is named %q; begin with %q", name, v1.FirstPage))
	}
	return page, err
}
