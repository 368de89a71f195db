package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/store"
)

func newBackupCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy the whole history while it is being written",
		Long: "Copy the whole history while it is being written. The copy is verified before it replaces FILE.\n" +
			"It takes the chart's auditor role, bound cluster-wide.",
		Example: `  rollstamp backup history.db
  rollstamp history --db history.db --actor alice
  rollstamp backup eu.db --db postgres://auditor@db.example.com/rollstamp --cluster eu`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("backup takes the one file to write")
			}
			c, err := a.connect(cmd.Context())
			if err != nil {
				return err
			}
			v := store.NewVerifier(nil, nil)
			meter := a.newMeter(false)
			err = replaceFile(args[0], func(draft *os.File) error {
				if err := errors.Join(draft.Close(), c.copyHistory(cmd.Context(), draft.Name(), meter)); err != nil {
					return err
				}
				return v.ReadFile(cmd.Context(), draft.Name(), func(percent int32) { meter.show("Verifying, %d%%", percent) })
			})
			if meter.clear(); errors.As(err, new(store.Fault)) || errors.Is(err, store.ErrDamaged) {
				return fmt.Errorf("%s was not written, since the copy is not whole: %w; check the cluster's with: rollstamp verify", args[0], err)
			} else if err != nil {
				return err
			}
			_, err = fmt.Fprintf(a.Out, "Wrote and verified %s: %s, the last at %s.\n", printable(args[0]), wording.Count(v.Report().Entries, "entry", "entries"), wording.Time(v.Report().End.Time()))
			return err
		},
	}
	a.addDBFlag(cmd)
	return cmd
}

func (c *cluster) copyHistory(ctx context.Context, path string, meter *meter) error {
	history, err := store.NewCopy(path)
	if err != nil {
		return err
	}
	err = c.Journal(ctx, "", v1.SubresourceBackup, func(page *v1.RolloutJournal) error {
		meter.show("Copying, %d%%", page.Percent)
		return history.Add(page.Lines)
	})
	return errors.Join(err, history.Close())
}
