package server

import (
	"context"
	"crypto/ed25519"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/query"
	"github.com/rollstamp/rollstamp/internal/query/backend"
	"github.com/rollstamp/rollstamp/internal/recorder"
	"github.com/rollstamp/rollstamp/internal/store"
)

const headerTimeout = 10 * time.Second

type recorderOptions struct {
	*installation
	db            string
	healthListen  string
	rotationDelay time.Duration
}

func newRecorderCommand(in *installation) *cobra.Command {
	o := recorderOptions{installation: in}
	cmd := &cobra.Command{
		Use:   "recorder",
		Short: "Watch workloads, and keep the history",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return o.run(cmd.Context()) },
	}
	cmd.Flags().StringVar(&o.db, "db", "/data/rollstamp.db", "path of the history file")
	cmd.Flags().StringVar(&o.healthListen, "health-listen", ":8081", "address to serve /livez and /readyz on")
	cmd.Flags().DurationVar(&o.rotationDelay, "rotation-delay", time.Minute, "how long each step of a change of certificate authority is given to spread")
	return cmd
}

func (o recorderOptions) run(ctx context.Context) (err error) {
	config, vault, err := o.connect()
	if err != nil {
		return err
	}
	history, err := store.Open(o.db)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, history.Close()) }()

	ring := &keys.Ring{}
	go keys.Keeper{Vault: vault, Ring: ring, Certificates: o.certificates == selfManaged, Delay: o.rotationDelay}.Run(ctx)
	vault.Follow(ctx, ring, vault.RecorderTLS)
	if err := awaitKeys(ctx, ring, vault.RecorderTLS); err != nil {
		return err
	}
	rec, err := recorder.New(config, history, func() []ed25519.PublicKey { return ring.Signing().Public }, klog.Background())
	if err != nil {
		return err
	}
	api, err := query.NewClient(config)
	if err != nil {
		return err
	}

	// Being ready only once the API answers lets `helm install --wait` mean that Rollstamp can be used.
	var discovered atomic.Bool
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		discovered.Store(await(ctx, "the API to be served", api.Discover) == nil)
		return nil
	})
	group.Go(func() error {
		rec.Run(ctx)
		return nil
	})
	group.Go(func() error {
		return serve(ctx, &http.Server{Addr: o.listen, Handler: backend.NewHandler(history, rec), TLSConfig: recorderTLS(ring, vault.WebhookHost()), ReadHeaderTimeout: headerTimeout})
	})
	group.Go(func() error {
		ready := func() bool { return rec.CaughtUp() && discovered.Load() }
		return serve(ctx, &http.Server{Addr: o.healthListen, Handler: health(ready), ReadHeaderTimeout: headerTimeout})
	})
	return group.Wait()
}

func health(ready func() bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /livez", func(http.ResponseWriter, *http.Request) {})
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !ready() {
			http.Error(w, "catching up, or the API is not served yet", http.StatusServiceUnavailable)
		}
	})
	return mux
}

// serve stops without draining: every request is safe to repeat, and its sender does.
func serve(ctx context.Context, server *http.Server) error {
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	var err error
	if server.TLSConfig != nil {
		err = server.ListenAndServeTLS("", "")
	} else {
		err = server.ListenAndServe()
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
