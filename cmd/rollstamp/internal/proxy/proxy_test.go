package proxy

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

func TestAReplyMayBeginBeforeItsRequestHasEnded(t *testing.T) {
	echo := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.NoError(t, http.NewResponseController(w).EnableFullDuplex())
		assert.NoError(t, http.NewResponseController(w).Flush())
		_, err := io.Copy(w, r.Body)
		assert.NoError(t, err)
	}))
	defer echo.Close()
	p, err := Start(t.Context(), Options{Command: []string{"deploy"}, OnCluster: func(*rest.Config) {}, Kubeconfigs: []Kubeconfig{{
		Variable: "KUBECONFIG",
		Config: clientcmdapi.Config{
			CurrentContext: "test", Contexts: map[string]*clientcmdapi.Context{"test": {Cluster: "test", AuthInfo: "test"}},
			Clusters: map[string]*clientcmdapi.Cluster{"test": {Server: echo.URL}}, AuthInfos: map[string]*clientcmdapi.AuthInfo{"test": {Token: "secret"}},
		},
	}}})
	require.NoError(t, err)
	defer p.Close()
	variable := p.Env()[slices.IndexFunc(p.Env(), func(v string) bool { return strings.HasPrefix(v, "KUBECONFIG=") })]
	config, err := clientcmd.BuildConfigFromFlags("", strings.TrimPrefix(variable, "KUBECONFIG="))
	require.NoError(t, err)
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)

	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	unsent, sending := io.Pipe()
	context.AfterFunc(ctx, func() { sending.CloseWithError(ctx.Err()) })
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, config.Host+"/echo", io.MultiReader(strings.NewReader("first, "), unsent))
	require.NoError(t, err)
	response, err := client.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	_, err = io.WriteString(sending, "last")
	require.NoError(t, err)
	require.NoError(t, sending.Close())
	echoed, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Equal(t, "first, last", string(echoed))
}
