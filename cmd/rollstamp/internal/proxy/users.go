package proxy

import (
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"strings"
	"sync"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/client-go/transport"
)

var errNoCredentials = errors.New("this proxy serves only the command that rollstamp run started")

// users decides with whose rights a request goes on. A plain token is passed
// through, so the proxy adds no right. Any other credential stays with the
// proxy, which uses it only for a caller who shows a secret made for this run.
type users struct {
	original *clientcmdapi.Config
	access   clientcmd.ConfigAccess
	secrets  map[string]string

	mu     sync.Mutex
	routes map[string]*route
}

// route is a way to one cluster as one identity.
type route struct {
	url           *url.URL
	transport     http.RoundTripper
	forwardsToken bool
	// config acts as the same identity without the proxy, and renews its own credentials.
	config *rest.Config
	used   sync.Once
}

// newUsers replaces, in the substitute kubeconfig, each credential that cannot be passed through.
func newUsers(original, substitute *clientcmdapi.Config, access clientcmd.ConfigAccess) *users {
	u := &users{original: original, access: access, secrets: map[string]string{}, routes: map[string]*route{}}
	for _, context := range substitute.Contexts {
		if substitute.AuthInfos[context.AuthInfo] == nil {
			context.AuthInfo = "rollstamp-anonymous"
			substitute.AuthInfos[context.AuthInfo] = &clientcmdapi.AuthInfo{}
		}
	}
	for name, user := range substitute.AuthInfos {
		if hasOnlyToken(user) {
			continue
		}
		u.secrets[name] = rand.Text()
		substitute.AuthInfos[name] = &clientcmdapi.AuthInfo{
			Token:       u.secrets[name],
			Impersonate: user.Impersonate, ImpersonateUID: user.ImpersonateUID,
			ImpersonateGroups: user.ImpersonateGroups, ImpersonateUserExtra: user.ImpersonateUserExtra,
		}
	}
	return u
}

func hasOnlyToken(user *clientcmdapi.AuthInfo) bool {
	return (user.Token != "" || user.TokenFile != "") &&
		user.ClientCertificate == "" && len(user.ClientCertificateData) == 0 && user.Exec == nil && user.AuthProvider == nil
}

func (u *users) route(cluster string, header http.Header) (*route, error) {
	token, isBearer := strings.CutPrefix(header.Get("Authorization"), "Bearer ")
	if !isBearer || token == "" {
		return nil, errNoCredentials
	}
	as := rest.ImpersonationConfig{
		UserName: header.Get(transport.ImpersonateUserHeader),
		UID:      header.Get(transport.ImpersonateUIDHeader),
		Groups:   header.Values(transport.ImpersonateGroupHeader),
	}
	key := fmt.Sprintf("%q %q %q", cluster, token, as)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.routes[key] == nil {
		r, err := u.newRoute(cluster, token, as)
		if err != nil {
			return nil, err
		}
		u.routes[key] = r
	}
	return u.routes[key], nil
}

func (u *users) newRoute(cluster, token string, as rest.ImpersonationConfig) (*route, error) {
	user, held := u.identify(token)
	config, err := clientcmd.NewNonInteractiveClientConfig(clientcmdapi.Config{
		Clusters: u.original.Clusters, AuthInfos: u.original.AuthInfos,
		Contexts: map[string]*clientcmdapi.Context{"run": {Cluster: cluster, AuthInfo: user}},
	}, "run", &clientcmd.ConfigOverrides{}, u.access).ClientConfig()
	if err != nil {
		return nil, err
	}
	secure := rest.IsConfigTransportTLS(*config)
	// A cluster without TLS takes no token, so one that is not in the kubeconfig would prove nothing.
	if user == "" && !held && !secure {
		return nil, errNoCredentials
	}
	r := &route{config: config, forwardsToken: !held && secure}

	forward := rest.AnonymousClientConfig(config)
	if held {
		forward = rest.CopyConfig(config)
		forward.Impersonate = rest.ImpersonationConfig{}
	} else if user == "" {
		config.BearerToken = token
	}
	if as.UserName != config.Impersonate.UserName {
		config.Impersonate = as
	}
	// exec and port-forward upgrade their connection, which HTTP/2 cannot.
	forward.NextProtos = []string{"http/1.1"}
	if r.transport, err = rest.TransportFor(forward); err != nil {
		return nil, err
	}
	r.url, _, err = rest.DefaultServerUrlFor(config)
	return r, err
}

// identify returns the kubeconfig's user that a token stands for, if any, and whether the proxy holds that user's credentials.
func (u *users) identify(token string) (user string, held bool) {
	equal := func(known string) bool { return subtle.ConstantTimeCompare([]byte(known), []byte(token)) == 1 }
	for name, secret := range u.secrets {
		if equal(secret) {
			if u.original.AuthInfos[name] == nil {
				name = ""
			}
			return name, true
		}
	}
	for name, info := range u.original.AuthInfos {
		inFile, _ := os.ReadFile(info.TokenFile) // most users have none
		if hasOnlyToken(info) && (equal(info.Token) || equal(strings.TrimSpace(string(inFile)))) {
			return name, false
		}
	}
	return "", false
}
