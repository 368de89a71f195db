package recorder

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"
)

// The Lease only picks who should record. The database decides who can, so these may be short.
const (
	leaseDuration = 8 * time.Second
	renewDeadline = 5 * time.Second
	leaseRetry    = 500 * time.Millisecond
)

// election is for a Lease whose holder is named by its address.
type election struct {
	// lock is copied for each use, since it remembers what it has read.
	lock resourcelock.LeaseLock
	// follow is told each other holder, and an empty one when there is no other.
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
			// These calls can overtake each other, so the elector is asked.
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
	// The library's own release goes by who last held the Lease, which a process that was frozen gets wrong.
	e.hand(context.WithoutCancel(ctx), e.lock.Identity(), "")
	return err
}

// hand gives the Lease to another, or to nobody, if it is still with the one from whom it is to be taken.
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
