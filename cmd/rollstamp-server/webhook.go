package main

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/webhook"
)

func newWebhookCommand(in *server.Installation) *cobra.Command {
	var o webhook.Options
	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "Stamp writes, and serve the rollstamp.dev API",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			o.Installation = *in
			return webhook.Run(cmd.Context(), o)
		},
	}
	cmd.Flags().StringVar(&o.Recorder, "recorder", "", "host and port of the recorder (default: its Service)")
	cmd.Flags().IntVar(&o.MaxWaiters, "max-waiters", 1000, "how many watches one namespace may have open")
	cmd.Flags().BoolVar(&o.AdvertiseList, "advertise-list", false, "name list and watch among the records' verbs in discovery; both work either way")
	cmd.Flags().DurationVar(&o.ShutdownDelay, "shutdown-delay", 5*time.Second, "how long to go on serving after SIGTERM")
	return cmd
}
