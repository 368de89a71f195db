package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollstamp/rollstamp/internal/dburl"
	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/query"
	"github.com/rollstamp/rollstamp/store"
)

func (a *app) addDBFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.db, "db", "", "read this backup, or this postgres:// database, instead of a cluster")
	// This shadows kubectl's --cluster flag. Without --db it keeps kubectl's meaning.
	cmd.Flags().StringVar(&a.kube.Context.Cluster, "cluster", "", "with a database, only these clusters, separated by commas (default: all)")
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

// clusterNames splits --cluster into names.
// It keeps empty names so that they are refused, since dropping one would silently select other clusters than intended.
func (a *app) clusterNames() []string {
	return nameSeparator().Split(strings.TrimSpace(a.kube.Context.Cluster), -1)
}

var nameSeparator = lazyregexp.New(`\s*,\s*|\s+`)

func (a *app) readsBackup() bool { return a.db != "" && !dburl.Is(a.db) }

// openDB opens the backup or database that --db names. It ignores the kubeconfig, which may be for an unrelated cluster.
func (a *app) openDB(ctx context.Context) (*cluster, error) {
	if a.readsBackup() {
		history, err := a.openBackup(a.db)
		if err != nil {
			return nil, err
		}
		return a.offline(query.FromFile(history, a.clientOptions(a.kube.Context.Namespace))), nil
	}
	var names []string
	if a.kube.Context.Cluster != "" {
		names = a.clusterNames()
	}
	return a.openDatabase(ctx, names)
}

func (a *app) openDatabase(ctx context.Context, clusters []string) (*cluster, error) {
	if a.database == nil {
		if err := a.connectDatabase(a.db); err != nil {
			return nil, err
		}
	}
	client, err := query.FromDatabase(ctx, a.database, clusters, a.clientOptions(a.kube.Context.Namespace))
	if err != nil {
		return nil, err
	}
	return a.offline(client), nil
}

func (a *app) offline(client *query.Client) *cluster {
	return &cluster{Client: client, db: client.String(), namespace: cmp.Or(a.kube.Context.Namespace, metav1.NamespaceDefault)}
}

func (a *app) openBackup(path string) (*store.File, error) {
	history, err := store.OpenReadOnly(path)
	if errors.Is(err, store.ErrDamaged) {
		if what := exportKind(path); what != "" {
			return nil, fmt.Errorf("%s is %s; --db takes a file from: rollstamp backup", path, what)
		}
		return nil, fmt.Errorf("%s is no whole file of rollstamp backup: %w", path, err)
	} else if err != nil {
		return nil, files.CannotRead(path, err)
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
	start, _ := io.ReadAll(io.LimitReader(files.DecodeText(file), sniffedBytes)) // what cannot be read is no export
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

func (a *app) connectDatabase(url string) (err error) {
	if a.database, err = store.Connect(func() (string, error) { return url, nil }); err == nil {
		a.opened = append(a.opened, a.database)
	}
	return err
}
