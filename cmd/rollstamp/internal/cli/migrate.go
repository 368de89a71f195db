package cli

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/internal/dburl"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/store"
)

type migrateOptions struct {
	*app
	from, to, cluster string
}

func newMigrateCommand(a *app) *cobra.Command {
	o := &migrateOptions{app: a}
	cmd := &cobra.Command{
		Use:   "migrate --from FILE --to URL --cluster NAME",
		Short: "Copy a history file into PostgreSQL",
		Long: "Copy a backup, or the file of a recorder that has stopped, into PostgreSQL, and verify the copy. IDs, hashes and signatures stay as they are.\n" +
			"Run it again to go on after an interruption, or with a later file of the same history.",
		Example: `  rollstamp backup history.db
  rollstamp migrate --from history.db --to postgres://eu@db.example.com/rollstamp --cluster eu`,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) > 0 || o.from == "" || o.to == "" || o.cluster == "":
				return errors.New("migrate takes --from FILE, --to URL and --cluster NAME, and nothing else")
			case dburl.Is(o.from) || !dburl.Is(o.to):
				return errors.New("--from takes a file and --to a postgres:// URL; for the other way, run: rollstamp backup FILE --db URL")
			}
			return o.run(cmd.Context())
		},
	}
	cmd.Flags().StringVar(&o.from, "from", "", "the history file")
	cmd.Flags().StringVar(&o.to, "to", "", "the database, with the role that the cluster's recorder will use")
	cmd.Flags().StringVar(&o.cluster, "cluster", "", "the name to keep it under, as in the chart's recorder.postgres.cluster")
	return cmd
}

func (o *migrateOptions) run(ctx context.Context) error {
	file, err := o.openBackup(o.from)
	if err != nil {
		return err
	}
	if err := o.connectDatabase(o.to); err != nil {
		return err
	}
	history, err := store.OpenPostgres(ctx, o.database, o.cluster)
	if err != nil {
		return err
	}
	v := store.NewVerifier(nil, nil)
	meter := o.newMeter(false)
	changed, err := history.Migrate(ctx, file, v, func(doing string, percent int32) { meter.show("%s, %d%%", doing, percent) })
	switch meter.clear(); {
	case errors.As(err, new(store.Fault)):
		return fmt.Errorf("the copy is not whole, so nothing will use it: %w; check the file with: rollstamp verify %s", err, o.from)
	case errors.As(err, new(store.Refusal)):
		return err
	case err != nil:
		return fmt.Errorf("%w; run the same command again to go on", err)
	case !changed:
		_, err = fmt.Fprintf(o.Out, "All of %s is already in the history of %s.\n", printable(o.from), history)
	default:
		_, err = fmt.Fprintf(o.Out, "Migrated and verified the history of %s: %s, the last at %s.\n", history, wording.Count(v.Report().Entries, "entry", "entries"), wording.Time(v.Report().End.Time()))
	}
	return err
}
