package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/query"
)

const dialTimeout = 5 * time.Second

var errNoCluster = errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")

// connect reads the kubeconfig, and asks its cluster nothing yet.
func (a *app) connect(ctx context.Context) (*cluster, error) {
	if a.db != "" {
		return a.openDB(ctx)
	}
	config, namespace, err := a.current()
	if err != nil {
		return nil, err
	}
	return a.newCluster(config, namespace)
}

func (a *app) current() (config *rest.Config, namespace string, err error) {
	loader := a.kube.ToRawKubeConfigLoader()
	config, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) || (err == nil && config.Host == clientcmd.ClusterDefaults.Server && *a.kube.APIServer == "") {
		return nil, "", errNoCluster
	}
	if err == nil {
		namespace, _, err = loader.Namespace()
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return config, namespace, nil
}

func (a *app) newCluster(config *rest.Config, namespace string) (*cluster, error) {
	config = rest.CopyConfig(config)
	config.UserAgent, config.QPS = query.UserAgent(), -1
	now, timed := clock.Steady(), rest.CopyConfig(config)
	// Clients share their connections only if they have no dialer of their own, and the CLI makes others from config as it needs them.
	timed.Dial = (&net.Dialer{Timeout: dialTimeout}).DialContext
	timed.Wrap(now.Follow)
	client, err := query.NewClient(timed)
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return &cluster{client: client, config: config, clock: now, namespace: namespace, display: a.display}, nil
}
