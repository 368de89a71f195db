package ui

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestOnlyThePrintedAddressIsAnswered(t *testing.T) {
	const host = "127.0.0.1:8123"
	handler, address := New(Config{Name: "the cluster"}, host)
	_, another := New(Config{}, host)
	for url, want := range map[string]int{
		address: 200, address + "app.js": 200, address + "api/session": 200, strings.Replace(address, "127.0.0.1", "localhost", 1): 200,
		"http://" + host + "/": 403, "http://" + host + "/api/session": 403, another + "api/session": 403, address[:len(address)-2]: 403,
		strings.Replace(address, "127.0.0.1", "rebound.example", 1) + "api/session": 403,
	} {
		reply := httptest.NewRecorder()
		handler.ServeHTTP(reply, httptest.NewRequestWithContext(t.Context(), http.MethodGet, url, nil))
		require.Equal(t, want, reply.Code, url)
		require.Contains(t, reply.Header().Get("Content-Security-Policy"), "default-src 'none'")
	}
}
