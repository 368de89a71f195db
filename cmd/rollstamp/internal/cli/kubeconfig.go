package cli

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollstamp/rollstamp/query"
)

var errNoCluster = errors.New("no cluster is configured; set KUBECONFIG or pass --kubeconfig")

// cluster is where a command reads records: a live cluster, a backup or a database.
type cluster struct {
	*query.Client
	// namespace comes from -n or from the kubeconfig.
	namespace string
	// db is empty for a real cluster.
	db string
}

// connect opens the source that --db names, or else returns a client for the kubeconfig's cluster without sending a request.
func (a *app) connect(ctx context.Context) (*cluster, error) {
	if a.db != "" {
		return a.openDB(ctx)
	}
	config, namespace, err := a.current()
	if err != nil {
		return nil, err
	}
	client, err := a.newClient(config, namespace)
	return &cluster{Client: client, namespace: namespace}, err
}

func (a *app) newClient(config *rest.Config, namespace string) (*query.Client, error) {
	client, err := query.New(config, a.clientOptions(namespace))
	if err != nil {
		return nil, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	return client, nil
}

func (a *app) clientOptions(namespace string) query.Options {
	return query.Options{
		Namespace: namespace, OnNotice: func(text string) { a.display.say("%s", text) },
		Standalone: a.standalone.mode, Kinds: a.standalone.kinds,
	}
}

func (a *app) current() (config *rest.Config, namespace string, err error) {
	loader := a.kube.loader
	config, err = loader.ClientConfig()
	if clientcmd.IsEmptyConfig(err) || (err == nil && config.Host == clientcmd.ClusterDefaults.Server && a.kube.ClusterInfo.Server == "") {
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
