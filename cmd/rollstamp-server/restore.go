package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/store"
)

// newRestoreCommand is for `kubectl exec`, since the image has neither a shell nor the tar that `kubectl cp` needs.
func newRestoreCommand() *cobra.Command {
	var db string
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Take a backup on standard input, for the recorder to go on from when it next starts",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			draft, err := os.OpenFile(db+server.StagedSuffix+".part", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
			if err != nil {
				return err
			}
			defer os.Remove(draft.Name())
			_, err = io.Copy(draft, cmd.InOrStdin())
			if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
				return err
			}
			v := store.NewVerifier(nil, nil)
			if err := v.ReadFile(cmd.Context(), draft.Name(), func(int32) {}); err != nil {
				return fmt.Errorf("nothing was changed, since standard input is no whole backup: %w", err)
			}
			if err := files.Replace(db+server.StagedSuffix, draft.Name()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The backup is whole, with %d entries up to %s. Delete this pod to go on from it.\n", v.Report().Entries, v.Report().End.Time().Format(time.RFC3339))
			return err
		},
	}
	cmd.Flags().StringVar(&db, "db", defaultDB, "path of the history file")
	return cmd
}
