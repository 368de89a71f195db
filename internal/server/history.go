package server

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/journal"
	"github.com/rollstamp/rollstamp/internal/store"
)

const (
	defaultDB = "/data/rollstamp.db"
	// stagedSuffix names a verified backup that the recorder is to go on from at its next start.
	stagedSuffix = ".restore"
)

// newRestoreCommand is for `kubectl exec`, since the image has neither a shell nor the tar that `kubectl cp` needs.
func newRestoreCommand() *cobra.Command {
	var db string
	cmd := &cobra.Command{
		Use:   "restore",
		Short: "Take a backup on standard input, for the recorder to go on from when it next starts",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			draft, err := os.OpenFile(db+stagedSuffix+".part", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
			if err != nil {
				return err
			}
			defer os.Remove(draft.Name())
			_, err = io.Copy(draft, cmd.InOrStdin())
			if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
				return err
			}
			var v journal.Verifier
			if err := store.VerifyFile(cmd.Context(), draft.Name(), &v, func(int32) {}); err != nil {
				return fmt.Errorf("nothing was changed, since standard input is no whole backup: %w", err)
			}
			if err := store.Replace(db+stagedSuffix, draft.Name()); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "The backup is whole, with %d entries up to %s. Delete this pod to go on from it.\n", v.Entries, v.End.Time.Format(time.RFC3339))
			return err
		},
	}
	cmd.Flags().StringVar(&db, "db", defaultDB, "path of the history file")
	return cmd
}

// openHistory first puts a staged backup in place. What that replaces is kept beside it.
func openHistory(path string) (*store.Bolt, error) {
	if _, err := os.Stat(path + stagedSuffix); err == nil {
		replaced := path + ".replaced-" + time.Now().UTC().Format("20060102T150405Z")
		if err := os.Rename(path, replaced); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		if err := store.Replace(path, path+stagedSuffix); err != nil {
			return nil, err
		}
		klog.InfoS("Restored a backup", "replaced", replaced)
	}
	history, err := store.Open(path)
	if err != nil {
		return nil, err
	}
	if freed, err := history.Reclaim(path); err != nil {
		klog.ErrorS(err, "Cannot give the history's free pages back; they will be used again")
	} else if freed > 0 {
		klog.InfoS("Gave the history's free pages back", "bytes", freed)
	}
	return history, nil
}
