package webhook

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/internal/server/attribution"
	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/webhook/internal/admission"
	"github.com/rollstamp/rollstamp/webhook/internal/apiserver"
)

// Installation names the objects of the Helm release, and says where to listen.
type Installation = server.Installation

// Options configure one replica.
type Options struct {
	Installation
	// Recorder is the recorder's host and port. If it is empty, the recorder's Service is used.
	Recorder string
	// MaxWaiters is how many watches one namespace may have open on this replica.
	MaxWaiters int
	// AdvertiseList has API discovery name the verbs list and watch. Both are served either way.
	AdvertiseList bool
	// ShutdownDelay is how long to go on serving after the context has ended, while the Service's endpoints are updated.
	ShutdownDelay time.Duration
}

// Run serves until the context ends. It listens only once the recorder has made the signing key.
func Run(ctx context.Context, o Options) error {
	judged, err := kinds.Parse(o.Kinds)
	if err != nil {
		return fmt.Errorf("--kinds: %w", err)
	}
	// Admission only reads specs. It evaluates no expression, so that none can delay a write.
	described := judged.Kinds.Describe()
	stamped, err := verdict.KindsFrom(described)
	if err != nil {
		return err
	}
	config, secrets, err := server.Connect(o.Installation)
	if err != nil {
		return err
	}
	// The keys stay current for as long as the server drains.
	following, stop := context.WithCancel(context.WithoutCancel(ctx))
	defer stop()
	keyring := &keys.Keyring{}
	secrets.Follow(following, keyring, secrets.WebhookTLS)
	if err := server.AwaitKeys(ctx, keyring, secrets.WebhookTLS); err != nil {
		return err
	}

	if o.Recorder == "" {
		o.Recorder = secrets.RecorderHost()
	}
	recorder, transport := "https://"+o.Recorder, server.RecorderTransport(keyring, secrets.RecorderHost())
	source, err := protocol.NewClient(&rest.Config{Host: recorder, Transport: transport})
	if err != nil {
		return err
	}
	// These clients need no rate limit: they read only on behalf of tenants' requests, which are limited already.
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
	// The registrations' watches use this client, so their replies keep the clock in step with the API server.
	now := clock.New()
	unthrottled.Wrap(now.Follow)
	objects, err := dynamic.NewForConfig(unthrottled)
	if err != nil {
		return err
	}
	registry := server.NewRegistry("webhook", keyring)
	reviews := admission.New(admission.Config{
		Kinds: stamped, Signing: keyring.Signing, Now: now.Now, Namespace: o.Namespace, Records: source, Cluster: objects, Metrics: registry, Log: klog.Background(),
		NamespaceLabels: watchNamespaceLabels(following, core.Namespaces()).of,
		ReportAttempt:   attribution.NewRelay(&http.Client{Transport: transport}, recorder, klog.Background()).Send,
	})
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", o.Listen)
	if err != nil {
		return err
	}
	go func() {
		// A failure to serve metrics is only logged, so that stamping goes on.
		if err := server.Serve(following, o.MetricsListen, server.MetricsHandler(registry), nil); err != nil {
			klog.ErrorS(err, "Cannot serve metrics")
		}
	}()
	registered := register(ctx, objects, o.Name, keyring, o.Certificates != server.CertManager)
	status := func() v1.RollstampStatus {
		return v1.RollstampStatus{
			Installation: v1.Installation{Namespace: o.Namespace, Name: o.Name, Certificates: o.Certificates},
			Kinds:        described, Presets: judged.Presets,
			Webhook: server.Status(keyring), Unregistered: registered.incomplete(),
		}
	}
	api, err := apiserver.New(apiserver.Config{
		Listener: listener, Certificate: servingCertificate{keyring}, Kubeconfig: o.Kubeconfig,
		Source: source, Status: status, Namespaces: core.Namespaces(), Workloads: workloads, MaxWaiters: o.MaxWaiters, AdvertiseList: o.AdvertiseList,
		Admission: closeConnectionsAfter(ctx, reviews), AdmissionPrefix: admission.PathPrefix,
		Ready: healthz.NamedCheck("registered", registered.ready), ShutdownDelay: o.ShutdownDelay,
	})
	if err != nil {
		return err
	}
	return api.PrepareRun().RunWithContext(ctx)
}
