package server

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"os"
	"runtime/debug"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/notify"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/recorder"
	"github.com/rollstamp/rollstamp/internal/when"
)

// garbagePercent trades some processor time for memory, which is what a large cluster's recorder runs short of.
const garbagePercent = 33

type recorderOptions struct {
	*installation
	db                 string
	postgres           postgresOptions
	rotationDelay      time.Duration
	age, size          string
	sinks, sinkSecrets string
	events             bool
}

func newRecorderCommand(in *installation) *cobra.Command {
	o := recorderOptions{installation: in}
	cmd := &cobra.Command{
		Use:   "recorder",
		Short: "Watch workloads, and keep the history",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().StringVar(&o.db, "db", defaultDB, "path of the history file")
	o.postgres.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&o.age, "retention-age", "", "prune rollouts older than this, such as 400d (default: keep all)")
	cmd.Flags().StringVar(&o.size, "retention-size", "", "prune the oldest rollouts to keep the history below this, such as 4Gi (default: keep all)")
	cmd.Flags().BoolVar(&o.events, "events", true, "put a Kubernetes Event on a workload for each rollout's start and end")
	cmd.Flags().StringVar(&o.sinks, "sinks", "[]", "where verdicts are sent, as the chart's notifications.sinks in JSON")
	cmd.Flags().StringVar(&o.sinkSecrets, "sink-secrets", "/etc/rollstamp/sinks", "folder with each sink's Secret, in a folder of the sink's name")
	cmd.Flags().DurationVar(&o.rotationDelay, "rotation-delay", time.Minute, "how long each step of a change of certificate authority is given to spread")
	return cmd
}

func (o recorderOptions) retention() (limit recorder.Retention, err error) {
	if o.age != "" {
		if limit.Age, err = when.Duration(o.age); err != nil || limit.Age < recorder.MinAge {
			return limit, fmt.Errorf("--retention-age takes a length of time from %s, such as 400d, not %q", recorder.MinAge, o.age)
		}
	}
	if o.size != "" {
		// The floor also catches a size that lacks its unit.
		size, err := resource.ParseQuantity(o.size)
		if limit.Bytes = size.Value(); err != nil || limit.Bytes < 1<<20 {
			return limit, fmt.Errorf("--retention-size takes a size from 1Mi, such as 4Gi, not %q", o.size)
		}
	}
	return limit, nil
}

func (o recorderOptions) readSinks(config *rest.Config) (map[string]notify.Sink, error) {
	sinks, err := notify.ParseSinks(o.sinks, o.sinkSecrets)
	if err != nil {
		return nil, fmt.Errorf("--sinks: %w", err)
	}
	core, err := corev1client.NewForConfig(config)
	if o.events {
		sinks[notify.EventsName] = notify.Events{Client: core}
	}
	return sinks, err
}

func (o recorderOptions) run(ctx context.Context) (err error) {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(garbagePercent)
	}
	config, vault, err := o.connect()
	if err != nil {
		return err
	}
	retention, err := o.retention()
	if err != nil {
		return err
	}
	sinks, err := o.readSinks(config)
	if err != nil {
		return err
	}
	ring := &keys.Ring{}
	vault.Follow(ctx, ring, vault.RecorderTLS)
	d := &duty{
		keeper: keys.Keeper{Vault: vault, Ring: ring, Certificates: o.certificates == selfManaged, Delay: o.rotationDelay},
		sinks:  sinks,
		config: recorder.Config{
			Cluster: config, Retention: retention, Keys: func() []ed25519.PublicKey { return ring.Signing().Public },
			Lease: types.NamespacedName{Namespace: o.namespace, Name: o.name + "-history"}, Log: klog.Background(),
		},
	}
	var home home
	if o.postgres.urlFile == "" {
		home, err = openFile(o.db, d)
	} else {
		home, err = o.openDatabase(ctx, d)
	}
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, home.Close()) }()

	group, working := errgroup.WithContext(ctx)
	// Waiters are served until another recorder can take over.
	serving, stop := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error {
		defer stop()
		return home.work(working)
	})
	group.Go(func() error { return o.serve(serving, d, home) })
	return group.Wait()
}

func (o recorderOptions) serve(ctx context.Context, d *duty, home home) error {
	api, err := query.NewClient(d.config.Cluster)
	if err != nil {
		return err
	}
	ring, vault := d.keeper.Ring, d.keeper.Vault
	if awaitKeys(ctx, ring, vault.RecorderTLS) != nil {
		return nil //nolint:nilerr // it fails only when the process is to stop
	}
	registry, health := newRegistry("recorder", ring), &recorderHealth{duty: d, ring: ring, home: home}
	health.export(registry)
	public := metricsHandler(prometheus.Gatherers{registry, d})
	public.Handle("GET /livez", probe(health.live))
	public.Handle("GET /readyz", probe(health.ready))

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		health.discovered.Store(await(ctx, "the API to be served", api.Discover) == nil)
		return nil
	})
	group.Go(func() error {
		return serve(ctx, o.listen, d.handler(health.status), recorderTLS(ring, vault.WebhookHost()))
	})
	group.Go(func() error { return serve(ctx, o.metricsListen, public, nil) })
	return group.Wait()
}
