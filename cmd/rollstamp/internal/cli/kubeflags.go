package cli

import (
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
)

// kubeFlags are kubectl's connection flags. The package genericclioptions has them too, and would take as long to initialize as a third of the CLI.
type kubeFlags struct {
	clientcmd.ConfigOverrides
	rules *clientcmd.ClientConfigLoadingRules
	// loader reads the kubeconfig once, at its first use.
	loader clientcmd.ClientConfig
}

func newKubeFlags() *kubeFlags {
	k := &kubeFlags{rules: clientcmd.NewDefaultClientConfigLoadingRules()}
	k.rules.DefaultClientConfig, k.ClusterDefaults = &clientcmd.DefaultClientConfig, clientcmd.ClusterDefaults
	k.loader = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(k.rules, &k.ConfigOverrides)
	return k
}

func (k *kubeFlags) addFlags(flags *pflag.FlagSet) {
	names := clientcmd.RecommendedConfigOverrideFlags("")
	names.ClusterOverrideFlags.APIServer.ShortName = "s"
	// A flag with no name is left out.
	names.Timeout.LongName, names.AuthOverrideFlags.Username.LongName, names.AuthOverrideFlags.Password.LongName = "", "", ""
	clientcmd.BindOverrideFlags(&k.ConfigOverrides, flags, names)
	flags.StringVar(&k.rules.ExplicitPath, clientcmd.RecommendedConfigPathFlag, "", "The kubeconfig file to use")
	flags.Func("as-user-extra", "KEY=VALUE of the user to impersonate; can be repeated", k.addUserExtra)
}

// addUserExtra ignores a text with no equals sign, as kubectl does.
func (k *kubeFlags) addUserExtra(text string) error {
	if key, value, found := strings.Cut(text, "="); found {
		if k.AuthInfo.ImpersonateUserExtra == nil {
			k.AuthInfo.ImpersonateUserExtra = map[string][]string{}
		}
		k.AuthInfo.ImpersonateUserExtra[key] = append(k.AuthInfo.ImpersonateUserExtra[key], value)
	}
	return nil
}
