package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"syscall"
	"time"

	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/store"
)

const clusterName = "chaos"

var databaseFaults = []fault{
	{"leader stopped in good order", recorder, func(_ context.Context, r *round, _ *rand.Rand) error {
		return cmp.Or(r.leader.Stop(), r.leader.Start())
	}},
	{"leader killed for longer than its Lease", recorder, func(ctx context.Context, r *round, _ *rand.Rand) error {
		return whileDown(func() error { return sleep(ctx, 2*deadline) }, r.leader.Process)
	}},
	{"leader frozen for longer than its Lease", recorder, func(ctx context.Context, r *round, _ *rand.Rand) error {
		return errors.Join(r.leader.Signal(syscall.SIGSTOP), sleep(ctx, 2*deadline), r.leader.Signal(syscall.SIGCONT))
	}},
	{"database crashed", database, func(ctx context.Context, r *round, dice *rand.Rand) error {
		r.database.Crash()
		return cmp.Or(sleep(ctx, between(dice, 0, 2*deadline)), r.database.Resume(ctx))
	}},
	{"database connections dropped", database, func(ctx context.Context, r *round, dice *rand.Rand) error {
		for range 5 {
			r.databaseLink.Drop()
			if err := sleep(ctx, between(dice, 0, time.Second)); err != nil {
				return err
			}
		}
		return nil
	}},
	{"replies to commits lost", database, func(ctx context.Context, r *round, _ *rand.Rand) error {
		r.databaseLink.RepliesToLose.Store(3)
		return until(ctx, "three commits", func() (bool, error) { return r.databaseLink.RepliesToLose.Load() <= 0, nil })
	}},
	{"notices lost", database, func(ctx context.Context, r *round, _ *rand.Rand) error {
		r.databaseLink.Deaf.Store(true)
		defer r.databaseLink.Deaf.Store(false)
		return sleep(ctx, deadline)
	}},
	{"schema dropped", history, func(ctx context.Context, r *round, _ *rand.Rand) error {
		return whileDown(func() error {
			return r.database.Exec(ctx, fmt.Sprintf("DROP SCHEMA rollstamp_%[1]s CASCADE; CREATE SCHEMA rollstamp_%[1]s AUTHORIZATION %[1]s", clusterName))
		}, r.recorders()...)
	}},
	{"database set back under the recorders", history, func(ctx context.Context, r *round, _ *rand.Rand) error {
		restore, err := r.database.Snapshot(ctx, clusterName)
		if err != nil {
			return err
		}
		return cmp.Or(r.awaitProgress(ctx), restore())
	}},
}

// startDatabase returns the recorders' connection string.
func (w *world) startDatabase(ctx context.Context) (url string, err error) {
	if w.database, err = pgtest.Start(ctx, "fsync=off"); err != nil {
		return "", err
	}
	if w.databaseLink, err = w.database.NewLink(ctx, "127.0.0.1"); err != nil {
		return "", err
	}
	return w.databaseLink.URL(clusterName), w.database.AddCluster(ctx, clusterName)
}

func (w *world) checkDatabase() error {
	server, err := store.Connect(func() (string, error) { return w.database.URL(pgtest.Auditor), nil })
	if err != nil {
		return err
	}
	defer server.Close()
	history, err := store.ReadPostgres(server, clusterName)
	if err != nil {
		return err
	}
	return history.Check()
}
