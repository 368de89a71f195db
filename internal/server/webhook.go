package server

import (
	"context"
	"net"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server/healthz"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/query/apiserver"
	"github.com/rollstamp/rollstamp/internal/webhook"
)

type webhookOptions struct {
	*installation
	recorder      string
	shutdownDelay time.Duration
	maxWaiters    int
}

func newWebhookCommand(in *installation) *cobra.Command {
	o := webhookOptions{installation: in}
	cmd := &cobra.Command{
		Use:   "webhook",
		Short: "Stamp writes, and serve the rollstamp.dev API",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().StringVar(&o.recorder, "recorder", "", "host and port of the recorder (default: its Service)")
	cmd.Flags().IntVar(&o.maxWaiters, "max-waiters", 1000, "how many watches one namespace may have open")
	cmd.Flags().DurationVar(&o.shutdownDelay, "shutdown-delay", 5*time.Second, "how long to go on serving after SIGTERM")
	return cmd
}

func (o webhookOptions) run(ctx context.Context) error {
	ctrllog.SetLogger(klog.Background())
	config, vault, err := o.connect()
	if err != nil {
		return err
	}
	// The keys stay current for as long as the server drains.
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	ring := &keys.Ring{}
	vault.Follow(following, ring, vault.WebhookTLS)
	if err := awaitKeys(ctx, ring, vault.WebhookTLS); err != nil {
		return err
	}

	admission, err := webhook.New(ring.Signing, klog.Background())
	if err != nil {
		return err
	}
	if o.recorder == "" {
		o.recorder = vault.RecorderHost()
	}
	source, err := query.NewClient(&rest.Config{Host: "https://" + o.recorder, Transport: relayTransport(ring, vault.RecorderHost())})
	if err != nil {
		return err
	}
	// It reads a namespace for each of a tenant's requests, and those have limits of their own.
	unthrottled := rest.CopyConfig(config)
	unthrottled.QPS = -1
	core, err := corev1client.NewForConfig(unthrottled)
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return err
	}
	registered, err := register(ctx, config, o.name, ring, o.certificates != certManager)
	if err != nil {
		return err
	}
	server, err := apiserver.New(apiserver.Config{
		Listener: listener, Certificate: servingCertificate{ring}, Kubeconfig: o.kubeconfig,
		Source: source, Namespaces: core.Namespaces(), MaxWaiters: o.maxWaiters,
		Admission: admission, AdmissionPrefix: webhook.PathPrefix,
		Ready: healthz.NamedCheck("registered", registered), ShutdownDelay: o.shutdownDelay,
	})
	if err != nil {
		return err
	}
	return server.PrepareRun().RunWithContext(ctx)
}
