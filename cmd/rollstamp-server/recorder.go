package main

import (
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/internal/when"
	"github.com/rollstamp/rollstamp/recorder"
)

const defaultDB = "/data/rollstamp.db"

func newRecorderCommand(in *server.Installation) *cobra.Command {
	var o recorder.Options
	var age, size string
	cmd := &cobra.Command{
		Use:   "recorder",
		Short: "Watch workloads, and keep the history",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if os.Getenv("GOGC") == "" {
				tuneGC()
			}
			if o.RetentionAge, o.RetentionBytes, err = parseRetention(age, size); err != nil {
				return err
			}
			o.Installation = *in
			return recorder.Run(cmd.Context(), o)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&o.File, "db", defaultDB, "path of the history file")
	flags.StringVar(&o.Postgres.URLFile, "postgres-url-file", "", "file with a connection string; the history is then kept there, and not in --db")
	flags.StringVar(&o.Postgres.Cluster, "cluster-name", "default", "this cluster's name in PostgreSQL")
	flags.StringVar(&o.Postgres.Advertise, "advertise", "", "the IP address at which the webhook reaches this one of the recorders (default: that of --listen)")
	flags.StringVar(&o.Postgres.MigrateFrom, "migrate-from", "", "a history file to copy into PostgreSQL first, as far as that lacks it")
	flags.StringVar(&age, "retention-age", "", "prune rollouts older than this, such as 400d (default: keep all)")
	flags.StringVar(&size, "retention-size", "", "prune the oldest rollouts to keep the history below this, such as 4Gi (default: keep all)")
	flags.BoolVar(&o.Events, "events", true, "put a Kubernetes Event on a workload for each rollout's start and end")
	flags.StringVar(&o.Sinks, "sinks", "[]", "where verdicts are sent, as the chart's notifications.sinks in JSON")
	flags.StringVar(&o.SinkSecrets, "sink-secrets", "/etc/rollstamp/sinks", "folder with each sink's Secret, in a folder of the sink's name")
	flags.StringSliceVar(&o.GitOpsNamespaces, "gitops-namespaces", nil, "namespaces whose GitOps applications count for any namespace that they name (default: the tools' usual ones)")
	flags.StringSliceVar(&o.GitOpsAccounts, "gitops-accounts", nil, "users that Argo CD and Flux write as (default: the tools' usual ones)")
	flags.DurationVar(&o.RotationDelay, "rotation-delay", time.Minute, "how long each step of a change of certificate authority is given to spread")
	return cmd
}

func parseRetention(age, size string) (maxAge time.Duration, maxBytes int64, err error) {
	if age != "" {
		if maxAge, err = when.Duration(age); err != nil || maxAge < recorder.MinRetentionAge {
			return 0, 0, fmt.Errorf("--retention-age takes a length of time from %s, such as 400d, not %q", recorder.MinRetentionAge, age)
		}
	}
	if size != "" {
		// The minimum also catches a size that lacks its unit.
		quantity, err := resource.ParseQuantity(size)
		if maxBytes = quantity.Value(); err != nil || maxBytes < 1<<20 {
			return 0, 0, fmt.Errorf("--retention-size takes a size from 1Mi, such as 4Gi, not %q", size)
		}
	}
	return maxAge, maxBytes, nil
}
