//go:build e2e && full

package e2e

import (
	"net"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func (r release) nodeAddress() string {
	return r.Kubectl("get", "nodes", "-o", `jsonpath={.items[0].status.addresses[?(@.type=="InternalIP")].address}`)
}

// notify has the chart's recorder send to a receiver on the node.
func (r release) notify() {
	ids := make(chan string, 16)
	receiver := httptest.NewUnstartedServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { ids <- r.Header.Get("Webhook-Id") }))
	listener, err := new(net.ListenConfig).Listen(r.Context(), "tcp", net.JoinHostPort(r.nodeAddress(), "0"))
	require.NoError(r, err)
	require.NoError(r, receiver.Listener.Close())
	receiver.Listener = listener
	receiver.Start()
	defer receiver.Close()

	r.Kubectl("create", "secret", "generic", "bus", "--from-literal=url="+receiver.URL, "--from-literal=hmac=key")
	r.apply(strings.Fields(`notifications.sinks[0].name=bus notifications.sinks[0].type=cloudevents notifications.sinks[0].secret=bus
		notifications.sinks[0].namespaces[0]=` + r.tenant.Namespace + `
		notifications.sinks[1].name=chat notifications.sinks[1].type=slack notifications.sinks[1].secret=not-there`)...)
	id := r.tenant.Roll(harness.App{Image: r.Image(9)}).Name
	r.Eventually("the message", func() bool { return len(ids) > 0 })
	require.Equal(r, id+"-end", <-ids)
	require.Contains(r, r.tenant.Kubectl("describe", "deploy/web"), "Rollout "+id)
	r.apply() // or the sink with no Secret would raise its alert
}
