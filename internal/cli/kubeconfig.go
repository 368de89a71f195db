package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollstamp/rollstamp/internal/clock"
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

// effectiveKubeconfig is the user's, with the current context as the flags, or a pod's service account, make it.
func (a *app) effectiveKubeconfig() (clientcmdapi.Config, error) {
	raw, err := a.kube.ToRawKubeConfigLoader().RawConfig()
	if err != nil {
		return raw, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	raw = *raw.DeepCopy()
	// The command may pick any context, and what was asked for explicitly holds in all of them.
	for _, context := range raw.Contexts {
		context.Namespace = cmp.Or(*a.kube.Namespace, context.Namespace)
	}
	for _, user := range raw.AuthInfos {
		if *a.kube.Impersonate != "" {
			user.Impersonate, user.ImpersonateUID, user.ImpersonateGroups = *a.kube.Impersonate, *a.kube.ImpersonateUID, *a.kube.ImpersonateGroup
		}
	}
	config, namespace, err := a.current()
	if err != nil && *a.kube.Context == "" && raw.Contexts[raw.CurrentContext] == nil && len(raw.Contexts) > 0 {
		return raw, nil // the command picks a context
	} else if err != nil {
		return raw, err
	}

	const unnamed = "rollstamp"
	raw.CurrentContext = cmp.Or(*a.kube.Context, raw.CurrentContext, unnamed)
	context := cmp.Or(raw.Contexts[raw.CurrentContext], &clientcmdapi.Context{})
	context.Cluster, context.AuthInfo = cmp.Or(*a.kube.ClusterName, context.Cluster, unnamed), cmp.Or(*a.kube.AuthInfoName, context.AuthInfo, unnamed)
	context.Namespace = namespace
	server := cmp.Or(raw.Clusters[context.Cluster], &clientcmdapi.Cluster{})
	server.Server, server.TLSServerName, server.InsecureSkipTLSVerify = config.Host, config.ServerName, config.Insecure
	server.CertificateAuthority, server.CertificateAuthorityData = config.CAFile, config.CAData

	raw.Contexts[raw.CurrentContext], raw.Clusters[context.Cluster] = context, server
	user := &clientcmdapi.AuthInfo{
		ClientCertificate: config.CertFile, ClientCertificateData: config.CertData, ClientKey: config.KeyFile, ClientKeyData: config.KeyData,
		TokenFile: config.BearerTokenFile, Username: config.Username, Password: config.Password,
		Exec: config.ExecProvider, AuthProvider: config.AuthProvider,
		Impersonate: config.Impersonate.UserName, ImpersonateUID: config.Impersonate.UID,
		ImpersonateGroups: config.Impersonate.Groups, ImpersonateUserExtra: config.Impersonate.Extra,
	}
	if user.TokenFile == "" {
		user.Token = config.BearerToken
	}
	raw.AuthInfos[context.AuthInfo] = user
	return raw, nil
}
