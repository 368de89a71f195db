package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/internal/version"
)

func newVersionCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "version",
		Short: "Print this program's version",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := fmt.Fprintln(a.Out, "rollstamp version", version.String())
			return err
		},
	}
}
