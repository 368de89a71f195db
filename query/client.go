package query

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/kube/restore"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/query/internal/fleet"
	"github.com/rollstamp/rollstamp/store"
)

// Options are the settings of a [Client].
type Options struct {
	// Namespace is where workloads are looked up. An ID is looked up there first, and then in other namespaces. Empty means "default".
	Namespace string
	// OnNotice, if set, receives one-line messages for the user, such as about an outage. It can be called from several goroutines.
	OnNotice func(text string)
	// Standalone says when a client from [New] judges by itself. Call [Client.Close] to end the watches that this starts.
	Standalone StandaloneMode
	// Kinds is what it then judges: the chart's value kinds, as YAML or JSON. Empty means Kubernetes' own kinds and both presets.
	Kinds string
}

// Client looks up rollouts in one cluster, backup or database. It is safe for concurrent use.
type Client struct {
	source source
	// clock tells the time that records are dated by.
	clock     *clock.Clock
	namespace string
	onNotice  func(string)
	// patient makes the client retry a failed request until its context ends.
	patient bool
	// reached is true once the source has answered at all.
	reached    *atomic.Bool
	kinds      *judgedKinds
	lookAheads *lookAheads
	// choice is nil for a backup or a database.
	choice *standaloneChoice
}

const dialTimeout = 5 * time.Second

// New returns a client for a cluster, without sending a request. The view role in a namespace is enough for everything but an undo.
func New(config *rest.Config, options Options) (*Client, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS = protocol.UserAgent(), -1
	now, timed := clock.Steady(), rest.CopyConfig(config)
	// client-go shares connections only between clients without a custom dialer.
	// So the dialer goes on a copy, and config stays as it is for the clients that are created later.
	if timed.Dial == nil {
		timed.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	}
	timed.Wrap(now.Follow)
	client, err := protocol.NewClient(timed)
	if err != nil {
		return nil, err
	}
	c := newClient(&clusterSource{Source: client, absent: client.Absent, config: config}, now, options)
	c.choice = &standaloneChoice{mode: options.Standalone, judged: kinds.WithPresets, config: config, absent: client.Absent, turn: make(chan struct{}, 1)}
	if options.Kinds != "" {
		if c.choice.judged, err = kinds.ParseValues(options.Kinds); err != nil {
			return nil, err
		}
	}
	return c, nil
}

// FromFile returns a client for a backup that [store.OpenReadOnly] has opened.
func FromFile(history *store.File, options Options) *Client {
	return newClient(&fileSource{storedSource{backend.Offline(&history.History), history.String()}}, clock.Steady(), options)
}

// FromDatabase returns a client that reads the named clusters' histories as one, or all histories if no cluster is named.
// Its watches end with ctx. It fails if any of those histories cannot be read.
func FromDatabase(ctx context.Context, database *store.Database, clusters []string, options Options) (*Client, error) {
	all, err := fleet.Open(ctx, database, clusters)
	if err != nil {
		return nil, err
	}
	return newClient(&databaseSource{storedSource{all, database.String()}, all}, clock.Steady(), options), nil
}

func newClient(from source, now *clock.Clock, options Options) *Client {
	return &Client{
		source: from, clock: now, namespace: cmp.Or(options.Namespace, metav1.NamespaceDefault), onNotice: options.OnNotice, reached: &atomic.Bool{}, kinds: &judgedKinds{},
		lookAheads: &lookAheads{byWorkload: map[types.UID]*lookAhead{}},
	}
}

// String returns the address of the cluster, the path of the backup, or the database without its password.
func (c *Client) String() string { return c.source.String() }

// Clusters returns the names of the clusters that a client from [FromDatabase] reads. It returns nil for any other client.
func (c *Client) Clusters() []string { return c.source.clusters() }

// Now returns the time by the clock that dates the records, which for a cluster is that of its API server.
func (c *Client) Now() time.Time { return c.clock.Now() }

func (c *Client) patiently() *Client {
	patient := *c
	patient.patient = true
	return &patient
}

func (c *Client) say(format string, args ...any) {
	if c.onNotice != nil {
		c.onNotice(fmt.Sprintf(format, args...))
	}
}

// readWorkload reads the workload of a record from Kubernetes itself.
func (c *Client) readWorkload(ctx context.Context, r *v1.RolloutRecord) (*restore.Live, error) {
	config, err := c.source.kubeconfig()
	if err != nil {
		return nil, err
	}
	kind, err := c.kindOf(ctx, r.Spec.Workload)
	if err != nil {
		return nil, err
	}
	return restore.Client{Config: config}.Get(ctx, kind, r)
}
