package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/internal/doctor"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/internal/version"
)

func newCommand() *cobra.Command {
	var in server.Installation
	var log logging
	root := &cobra.Command{
		Use:               "rollstamp-server",
		Short:             "Run Rollstamp's webhook or recorder. The Helm chart does this for you.",
		Version:           version.String(),
		SilenceUsage:      true,
		SilenceErrors:     true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return log.start() },
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&in.Kubeconfig, "kubeconfig", "", "path of a kubeconfig; inside a pod, its service account is used")
	flags.StringVar(&in.Namespace, "namespace", "rollstamp", "namespace of the installation")
	flags.StringVar(&in.Name, "name", "rollstamp", "name of the installation, which its Services, Secrets and webhook configuration carry")
	flags.StringVar(&in.Listen, "listen", ":10250", "address to serve TLS on")
	flags.StringVar(&in.Certificates, "certificates", server.SelfManaged, "where the certificates come from: self-managed, cert-manager or existing")
	flags.StringVar(&in.WebhookTLSSecret, "webhook-tls-secret", "", "Secret with the webhook's certificate (default: NAME-webhook-tls)")
	flags.StringVar(&in.RecorderTLSSecret, "recorder-tls-secret", "", "Secret with the recorder's certificate (default: NAME-recorder-tls)")
	flags.StringVar(&in.MetricsListen, "metrics-listen", ":8081", "address to serve /metrics on, and the recorder's /livez and /readyz")
	flags.StringVar(&in.Kinds, "kinds", "", "what to judge beside Kubernetes' own workloads, as the chart's value kinds in JSON")
	log.addFlags(flags)

	root.AddCommand(newWebhookCommand(&in), newRecorderCommand(&in), newRestoreCommand(), newDoctorCommand(&in))
	return root
}

// newDoctorCommand is `rollstamp doctor` for `helm test`, since the image has no other program.
func newDoctorCommand(in *server.Installation) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, from its own namespace",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, _, err := server.Connect(*in)
			if err != nil {
				return err
			}
			return doctor.Run(cmd.Context(), config, in.Namespace, false, func(line string) { fmt.Fprintln(cmd.OutOrStdout(), line) })
		},
	}
}
