package recorder

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/eventloop"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/store"
)

const (
	heartbeatInterval = 5 * time.Second
	// maxAbsence is how long a leader may go without a heartbeat.
	// After that it gets as long again to reconnect, before a standby that can reach the database preempts it.
	maxAbsence = 2 * heartbeatInterval
)

// database is a history in PostgreSQL.
type database struct {
	*store.Database
	history     *store.Postgres
	runner      *runner
	election    election
	clusterUID  string
	migrateFrom string
	diskBytes   atomic.Int64
}

func (o Options) openDatabase(ctx context.Context, d *runner) (*database, error) {
	host, port, err := net.SplitHostPort(o.Listen)
	if host = cmp.Or(o.Postgres.Advertise, host); err != nil || host == "" {
		return nil, errors.New("with PostgreSQL, --advertise has to give this recorder's IP address, and --listen its port")
	}
	client, err := kubernetes.NewForConfig(d.config.Cluster)
	if err != nil {
		return nil, err
	}
	cluster, err := typed.New(d.config.Cluster)
	if err != nil {
		return nil, err
	}
	db := &database{runner: d, migrateFrom: o.Postgres.MigrateFrom, election: election{
		follow: func(address string) { d.leader.Store(&address) },
		lock: resourcelock.LeaseLock{
			LeaseMeta: metav1.ObjectMeta{Namespace: o.Namespace, Name: o.Name + "-leader"}, Labels: map[string]string{"app.kubernetes.io/managed-by": "rollstamp"},
			Client: client.CoordinationV1(), LockConfig: resourcelock.ResourceLockConfig{Identity: net.JoinHostPort(host, port)},
		},
	}}
	if db.Database, err = store.Connect(func() (string, error) {
		text, err := os.ReadFile(o.Postgres.URLFile)
		return string(text), err
	}); err != nil {
		return nil, err
	}
	err = server.Await(ctx, "the cluster's UID", func(ctx context.Context) error {
		system, err := client.CoreV1().Namespaces().Get(ctx, metav1.NamespaceSystem, metav1.GetOptions{})
		if err == nil {
			db.clusterUID = string(system.UID)
		}
		return err
	})
	if err := cmp.Or(err, db.await(ctx, func(ctx context.Context) (err error) {
		if db.history, err = store.OpenPostgres(ctx, db.Database, o.Postgres.Cluster); err != nil {
			return err
		}
		return db.history.Admits(db.clusterUID)
	})); err != nil {
		return nil, errors.Join(err, db.Close())
	}
	db.history.SignWith(d.signingKey)
	d.config.Store, d.standby = &db.history.History, &eventloop.Standby{Cluster: cluster, Store: &db.history.History, Lease: d.config.Lease}
	return db, nil
}

// await retries try until it succeeds, or fails with an error that retrying cannot fix.
func (db *database) await(ctx context.Context, try func(context.Context) error) (refusal error) {
	err := server.Await(ctx, "the database", func(ctx context.Context) error {
		err := try(ctx)
		if db.runner.cannotLead.Store(&err); isFinal(err) {
			refusal, err = err, nil
		}
		return err
	})
	return cmp.Or(refusal, err)
}

func isFinal(err error) bool {
	return errors.As(err, new(store.Refusal)) || errors.As(err, new(store.Fault)) || errors.Is(err, store.ErrDamaged) || errors.Is(err, os.ErrNotExist)
}

func (db *database) run(ctx context.Context) error {
	go db.history.Tail(ctx)
	go db.runner.standby.Run(ctx)
	go db.preempt(ctx)
	go wait.UntilWithContext(ctx, db.measure, time.Minute)
	for ctx.Err() == nil {
		// Only a recorder that can reach the database stands for election.
		err := db.await(ctx, func(context.Context) error { return db.history.Admits(db.clusterUID) })
		if err == nil {
			err = db.standBy(ctx)
		}
		if isFinal(err) {
			return err
		} else if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Stepped down")
			db.runner.cannotLead.Store(&err)
			time.Sleep(2 * leaseRetry) // let another recorder take the Lease
		}
	}
	return nil
}

