package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
)

const (
	writers, workloadsOfEachKind = 5, 8
	// deadline is that of every rollout.
	deadline           = 6 * time.Second
	annotationDeadline = "rollstamp.dev/progress-deadline"
)

// round is one namespace, which is written to under faults, left to settle, and checked.
type round struct {
	*world
	namespace string
	seed      uint64
	// jobSlots are the Jobs and CronJobs, which have writers of their own.
	slots, jobSlots []*slot
	// listed is when the records that are checked were read.
	listed time.Time
	// leader is the recorder that led when the present faults began.
	leader controlplane.Server
	pushed atomic.Int64
	// numbers makes images, lives and writes unique.
	numbers atomic.Int64
	// waiting are the runs of the CLI, and following the writes that wait for a Job to end.
	waiting, following sync.WaitGroup

	mu       sync.Mutex
	answers  []answer
	attempts []attempt
}

func newRound(w *world, seed uint64, number int) *round {
	r := &round{world: w, namespace: fmt.Sprint("chaos-", number), seed: seed<<16 + uint64(number)}
	for _, kind := range []string{"Deployment", "StatefulSet", "DaemonSet"} {
		for n := range workloadsOfEachKind {
			r.slots = append(r.slots, &slot{kind: kind, name: fmt.Sprint("app-", len(r.slots)), variant: n%2 == 1})
		}
	}
	for n := range jobNames {
		r.jobSlots = append(r.jobSlots, &slot{kind: "Job", name: fmt.Sprint("job-", n)})
	}
	for n := range cronJobNames {
		r.jobSlots = append(r.jobSlots, &slot{kind: "CronJob", name: fmt.Sprint("cron-", n), variant: n%2 == 1})
	}
	return r
}

func (r *round) play(ctx context.Context, faults []fault, pushes int) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	namespaces := r.cluster.Client.CoreV1().Namespaces()
	if _, err := namespaces.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace}}, metav1.CreateOptions{}); err != nil {
		return err
	}

	go r.restartStalledControllers(ctx)
	writing, stopWriting := context.WithCancel(ctx)
	var working sync.WaitGroup
	for n := range writers {
		w := r.newWriter(fmt.Sprint("writer-", n), rand.New(rand.NewPCG(r.seed, uint64(1+n))))
		working.Go(func() { w.work(ctx, writing, r.slots, rests) })
	}
	for n := range jobWriters {
		w := r.newWriter(fmt.Sprint("job-writer-", n), rand.New(rand.NewPCG(r.seed, uint64(1+writers+n))))
		working.Go(func() { w.work(ctx, writing, r.jobSlots, jobRests) })
	}
	working.Go(func() { r.told.keepAsking(writing, r.namespace) })
	tenants := &tenants{round: r, name: r.namespace + "-reused"}
	working.Go(func() { tenants.comeAndGo(writing) })
	err := cmp.Or(r.strikeAll(ctx, faults), until(ctx, "the pushes", func() (bool, error) { return r.pushed.Load() >= int64(pushes), nil }))
	stopWriting()
	working.Wait()
	r.following.Wait()
	operator := r.newWriter("operator", nil)
	err = cmp.Or(err, until(ctx, "the Jobs to be suspended", func() (bool, error) { return operator.suspendJobs(ctx) }))
	r.waiting.Wait()

	if err != nil {
		return err
	}
	var records []v1.RolloutRecord
	if err := until(ctx, "every rollout to end or be held", func() (done bool, err error) {
		// A CronJob's controller may have made one more Job.
		if done, err = operator.suspendJobs(ctx); !done {
			return false, err
		}
		r.listed = time.Now()
		records, err = r.list(ctx, r.namespace)
		return !slices.ContainsFunc(records, func(r v1.RolloutRecord) bool { return r.Status.State == v1.StateProgressing }), err
	}); err != nil {
		return err
	}
	if err := cmp.Or(r.account.catchUp(ctx), r.check(ctx, records), tenants.check(ctx), r.told.askAgain(ctx)); err != nil {
		return err
	}
	return namespaces.Delete(ctx, r.namespace, metav1.DeleteOptions{})
}

// restartStalledControllers does what an operator would. A controller that missed a pod's
// event while the API server was down waits 5 minutes for it, and so rightly do its rollouts.
func (r *round) restartStalledControllers(ctx context.Context) {
	const patience = 15 * time.Second
	for since := time.Now(); sleep(ctx, time.Second) == nil; {
		if status, err := r.records.Status(ctx); err != nil || status.Recorder == nil || status.Recorder.AwaitingController == 0 {
			since = time.Now()
		} else if time.Since(since) > patience {
			r.report.count("restarts of a stalled controller manager")
			r.cluster.ControllerManager.Kill()
			if err := r.cluster.ControllerManager.Start(); err != nil {
				r.report.violate(soundServers, "the controller manager does not start: %v", err)
			}
			since = time.Now().Add(patience)
		}
	}
}

// strikeAll injects the faults in order. Half of the time, one goes together with the next if they can.
func (r *round) strikeAll(ctx context.Context, faults []fault) error {
	dice := rand.New(rand.NewPCG(r.seed, 0))
	// A loss takes the evidence of earlier faults with it, so it comes first, once there is something to lose.
	isLoss := func(f fault) bool { return f.target == history }
	faults = slices.Concat(slices.DeleteFunc(slices.Clone(faults), func(f fault) bool { return !isLoss(f) }), slices.DeleteFunc(faults, isLoss))
	if isLoss(faults[0]) {
		if err := sleep(ctx, 3*time.Second); err != nil {
			return err
		}
	}
	for len(faults) > 0 {
		err := sleep(ctx, between(dice, 0, time.Second))
		if err == nil {
			r.leader, err = r.Leader(ctx)
		}
		if err != nil {
			return err
		}
		n := 1
		for n < min(3, len(faults)) && dice.IntN(2) == 0 && !slices.ContainsFunc(faults[:n], faults[n].excludes) {
			n++
		}
		var striking errgroup.Group
		var ends []func()
		for _, f := range faults[:n] {
			r.report.count("faults")
			r.report.count("faults: %s", f.name)
			if n > 1 {
				r.report.count("faults that struck together with another")
			}
			own := rand.New(rand.NewPCG(dice.Uint64(), 0))
			ends = append(ends, r.struck.begin(f))
			striking.Go(func() error { return f.inject(ctx, r, own) })
		}
		if err := cmp.Or(striking.Wait(), r.Await(ctx), r.awaitCurrent(ctx)); err != nil {
			return err
		}
		for _, end := range ends {
			end()
		}
		faults = faults[n:]
	}
	return nil
}

func (f fault) excludes(other fault) bool {
	return f.target == other.target || f.target == history || other.target == history
}

// awaitCurrent returns once the recorder has all its watches open. A lag of zero can be two seconds old.
func (w *world) awaitCurrent(ctx context.Context) error {
	since := time.Now()
	return until(ctx, "the recorder to be current", func() (bool, error) {
		if status, err := w.records.Status(ctx); err != nil || status.Recorder == nil || status.Recorder.LagSeconds > 0 {
			since = time.Now()
		}
		return time.Since(since) > 2100*time.Millisecond, nil
	})
}

func (w *world) list(ctx context.Context, namespace string) (records []v1.RolloutRecord, err error) {
	for options := (metav1.ListOptions{}); ; {
		page, err := w.records.List(ctx, namespace, options)
		if err != nil {
			return nil, err
		}
		if records, options.Continue = append(records, page.Items...), page.Continue; page.Continue == "" {
			return records, nil
		}
	}
}
