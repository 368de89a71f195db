package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"

	"k8s.io/apiserver/pkg/server/dynamiccertificates"

	"github.com/rollstamp/rollstamp/internal/keys"
)

const (
	// recorderDialTimeout is short since a Service with no pod behind it may drop packets and refuse nothing.
	recorderDialTimeout = 2 * time.Second
	pingAfter           = 10 * time.Second
	// streamBuffer is what a reader that has stalled costs. With Go's 4 MiB, a few hundred would fill the connection that all share.
	streamBuffer = 64 << 10
)

var protocols = []string{"h2", "http/1.1"}

// recorderTLS admits only the webhook. Its name is checked too, since an authority of the user's signs for others as well.
func recorderTLS(ring *keys.Ring, webhookHost string) *tls.Config {
	return &tls.Config{GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		current := ring.TLS()
		return &tls.Config{
			MinVersion: tls.VersionTLS13, NextProtos: protocols, Certificates: []tls.Certificate{current.Certificate},
			ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: current.Authorities,
			VerifyConnection: func(state tls.ConnectionState) error { return state.PeerCertificates[0].VerifyHostname(webhookHost) },
		}, nil
	}}
}

// relayTransport takes the certificates anew for each connection.
func relayTransport(ring *keys.Ring, recorderHost string) http.RoundTripper {
	return &http.Transport{
		ForceAttemptHTTP2: true,
		HTTP2:             &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter, MaxReceiveBufferPerStream: streamBuffer},
		DialTLSContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			current := ring.TLS()
			dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: recorderDialTimeout}, Config: &tls.Config{
				MinVersion: tls.VersionTLS13, NextProtos: protocols, ServerName: recorderHost,
				Certificates: []tls.Certificate{current.Certificate}, RootCAs: current.Authorities,
			}}
			return dialer.DialContext(ctx, network, address)
		},
	}
}

// servingCertificate is a ring as k8s.io/apiserver takes one.
type servingCertificate struct{ ring *keys.Ring }

func (servingCertificate) Name() string { return "serving" }

func (s servingCertificate) AddListener(listener dynamiccertificates.Listener) {
	s.ring.OnChange(listener.Enqueue)
}

func (s servingCertificate) CurrentCertKeyContent() (certificate, key []byte) {
	current := s.ring.TLS()
	return current.CertPEM, current.KeyPEM
}
