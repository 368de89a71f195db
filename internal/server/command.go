// Package server wires up the two programs in the image: the webhook and the recorder.
package server

import (
	"context"
	"flag"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/version"
)

// installation is what both programs are told.
type installation struct {
	kubeconfig      string
	namespace, name string
	listen          string
}

// NewCommand returns the rollstamp-server command.
func NewCommand() *cobra.Command {
	var in installation
	root := &cobra.Command{
		Use:               "rollstamp-server",
		Short:             "Run Rollstamp's webhook or recorder. The Helm chart does this for you.",
		Version:           version.String(),
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	flags := root.PersistentFlags()
	flags.StringVar(&in.kubeconfig, "kubeconfig", "", "path of a kubeconfig; inside a pod, its service account is used")
	flags.StringVar(&in.namespace, "namespace", "rollstamp", "namespace of the installation")
	flags.StringVar(&in.name, "name", "rollstamp", "name of the installation, which its Services, Secrets and webhook configuration carry")
	flags.StringVar(&in.listen, "listen", ":10250", "address to serve TLS on")
	logging := flag.NewFlagSet("klog", flag.ContinueOnError)
	klog.InitFlags(logging)
	flags.AddGoFlag(logging.Lookup("v"))

	root.AddCommand(newWebhookCommand(&in), newRecorderCommand(&in))
	return root
}

func (in *installation) connect() (*rest.Config, keys.Vault, error) {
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
	return config, keys.Vault{Secrets: client.CoreV1().Secrets(in.namespace), Namespace: in.namespace, Name: in.name}, nil
}

// await retries until it works, and logs each new reason why not. Exiting would cost a restart's back-off.
func await(ctx context.Context, what string, try func(context.Context) error) error {
	reported := ""
	return wait.PollUntilContextCancel(ctx, 500*time.Millisecond, true, func(ctx context.Context) (bool, error) {
		err := try(ctx)
		if err != nil && err.Error() != reported {
			reported = err.Error()
			klog.InfoS("Waiting for "+what, "cause", reported)
		}
		return err == nil, nil
	})
}