// standBy waits to be elected, and then leads for one term.
func (db *database) standBy(ctx context.Context) error {
	watching, stop := context.WithCancel(ctx)
	defer stop()
	next, err := db.runner.prepare(watching)
	if err != nil {
		return err
	}
	return db.election.serveOnce(ctx, func(held context.Context) error { return db.lead(held, next) })
}

// lead records for as long as this process holds both the Lease and the database's current term.
func (db *database) lead(ctx context.Context, next *leaderTerm) error {
	if !db.runner.rotateKeys(ctx) {
		return nil
	}
	if err := db.migrate(ctx); err != nil {
		return err
	}
	// The database's term must outlast the leader term, whose last writes come after its context has ended.
	granted, resign := context.WithCancel(context.WithoutCancel(ctx))
	defer resign()
	term, err := db.history.Lead(granted, db.clusterUID)
	if err != nil {
		return err
	}
	klog.InfoS("Leading", "history", db.history.String())
	recording, end := context.WithCancelCause(term)
	defer end(nil)
	defer context.AfterFunc(ctx, func() { end(errors.New("the Lease was lost")) })()
	go db.heartbeat(recording)
	return cmp.Or(db.runner.record(recording, next), context.Cause(recording))
}

// heartbeat writes the leader's heartbeat to the database. It writes often until the leader has caught up, so
// that others learn of that quickly, and every heartbeatInterval from then on.
func (db *database) heartbeat(ctx context.Context) {
	for pause := leaseRetry; ctx.Err() == nil; time.Sleep(pause) {
		s := db.runner.leaderTerm.Load()
		current := s != nil && s.CaughtUp() && s.Health().Lag < heartbeatInterval
		// The error is not logged, since every other write reports the same failure.
		if db.history.Heartbeat(ctx, current) == nil && current {
			pause = heartbeatInterval
		}
	}
}

// preempt takes the Lease from a leader that cannot reach the database while this process can.
// If no recorder can reach it, the leader keeps the Lease, and so keeps the entries that it has yet to write.
func (db *database) preempt(ctx context.Context) {
	watched, since := "", time.Now()
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		leader := db.runner.otherLeader()
		if silence, _, err := db.history.SinceHeartbeat(); err != nil || leader == "" || leader != watched || silence < maxAbsence {
			watched, since = leader, time.Now()
		} else if time.Since(since) > maxAbsence {
			klog.InfoS("Taking the Lease from a leader that does not reach the database", "leader", leader)
			db.election.hand(ctx, leader, db.election.lock.Identity())
			since = time.Now()
		}
	}, time.Second)
}

// migrate copies the history file into the database.
// It waits for the file's lock, so that the former recorder has finished writing.
func (db *database) migrate(ctx context.Context) error {
	if db.migrateFrom == "" {
		return nil
	}
	return db.await(ctx, func(ctx context.Context) error {
		file, err := store.OpenReadOnly(db.migrateFrom)
		if err != nil {
			return err
		}
		defer file.Close()
		v := store.NewVerifier(nil, nil)
		logged := time.Now()
		changed, err := db.history.Migrate(ctx, file, v, func(doing string, percent int32) {
			if time.Since(logged) > 10*time.Second {
				logged = time.Now()
				klog.InfoS(doing+" the history", "percent", percent)
			}
		})
		if err == nil && changed {
			klog.InfoS("Migrated and verified the history", "entries", v.Report().Entries)
		}
		return err
	})
}

func (db *database) measure(ctx context.Context) {
	if size, err := db.history.DiskBytes(ctx); err == nil {
		db.diskBytes.Store(size)
	}
}

func (db *database) storage() v1.StorageStatus {
	return v1.StorageStatus{Database: "PostgreSQL", HistoryBytes: db.diskBytes.Load()}
}
