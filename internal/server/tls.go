package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"github.com/rollstamp/rollstamp/internal/server/keys"
)

const (
	// recorderDialTimeout is short since a Service with no pod behind it may drop packets and refuse nothing.
	recorderDialTimeout = 2 * time.Second
	pingAfter           = 10 * time.Second
	// streamBuffer is how much data a stalled reader can leave buffered.
	// With Go's default of 4 MiB, a few hundred stalled readers would block the HTTP/2 connection that all streams share.
	streamBuffer = 64 << 10
)

var protocols = []string{"h2", "http/1.1"}

// RecorderTLS returns the recorder's server configuration, which accepts only the webhook's client certificate.
// The host name is checked too, since a CA that the user provides may sign for other services as well.
func RecorderTLS(keyring *keys.Keyring, webhookHost string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := keyring.TLS()
		return &tls.Config{
			MinVersion: tls.VersionTLS13, NextProtos: protocols, Certificates: []tls.Certificate{current.Certificate},
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: current.Authorities,
			VerifyConnection: func(state tls.ConnectionState) error { return state.PeerCertificates[0].VerifyHostname(webhookHost) },
		}, nil
	}}
}

// RecorderTransport returns the webhook's transport to the recorder. It reads the current certificates for each new connection.
func RecorderTransport(keyring *keys.Keyring, recorderHost string) http.RoundTripper {
	return &http.Transport{
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter, MaxReceiveBufferPerStream: streamBuffer},
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			current := keyring.TLS()
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: recorderDialTimeout}, Config: &tls.Config{
				MinVersion: tls.VersionTLS13, NextProtos: protocols, ServerName: recorderHost,
				Certificates: []tls.Certificate{current.Certificate}, RootCAs: current.Authorities,
			}}
			return dialer.DialContext(ctx, network, address)
		},
	}
}
