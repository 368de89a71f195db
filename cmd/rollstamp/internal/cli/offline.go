package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/dburl"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/query/backend"
	"github.com/rollstamp/rollstamp/internal/query/fleet"
	"github.com/rollstamp/rollstamp/store"
)

func (a *app) addDBFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.db, "db", "", "read this backup, or this postgres:// database, instead of a cluster")
	// This stands in for kubectl's flag of the same name, which it still is without --db.
	cmd.Flags().StringVar(a.kube.ClusterName, "cluster", "", "with a database, only these clusters, separated by commas (default: all)")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		switch picks := cmd.Flag("cluster").Changed; {
		case cmd.Flag("db").Changed && a.db == "":
			return errors.New("--db is empty; check the variable that it came from")
		case picks && slices.Contains(a.clusterNames(), ""):
			return errors.New("--cluster is empty, or a name in it is; check the variable that it came from")
		case picks && a.readsBackup():
			return errors.New("a backup is of one cluster; leave out --cluster")
		}
		return nil
	}
}

// clusterNames keeps an empty one, since leaving it out would quietly answer for other clusters than were meant.
func (a *app) clusterNames() []string {
	return nameSeparator.Split(strings.TrimSpace(*a.kube.ClusterName), -1)
}

var nameSeparator = regexp.MustCompile(`\s*,\s*|\s+`)

func (a *app) readsBackup() bool { return a.db != "" && !dburl.Is(a.db) }

// openDB reads no kubeconfig, which would be that of some other cluster.
func (a *app) openDB(ctx context.Context) (*cluster, error) {
	if a.readsBackup() {
		history, err := a.openBackup(a.db)
		if err != nil {
			return nil, err
		}
		return a.offline(backend.Offline(&history.History), a.db), nil
	}
	server, err := a.openPostgres(a.db)
	if err != nil {
		return nil, err
	}
	var names []string
	if *a.kube.ClusterName != "" {
		names = a.clusterNames()
	}
	all, err := fleet.Open(ctx, server, names)
	if err != nil {
		return nil, err
	}
	return a.offline(all, server.String()), nil
}

func (a *app) offline(source query.Source, name string) *cluster {
	return &cluster{client: source, db: name, clock: clock.Steady(), namespace: cmp.Or(*a.kube.Namespace, metav1.NamespaceDefault), display: a.display}
}

func (a *app) openBackup(path string) (*store.File, error) {
	history, err := store.OpenReadOnly(path)
	if errors.Is(err, store.ErrDamaged) {
		if what := exportKind(path); what != "" {
			return nil, fmt.Errorf("%s is %s; --db takes a file from: rollstamp backup", path, what)
		}
		return nil, fmt.Errorf("%s is no whole file of rollstamp backup: %w", path, err)
	} else if err != nil {
		return nil, cannotRead(path, err)
	}
	a.opened = append(a.opened, history)
	return history, nil
}

// exportKind says what a file is, if it comes from `rollstamp export`.
func exportKind(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer file.Close()
	start, _ := io.ReadAll(io.LimitReader(decodeText(file), sniffedBytes)) // what cannot be read is no export
	switch text := strings.TrimSpace(string(start)); {
	case strings.HasPrefix(text, `{"v":`):
		return "a journal export, which only `rollstamp verify` reads"
	case strings.HasPrefix(text, "{") && strings.Contains(text, `"workload"`):
		return "records in JSON"
	case strings.HasPrefix(strings.TrimPrefix(text, `"`), "id") && strings.Contains(text, "namespace"):
		return "records in CSV"
	}
	return ""
}

func (a *app) openPostgres(url string) (*store.Database, error) {
	server, err := store.Connect(func() (string, error) { return url, nil })
	if err == nil {
		a.opened = append(a.opened, server)
	}
	return server, err
}

// fleet is nil unless a database answers.
func (c *cluster) fleet() *fleet.Fleet {
	all, _ := c.client.(*fleet.Fleet)
	return all
}

// requireOne fails if several clusters answer, since each may have a workload of that name and, if one is a clone, of that UID.
func (c *cluster) requireOne(t target) error {
	if all := c.fleet(); all != nil {
		return all.RequireOne(t.String())
	}
	return nil
}

// requireHeardOf fails if a database answers, and the record's cluster has stopped writing to it.
func (c *cluster) requireHeardOf(r *v1.RolloutRecord) error {
	if all := c.fleet(); all != nil {
		return all.RequireCurrent(r.Spec.Cluster)
	}
	return nil
}
