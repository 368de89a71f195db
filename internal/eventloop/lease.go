package eventloop

import (
	"cmp"
	"context"
	"strconv"
	"sync"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/store"
)

// A history cannot tell by itself that it was restored from an older copy.
// So the recorder also keeps the history's head in a Lease, outside the volume. This Lease is not used as a lock.
const (
	annotationPosition = "rollstamp.dev/position"
	annotationIssued   = "rollstamp.dev/issued"
	// The Lease is written at most once per leaseInterval, and at least once per idleLeaseInterval.
	leaseInterval, idleLeaseInterval = time.Second, 30 * time.Second
)

// leaseState is what the Lease says.
type leaseState struct {
	store.Head
	// watched is when the recorder last knew itself to be current.
	watched time.Time
	// issued is the latest time in any recorded ID, in Unix seconds. After a clock jump it can be in the future.
	issued int64
}

type leaseWriter struct {
	sync.Mutex
	written leaseState
}

// readLease returns the Lease's state, or nil if there is no Lease. It retries until the context ends.
func (r *Recorder) readLease(ctx context.Context) *leaseState {
	for ctx.Err() == nil {
		limited, cancel := context.WithTimeout(ctx, liveReadTimeout)
		m, err := getLeaseState(limited, r.typed, r.lease)
		if cancel(); err == nil {
			r.issued.Store(ptr.Deref(m, leaseState{}).issued)
			return m
		}
		r.log.Error(err, "Cannot read the Lease; trying again")
		r.retryLater(ctx)
	}
	return nil
}

func getLeaseState(ctx context.Context, client *typed.Client, name types.NamespacedName) (*leaseState, error) {
	lease, err := client.Leases(name.Namespace).Get(ctx, name.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m := &leaseState{watched: ptr.Deref(lease.Spec.RenewTime, metav1.MicroTime{}).Time}
	m.Epoch = ptr.Deref(lease.Spec.HolderIdentity, "")
	m.Position, _ = strconv.ParseUint(lease.Annotations[annotationPosition], 10, 64) // without a position, only the epoch is compared
	m.issued, _ = strconv.ParseInt(lease.Annotations[annotationIssued], 10, 64)
	return m, nil
}

// reachedBy reports whether head belongs to the history that the Lease describes, and not to an older copy of it.
func (m *leaseState) reachedBy(head store.Head) bool {
	return m != nil && m.Epoch == head.Epoch && m.Position <= head.Position
}

func (r *Recorder) writeLease(ctx context.Context, m leaseState) error {
	ctx, cancel := context.WithTimeout(ctx, liveReadTimeout)
	defer cancel()
	return r.typed.Leases(r.lease.Namespace).Apply(ctx, r.lease.Name, &coordinationv1.Lease{
		TypeMeta: metav1.TypeMeta{APIVersion: coordinationv1.SchemeGroupVersion.String(), Kind: "Lease"},
		ObjectMeta: metav1.ObjectMeta{
			Name: r.lease.Name, Namespace: r.lease.Namespace, Labels: map[string]string{"app.kubernetes.io/managed-by": "rollstamp"},
			Annotations: map[string]string{annotationPosition: strconv.FormatUint(m.Position, 10), annotationIssued: strconv.FormatInt(m.issued, 10)},
		},
		Spec: coordinationv1.LeaseSpec{HolderIdentity: &m.Epoch, RenewTime: &metav1.MicroTime{Time: m.watched}},
	}, metav1.ApplyOptions{FieldManager: "rollstamp", Force: true})
}

// renewLease writes the history's head to the Lease, if the head has changed or idleLeaseInterval has passed.
func (r *Recorder) renewLease(ctx context.Context) error {
	r.leaseWriter.Lock()
	defer r.leaseWriter.Unlock()
	head, err := r.journal.store.Head()
	next, written := leaseState{Head: head, watched: r.healthState.lastSteady(), issued: r.issued.Load()}, r.leaseWriter.written
	if err == nil && head.Epoch == written.Epoch && !written.reachedBy(head) {
		return nil // the database was restored to an earlier state, so keep the Lease as evidence
	}
	if err == nil && (head != written.Head || next.watched.Sub(written.watched).Abs() >= idleLeaseInterval) {
		if err = r.writeLease(ctx, next); err == nil {
			r.leaseWriter.written = next
		}
	}
	if err != nil && ctx.Err() == nil {
		r.log.Error(err, "Cannot write the Lease, so an older copy of the history might go unnoticed")
	}
	return err
}

// gaveAnswers reports whether a client may have seen an entry of this run.
func (r *Recorder) gaveAnswers() bool { return r.CaughtUp() || r.judgedEarly.Load() }

// keepLease renews the Lease, but only once the recorder gives answers.
// Until then, the old Lease may be the only sign that history was lost.
func (r *Recorder) keepLease(ctx context.Context) {
	for ticks := time.Tick(leaseInterval); tick(ctx, ticks); {
		if r.gaveAnswers() {
			_ = r.renewLease(ctx) // it has been logged, and the next tick tries again
		}
	}
}

// noteIssued updates issued from the entries' IDs.
// It must run before their commit, so that the Lease never has the new position with an old issued time.
func (r *Recorder) noteIssued(entries []engine.Entry) {
	for _, entry := range entries {
		if _, issued, err := stamp.ParseID(cmp.Or(entry.Event.ID, entry.Record)); err == nil {
			r.issued.Store(max(r.issued.Load(), issued.Unix()+1))
		}
	}
}
