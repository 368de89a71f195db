package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollstamp/rollstamp/internal/clock"
	"github.com/rollstamp/rollstamp/internal/query/backend"
	"github.com/rollstamp/rollstamp/internal/store"
)

func (a *app) addDBFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.db, "db", "", "read this backup instead of a cluster")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("db") && a.db == "" {
			return errors.New("--db is empty; check the variable that it came from")
		}
		return nil
	}
}

// openDB reads no kubeconfig, which would be that of some other cluster.
func (a *app) openDB() (*cluster, error) {
	history, err := store.OpenReadOnly(a.db)
	if errors.Is(err, store.ErrDamaged) {
		return nil, fmt.Errorf("%s is no whole file of rollstamp backup: %w", a.db, err)
	} else if err != nil {
		return nil, cannotRead(a.db, err)
	}
	a.opened = history
	return &cluster{client: backend.Offline(history), file: a.db, clock: clock.Steady(), namespace: cmp.Or(*a.kube.Namespace, metav1.NamespaceDefault), display: a.display}, nil
}
