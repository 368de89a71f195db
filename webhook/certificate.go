package webhook

import (
	"k8s.io/apiserver/pkg/server/dynamiccertificates"

	"github.com/rollstamp/rollstamp/internal/server/keys"
)

// servingCertificate adapts a Keyring to [dynamiccertificates.CertKeyContentProvider].
type servingCertificate struct{ keyring *keys.Keyring }

func (servingCertificate) Name() string { return "serving" }

func (s servingCertificate) AddListener(listener dynamiccertificates.Listener) {
	s.keyring.OnChange(listener.Enqueue)
}

func (s servingCertificate) CurrentCertKeyContent() (certificate, key []byte) {
	current := s.keyring.TLS()
	return current.CertPEM, current.KeyPEM
}
