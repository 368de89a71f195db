package recorder

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/eventloop"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/server"
	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/recorder/internal/notify"
)

// MinRetentionAge leaves time to record who deleted a workload, which is the last entry of its rollout.
const MinRetentionAge = 10 * time.Second

// Installation names the objects of the Helm release, and says where to listen.
type Installation = server.Installation

// Options configure one recorder.
type Options struct {
	Installation
	// File is the path of the history file. It is not used if Postgres names a database.
	File     string
	Postgres PostgresOptions
	// RetentionAge and RetentionBytes limit how much history is kept. Zero means no limit.
	RetentionAge   time.Duration
	RetentionBytes int64
	// Events puts a Kubernetes Event on a workload when one of its rollouts starts or ends.
	Events bool
	// Sinks is the chart's notifications.sinks, as JSON or YAML. SinkSecrets is a folder with each sink's Secret, in a folder of the sink's name.
	Sinks, SinkSecrets string
	// GitOpsNamespaces are those whose Applications, Kustomizations and HelmReleases count for any namespace that they name.
	// GitOpsAccounts are the users that Argo CD and Flux write as. An entry of either may have * for any text, and nil means the tools' usual ones.
	GitOpsNamespaces, GitOpsAccounts []string
	// RotationDelay is how long each step of a change of certificate authority is given to reach every server.
	RotationDelay time.Duration
}

// PostgresOptions keep the history in PostgreSQL. Several recorders can then run, and one of them is the leader.
type PostgresOptions struct {
	// URLFile is a file with the connection string. It is read again for each new connection.
	URLFile string
	// Cluster is this cluster's name in the database.
	Cluster string
	// Advertise is the IP address at which the webhook reaches this recorder. If it is empty, that of Listen is used.
	Advertise string
	// MigrateFrom, if set, is a history file to copy into the database first.
	MigrateFrom string
}

func (o Options) readSinks(config *rest.Config, judged verdict.Kinds) (map[string]notify.Sink, error) {
	sinks, err := notify.ParseSinks(o.Sinks, o.SinkSecrets, judged)
	if err != nil {
		return nil, fmt.Errorf("--sinks: %w", err)
	}
	core, err := corev1client.NewForConfig(config)
	if o.Events {
		sinks[notify.EventsName] = notify.Events{Client: core}
	}
	return sinks, err
}

func (o Options) trust() gitops.Trust {
	trust := gitops.UsualTrust
	if o.GitOpsNamespaces != nil {
		trust.Namespaces = o.GitOpsNamespaces
	}
	if o.GitOpsAccounts != nil {
		trust.Accounts = o.GitOpsAccounts
	}
	return trust
}

// Run records and answers questions until the context ends. It waits out an outage of the cluster or of the
// database, and returns an error only for what waiting cannot mend, such as a damaged history or a wrong password.
func Run(ctx context.Context, o Options) (err error) {
	if o.RetentionAge != 0 && o.RetentionAge < MinRetentionAge {
		return fmt.Errorf("the retention age must be at least %s", MinRetentionAge)
	}
	judged, err := kinds.Parse(o.Kinds)
	if err != nil {
		return fmt.Errorf("--kinds: %w", err)
	}
	config, secrets, err := server.Connect(o.Installation)
	if err != nil {
		return err
	}
	sinks, err := o.readSinks(config, judged.Kinds)
	if err != nil {
		return err
	}
	keyring := &keys.Keyring{}
	secrets.Follow(ctx, keyring, secrets.RecorderTLS)
	d := &runner{
		rotator: keys.Rotator{Secrets: secrets, Keyring: keyring, Certificates: o.Certificates == server.SelfManaged, Delay: o.RotationDelay},
		sinks:   sinks,
		config: eventloop.Config{
			Cluster: config, Judged: judged, Trust: o.trust(), Retention: eventloop.Retention{Age: o.RetentionAge, Bytes: o.RetentionBytes},
			Keys:  func() []ed25519.PublicKey { return keyring.Signing().Public },
			Lease: types.NamespacedName{Namespace: o.Namespace, Name: o.Name + "-history"}, Log: klog.Background(),
		},
	}
	var historyStore historyStore
	if o.Postgres.URLFile == "" {
		historyStore, err = openFile(o.File, d)
	} else {
		historyStore, err = o.openDatabase(ctx, d)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, historyStore.Close()) }()

	group, working := errgroup.WithContext(ctx)
	// Keep serving waiting clients until recording has stopped and another recorder can take over.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error {
		defer stop()
		return historyStore.run(working)
	})
	group.Go(func() error { return o.serve(serving, d, historyStore) })
	return group.Wait()
}

func (o Options) serve(ctx context.Context, d *runner, historyStore historyStore) error {
	api, err := protocol.NewClient(d.config.Cluster)
	if err != nil {
		return err
	}
	keyring, secrets := d.rotator.Keyring, d.rotator.Secrets
	if server.AwaitKeys(ctx, keyring, secrets.RecorderTLS) != nil {
		return nil //nolint:nilerr // it fails only when the process is to stop
	}
	registry, health := server.NewRegistry("recorder", keyring), &recorderHealth{runner: d, keyring: keyring, historyStore: historyStore}
	health.export(registry)
	public := server.MetricsHandler(prometheus.Gatherers{registry, d})
	public.Handle("GET /livez", probe(health.live))
	public.Handle("GET /readyz", probe(health.ready))

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		health.discovered.Store(server.Await(ctx, "the API to be served", api.Discover) == nil)
		return nil
	})
	group.Go(func() error {
		return server.Serve(ctx, o.Listen, d.handler(health.status), server.RecorderTLS(keyring, secrets.WebhookHost()))
	})
	group.Go(func() error { return server.Serve(ctx, o.MetricsListen, public, nil) })
	return group.Wait()
}
