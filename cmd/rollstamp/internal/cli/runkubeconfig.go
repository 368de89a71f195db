package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/util/homedir"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
)

// commandKubeconfigs returns the kubeconfigs that a command under `run` may use.
func (a *app) commandKubeconfigs() ([]proxy.Kubeconfig, error) {
	var all []proxy.Kubeconfig
	// Terraform's providers read these in place of KUBECONFIG. With KUBE_HOST they go to that server, and need the file's own credentials.
	for variable, paths := range map[string][]string{"KUBE_CONFIG_PATH": {os.Getenv("KUBE_CONFIG_PATH")}, "KUBE_CONFIG_PATHS": filepath.SplitList(os.Getenv("KUBE_CONFIG_PATHS"))} {
		if os.Getenv(variable) == "" || os.Getenv("KUBE_HOST") != "" {
			continue
		}
		kubeconfig, err := readProviderKubeconfig(variable, paths)
		if errors.Is(err, fs.ErrNotExist) {
			continue // the command may be about to write it
		} else if err != nil {
			return nil, fmt.Errorf("cannot use the kubeconfig in %s: %w", variable, err)
		}
		a.impersonateIn(&kubeconfig.Config)
		all = append(all, kubeconfig)
	}
	usual, err := a.effectiveKubeconfig()
	if errors.Is(err, errNoCluster) && len(all) > 0 {
		return all, nil
	}
	return append(all, proxy.Kubeconfig{Config: usual, Variable: clientcmd.RecommendedConfigPathEnvVar, Access: a.kube.loader.ConfigAccess()}), err
}

// readProviderKubeconfig reads files as the provider would. So --context and --kubeconfig, which it knows nothing of, change nothing here.
func readProviderKubeconfig(variable string, paths []string) (proxy.Kubeconfig, error) {
	for i, path := range paths {
		if rest, inHome := strings.CutPrefix(path, "~/"); inHome {
			paths[i] = filepath.Join(homedir.HomeDir(), rest)
		}
		if _, err := os.Stat(paths[i]); err != nil {
			return proxy.Kubeconfig{}, err
		}
	}
	rules := &clientcmd.ClientConfigLoadingRules{Precedence: paths}
	config, err := rules.Load()
	if err != nil {
		return proxy.Kubeconfig{}, err
	}
	return proxy.Kubeconfig{Config: *config, Variable: variable, Access: rules}, nil
}

func (a *app) impersonateIn(config *clientcmdapi.Config) {
	for _, user := range config.AuthInfos {
		if a.kube.AuthInfo.Impersonate != "" {
			user.Impersonate, user.ImpersonateUID, user.ImpersonateGroups = a.kube.AuthInfo.Impersonate, a.kube.AuthInfo.ImpersonateUID, a.kube.AuthInfo.ImpersonateGroups
		}
	}
}

// effectiveKubeconfig returns the user's kubeconfig, with the flags or a pod's service account applied to the current context.
func (a *app) effectiveKubeconfig() (clientcmdapi.Config, error) {
	raw, err := a.kube.loader.RawConfig()
	if err != nil {
		return raw, fmt.Errorf("cannot use the kubeconfig: %w", err)
	}
	raw = *raw.DeepCopy()
	// The command may pick any context, so -n and --as are applied to all of them.
	for _, context := range raw.Contexts {
		context.Namespace = cmp.Or(a.kube.Context.Namespace, context.Namespace)
	}
	a.impersonateIn(&raw)
	config, namespace, err := a.current()
	if err != nil && a.kube.CurrentContext == "" && raw.Contexts[raw.CurrentContext] == nil && len(raw.Contexts) > 0 {
		return raw, nil // the command picks a context
	} else if err != nil {
		return raw, err
	}

	const unnamed = "rollstamp"
	raw.CurrentContext = cmp.Or(a.kube.CurrentContext, raw.CurrentContext, unnamed)
	context := cmp.Or(raw.Contexts[raw.CurrentContext], &clientcmdapi.Context{})
	context.Cluster, context.AuthInfo = cmp.Or(a.kube.Context.Cluster, context.Cluster, unnamed), cmp.Or(a.kube.Context.AuthInfo, context.AuthInfo, unnamed)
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
