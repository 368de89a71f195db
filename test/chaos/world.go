package main

import (
	"context"
	"errors"
	"path/filepath"

	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/testhelpers/pgtest"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/programs"
)

// world is a control plane with two webhook replicas and its recorders, and all that is known of it.
type world struct {
	cluster *controlplane.Cluster
	*controlplane.Installation
	webhookLink, recorderLink *link
	// These two are nil with a file.
	database     *pgtest.Server
	databaseLink *pgtest.Link
	cli          string
	records      *protocol.Client

	account *account
	told    *told
	report  *report
	// struck is every fault so far.
	struck strikes
}

func newWorld(ctx context.Context, set programs.Set, bin, dir string, withPostgres bool) (w *world, err error) {
	w = &world{cli: filepath.Join(bin, "rollstamp"), report: &report{counts: map[string]int{}}}
	w.told = &told{world: w, verdicts: map[string]telling{}}
	if w.cluster, err = controlplane.Start(ctx, set, dir); err != nil {
		return nil, err
	}
	var errs [5]error
	wiring := controlplane.Wiring{Replicas: 2, Cluster: clusterName}
	if withPostgres {
		wiring.Postgres, errs[4] = w.startDatabase(ctx)
	}
	w.webhookLink, errs[0] = newLink(w.cluster)
	w.recorderLink, errs[1] = newLink(w.cluster)
	w.records, errs[2] = protocol.NewClient(w.cluster.Config)
	w.account, errs[3] = follow(ctx, w.cluster.Etcd)
	if err = errors.Join(errs[:]...); err == nil {
		wiring.ForWebhook, wiring.ForRecorder = w.webhookLink.URL, w.recorderLink.URL
		w.Installation, err = w.cluster.Install(ctx, filepath.Join(bin, "rollstamp-server"), wiring)
	}
	if err != nil {
		w.stop()
		return nil, err
	}
	return w, nil
}

func (w *world) stop() {
	if w.cluster.Stop(); w.database != nil {
		w.database.Stop()
	}
}

// checkRemains reads what the stopped servers left behind.
func (w *world) checkRemains() {
	check := w.checkFile
	if w.database != nil {
		check = w.checkDatabase
	}
	if err := errors.Join(w.CheckLogs(), check()); err != nil {
		w.report.violate(soundServers, "%v", err)
	}
}
