package proxy

import (
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAConnectionFromThePortOfAnEarlierOneIsAskedAboutAgain(t *testing.T) {
	var a appliers
	for _, verb := range []string{"plan", "apply"} {
		connection, _ := net.Pipe()
		request := httptest.NewRequestWithContext(withConnection(t.Context(), connection), http.MethodGet, "/", nil)
		request.Header.Set("User-Agent", "HashiCorp/1.0 Terraform/1.9.0")
		a.command = []string{"terraform", verb}
		require.Equal(t, verb == "apply", a.applies(request))
	}
}
