package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/internal/doctor"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

func newDoctorCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check that Rollstamp works for you in a namespace",
		Long: "Check the whole path from a write to its verdict, and say how to mend what is broken.\n" +
			"It changes nothing. The exit code is 1 if a check fails, and else 0.",
		Example: "  rollstamp doctor -n shop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, namespace, err := a.current()
			if err != nil {
				return err
			}
			config.UserAgent, config.QPS = protocol.UserAgent(), -1
			return doctor.Run(cmd.Context(), config, namespace, func(line string) { fmt.Fprintln(a.Out, printable(line)) })
		},
	}
}
