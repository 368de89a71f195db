package keys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"
)

const (
	year = 365 * 24 * time.Hour
	// backdate allows for nodes whose clocks are behind.
	backdate = 24 * time.Hour
)

func newAuthority(now time.Time) (secretData, error) {
	return certify(&x509.Certificate{
		Subject:  pkix.Name{CommonName: "Rollstamp CA"},
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil, now, 10*year)
}

func issue(ca *tls.Certificate, host string, now time.Time) (secretData, error) {
	return certify(&x509.Certificate{
		DNSNames: []string{host}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, ca, now, year)
}

// Loopback makes a certificate for 127.0.0.1 that is its own authority, and its key. Both are PEM.
func Loopback() (certificate, key []byte, err error) {
	data, err := certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: "rollstamp run"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA: true, BasicConstraintsValid: true,
	}, nil, time.Now(), year)
	return data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], err
}

// certify makes a key and its certificate, as the data of a TLS Secret. With no issuer it signs itself.
func certify(template *x509.Certificate, issuer *tls.Certificate, now time.Time, life time.Duration) (secretData, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = now.Add(-backdate), now.Add(life)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	encodedKey, err := encodeKey(key)
	return secretData{
		corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}),
		corev1.TLSPrivateKeyKey: encodedKey,
	}, err
}

func encodeKey(key any) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der}), err
}
