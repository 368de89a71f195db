package proxy

import (
	"context"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// usesCurrentContext reports whether a command is sure to talk to the current context's cluster, as its user.
func usesCurrentContext(command []string) bool {
	choosesOther := func(argument string) bool {
		return strings.HasPrefix(argument, "--") && slices.ContainsFunc([]string{"context", "cluster", "user", "token", "-as"}, func(word string) bool { return strings.Contains(argument, word) })
	}
	return len(command) > 0 && filepath.Base(command[0]) == "kubectl" && !slices.ContainsFunc(command, choosesOther)
}

// connect opens the connection to the current context's cluster while the command is still starting. The command's own requests report any error.
func (p *Proxy) connect(ctx context.Context, users *users, substitute *clientcmdapi.Config) {
	current := substitute.Contexts[substitute.CurrentContext]
	if current == nil {
		return
	}
	// A plugin may ask the user to log in, which has to wait until the command needs it.
	own, user := users.original.AuthInfos[current.AuthInfo], substitute.AuthInfos[current.AuthInfo]
	if own == nil || own.Exec != nil || own.AuthProvider != nil || own.Impersonate != "" {
		return
	}
	route, err := users.route(current.Cluster, http.Header{"Authorization": {"Bearer " + user.Token}})
	if err != nil {
		return
	}
	route.used.Do(func() { p.writeLog.options.OnCluster(route.config) })
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, route.url.JoinPath("version").String(), nil)
	if err != nil {
		return
	}
	if route.forwardsToken {
		request.Header.Set("Authorization", "Bearer "+user.Token)
	}
	if response, err := route.transport.RoundTrip(request); err == nil {
		_, _ = io.Copy(io.Discard, response.Body) // only a connection whose reply has been read is used again
		_ = response.Body.Close()
	}
}
