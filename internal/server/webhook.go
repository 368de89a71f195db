package server

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/clock"
	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/query/apiserver"
	"github.com/rollstamp/rollstamp/internal/webhook"
	"github.com/rollstamp/rollstamp/internal/witness"
)

type webhookOptions struct {
	*installation
	recorder      string
	shutdownDelay time.Duration
	maxWaiters    int
	advertiseList bool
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
	cmd.Flags().BoolVar(&o.advertiseList, "advertise-list", false, "name list and watch among the records' verbs in discovery; both work either way")
	cmd.Flags().DurationVar(&o.shutdownDelay, "shutdown-delay", 5*time.Second, "how long to go on serving after SIGTERM")
	return cmd
}

func (o webhookOptions) run(ctx context.Context) error {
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

	if o.recorder == "" {
		o.recorder = vault.RecorderHost()
	}
	recorder, transport := "https://"+o.recorder, relayTransport(ring, vault.RecorderHost())
	source, err := query.NewClient(&rest.Config{Host: recorder, Transport: transport})
	if err != nil {
		return err
	}
	// These read only on behalf of a tenant's request, and those have limits of their own.
	unthrottled := rest.CopyConfig(config)
	unthrottled.QPS = -1
	core, err := corev1client.NewForConfig(unthrottled)
	if err != nil {
		return err
	}
	workloads, err := metadata.NewForConfig(unthrottled)
	if err != nil {
		return err
	}
	// The registrations' watches keep it hearing the time.
	now := clock.New()
	unthrottled.Wrap(now.Follow)
	objects, err := dynamic.NewForConfig(unthrottled)
	if err != nil {
		return err
	}
	registry := newRegistry("webhook", ring)
	admission, err := webhook.New(webhook.Config{
		Signing: ring.Signing, Now: now.Now, Namespace: o.namespace, Records: source, Cluster: objects, Metrics: registry, Log: klog.Background(),
		NamespaceLabels: watchNamespaceLabels(following, core.Namespaces()).of,
		Witness:         witness.NewRelay(&http.Client{Transport: transport}, recorder, klog.Background()).Send,
	})
	if err != nil {
		return err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.listen)
	if err != nil {
		return err
	}
	go func() {
		// Stamping matters more than measuring it.
		if err := serve(following, o.metricsListen, metricsHandler(registry), nil); err != nil {
			klog.ErrorS(err, "Cannot serve metrics")
		}
	}()
	registered := register(ctx, objects, o.name, ring, o.certificates != certManager)
	status := func() v1.RollstampStatus {
		return v1.RollstampStatus{
			Installation: v1.Installation{Namespace: o.namespace, Name: o.name, Certificates: o.certificates},
			Webhook:      serverStatus(ring), Unregistered: registered.incomplete(),
		}
	}
	server, err := apiserver.New(apiserver.Config{
		Listener: listener, Certificate: servingCertificate{ring}, Kubeconfig: o.kubeconfig,
		Source: source, Status: status, Namespaces: core.Namespaces(), Workloads: workloads, MaxWaiters: o.maxWaiters, AdvertiseList: o.advertiseList,
		Admission: admission, AdmissionPrefix: webhook.PathPrefix,
		Ready: healthz.NamedCheck("registered", registered.ready), ShutdownDelay: o.shutdownDelay,
	})
	if err != nil {
		return err
	}
	return server.PrepareRun().RunWithContext(ctx)
}
