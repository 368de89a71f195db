package harness

import (
	"path/filepath"
	"strings"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Grant gives a user a cluster role in this namespace, and waits until it takes effect.
func (s *Space) Grant(role string, users ...string) {
	s.Helper()
	args := []string{"create", "rolebinding", strings.ReplaceAll(role+"-"+users[0], ":", "-"), "--clusterrole", role}
	for _, user := range users {
		args = append(args, "--user", user)
	}
	s.Kubectl(args...)
	resource := "rolloutrecords.rollstamp.dev"
	if s.Env.Bare {
		resource = "deployments"
	}
	s.Eventually("the right to take effect", func() bool {
		return s.Run("", s.Env.Kubectl, "auth", "can-i", "watch", resource, "--as", users[0]).Code == 0
	})
}

// ServiceAccount makes one named ci with a cluster role here. It returns its user name, and the variable for its kubeconfig.
func (s *Space) ServiceAccount(role string) (user, kubeconfig string) {
	s.Kubectl("create", "serviceaccount", "ci")
	user = "system:serviceaccount:" + s.Namespace + ":ci"
	s.Grant(role, user)
	return user, s.KubeconfigOf(&clientcmdapi.AuthInfo{Token: strings.TrimSpace(s.Kubectl("create", "token", "ci"))})
}

// KubeconfigOf writes a kubeconfig for a user, or the administrator, in this namespace. It returns the variable that names it.
func (s *Space) KubeconfigOf(user *clientcmdapi.AuthInfo) string {
	config, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: s.Env.Kubeconfig}).Load()
	require.NoError(s, err)
	context := config.Contexts[config.CurrentContext]
	context.Namespace = s.Namespace
	if user != nil {
		config.AuthInfos = map[string]*clientcmdapi.AuthInfo{context.AuthInfo: user}
	}
	path := filepath.Join(s.TempDir(), "kubeconfig")
	require.NoError(s, clientcmd.WriteToFile(*config, path))
	return "KUBECONFIG=" + path
}
