package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/internal/doctor"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/query"
)

func newDoctorCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that Rollstamp works for you in a namespace",
		Long: "Check the whole path from a write to its verdict, and say how to mend what is broken.\n" +
			"It changes nothing. The exit code is 1 if a check fails, and else 0.",
		Example: "  rollstamp doctor -n shop",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, namespace, err := a.current()
			if err := cmp.Or(a.standalone.read(cmd, ""), err); err != nil {
				return err
			}
			config.UserAgent, config.QPS = protocol.UserAgent(), -1
			return doctor.Run(cmd.Context(), config, namespace, a.standalone.mode != query.StandaloneNever, func(line string) { fmt.Fprintln(a.Out, printable(line)) })
		},
	}
	cmd.Flags().StringVar(&a.standalone.when, "standalone", "auto", "never, to fail if the cluster has no Rollstamp")
	cmd.Flags().Lookup("standalone").NoOptDefVal = "always"
	return cmd
}
