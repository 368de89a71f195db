package recorder

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// The Lease only picks who should record. The database's term keeps two leaders from writing, so these timeouts can be short.
const (
	leaseDuration = 6 * time.Second
	renewDeadline = 5 * time.Second
	leaseRetry    = 500 * time.Millisecond
)

// election runs leader election on a Lease. Each candidate's identity is its address.
type election struct {
	// lock is copied for each use, since it remembers what it has read.
	lock resourcelock.LeaseLock
	// follow is called with the address of each new leader, or with "" if there is none or it is this process.
	follow func(address string)
}

// serveOnce waits for the Lease, and gives it up only once lead has returned.
func (e election) serveOnce(ctx context.Context, lead func(context.Context) error) error {
	campaign, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	won, ended := make(chan context.Context, 1), make(chan struct{})
	var elector *leaderelection.LeaderElector
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: new(e.lock), LeaseDuration: leaseDuration, RenewDeadline: renewDeadline, RetryPeriod: leaseRetry,
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(held context.Context) { won <- held },
			OnStoppedLeading: func() { close(ended) },
			// These callbacks can run out of order, so ask the elector for the current leader.
			OnNewLeader: func(string) {
				if holder := elector.GetLeader(); holder != e.lock.Identity() {
					e.follow(holder)
				} else {
					e.follow("")
				}
			},
		},
	})
	if err != nil {
		return err
	}
	go elector.Run(campaign)
	select {
	case held := <-won:
		leading, cancel := context.WithCancel(held)
		defer cancel()
		defer context.AfterFunc(ctx, cancel)()
		err = lead(leading)
	case <-ctx.Done():
	}
	resign()
	<-ended
	// client-go's ReleaseOnCancel relies on the last holder that it saw, which is stale in a process that was frozen.
	e.hand(context.WithoutCancel(ctx), e.lock.Identity(), "")
	return err
}

// hand changes the Lease's holder to to, provided that from still holds it. An empty to releases the Lease.
func (e election) hand(ctx context.Context, from, to string) {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline)
	defer cancel()
	record, _, err := e.lock.Get(ctx)
	if err == nil && record.HolderIdentity == from {
		record.HolderIdentity, record.RenewTime = to, metav1.Now()
		err = e.lock.Update(ctx, *record)
	}
	if err != nil {
		klog.InfoS("Cannot hand the Lease on", "cause", err)
	}
}
