package main

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/rollstamp/rollstamp/store"
)

var fileFaults = []fault{
	{"disk full", recorder, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return errors.Join(r.Recorder.FillDisk(true), sleep(ctx, between(dice, time.Second, 2*deadline)), r.Recorder.FillDisk(false))
	}},
	{"file truncated, and put back", recorder, func(ctx context.Context, r *round, dice *rand.Rand) error {
		return whileDown(func() error {
			whole, err := os.ReadFile(r.DB)
			return cmp.Or(err, os.Truncate(r.DB, dice.Int64N(20<<10)), r.refused(ctx, "left untouched"), os.WriteFile(r.DB, whole, 0o600))
		}, r.Recorder.Process)
	}},
	{"second recorder", recorder, func(ctx context.Context, r *round, _ *rand.Rand) error {
		return r.refused(ctx, "only one recorder can run")
	}},
	{"volume lost", history, func(_ context.Context, r *round, _ *rand.Rand) error {
		return whileDown(func() error { return os.Remove(r.DB) }, r.Recorder.Process)
	}},
	{"older copy restored", history, func(ctx context.Context, r *round, _ *rand.Rand) error { return r.restoreOlderCopy(ctx) }},
}

func (w *world) refused(ctx context.Context, want string) error {
	if said, err := w.Recorder.Refusal(ctx); err != nil || !strings.Contains(said, want) {
		w.report.violate(soundServers, "a recorder did not refuse with %q: %s%v", want, said, err)
	}
	return ctx.Err()
}

func (r *round) restoreOlderCopy(ctx context.Context) error {
	var older []byte
	if err := cmp.Or(whileDown(func() (err error) {
		older, err = os.ReadFile(r.DB)
		return err
	}, r.Recorder.Process), r.Await(ctx), r.awaitProgress(ctx)); err != nil {
		return err
	}
	return whileDown(func() error { return os.WriteFile(r.DB, older, 0o600) }, r.Recorder.Process)
}

func (w *world) checkFile() error {
	history, err := store.Open(w.DB)
	if err != nil {
		return err
	}
	return errors.Join(history.Check(), history.Close())
}
