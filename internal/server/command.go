// Package server wires up the two programs in the image: the webhook and the recorder.
package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/doctor"
	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/version"
)

// Where the certificates come from.
const (
	selfManaged = "self-managed"
	certManager = "cert-manager"
	existing    = "existing"
)

// installation is what both programs are told.
type installation struct {
	kubeconfig            string
	namespace, name       string
	listen, metricsListen string
	// certificates is one of the modes below.
	certificates            string
	webhookTLS, recorderTLS string
}

// NewCommand returns the rollstamp-server command.
func NewCommand() *cobra.Command {
	var in installation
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
	flags.StringVar(&in.kubeconfig, "kubeconfig", "", "path of a kubeconfig; inside a pod, its service account is used")
	flags.StringVar(&in.namespace, "namespace", "rollstamp", "namespace of the installation")
	flags.StringVar(&in.name, "name", "rollstamp", "name of the installation, which its Services, Secrets and webhook configuration carry")
	flags.StringVar(&in.listen, "listen", ":10250", "address to serve TLS on")
	flags.StringVar(&in.certificates, "certificates", selfManaged, "where the certificates come from: self-managed, cert-manager or existing")
	flags.StringVar(&in.webhookTLS, "webhook-tls-secret", "", "Secret with the webhook's certificate (default: NAME-webhook-tls)")
	flags.StringVar(&in.recorderTLS, "recorder-tls-secret", "", "Secret with the recorder's certificate (default: NAME-recorder-tls)")
	flags.StringVar(&in.metricsListen, "metrics-listen", ":8081", "address to serve /metrics on, and the recorder's /livez and /readyz")
	log.addFlags(flags)

	root.AddCommand(newWebhookCommand(&in), newRecorderCommand(&in), newRestoreCommand(), newDoctorCommand(&in))
	return root
}

func (in *installation) connect() (*rest.Config, keys.Vault, error) {
	if !slices.Contains([]string{selfManaged, certManager, existing}, in.certificates) {
		return nil, keys.Vault{}, fmt.Errorf("--certificates takes %s, %s or %s, not %q", selfManaged, certManager, existing, in.certificates)
	}
	config, err := rest.InClusterConfig()
	if in.kubeconfig != "" {
		config, err = clientcmd.BuildConfigFromFlags("", in.kubeconfig)
	}
	if err != nil {
		return nil, keys.Vault{}, err
	}
	config.UserAgent, config.QPS, config.Burst = "rollstamp-server/"+version.String(), 50, 100
	client, err := kubernetes.NewForConfig(config)
	if err != nil {
		return nil, keys.Vault{}, err
	}
	return config, keys.Vault{
		Secrets: client.CoreV1().Secrets(in.namespace), Namespace: in.namespace, Name: in.name,
		WebhookTLS: cmp.Or(in.webhookTLS, in.name+"-webhook-tls"), RecorderTLS: cmp.Or(in.recorderTLS, in.name+"-recorder-tls"),
	}, nil
}

// newDoctorCommand is `rollstamp doctor` for `helm test`, since the image has no other program.
func newDoctorCommand(in *installation) *cobra.Command {
	return &cobra.Command{
		Use:   "doctor",
		Short: "Check the installation, from its own namespace",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, _, err := in.connect()
			if err != nil {
				return err
			}
			return doctor.Run(cmd.Context(), config, in.namespace, func(line string) { fmt.Fprintln(cmd.OutOrStdout(), line) })
		},
	}
}

func awaitKeys(ctx context.Context, ring *keys.Ring, tlsSecret string) error {
	return await(ctx, "the keys", func(context.Context) error {
		switch {
		case ring.Signing() == nil:
			return errors.New("the recorder has yet to make the signing key")
		case ring.TLS() == nil:
			return fmt.Errorf("there is no usable Secret %s", tlsSecret)
		}
		return nil
	})
}

// await retries until it works, and logs each new reason why not. Exiting would cost a restart's back-off.
func await(ctx context.Context, what string, try func(context.Context) error) error {
	reported := ""
	return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := try(ctx)
		if err != nil && err.Error() != reported {
			reported = err.Error()
			klog.InfoS("Waiting for "+what, "cause", reported)
		}
		return err == nil, nil
	})
}
