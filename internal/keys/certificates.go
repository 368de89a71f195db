package keys

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/util/cert"
)

const (
	validity = 10 * 365 * 24 * time.Hour
	// backdate allows for nodes whose clocks are behind.
	backdate = 24 * time.Hour
)

func newAuthority(name string) (map[string][]byte, error) {
	return certify(&x509.Certificate{
		Subject:  pkix.Name{CommonName: name + " CA"},
		KeyUsage: x509.KeyUsageCertSign, IsCA: true, BasicConstraintsValid: true, MaxPathLenZero: true,
	}, nil)
}

// Loopback makes a certificate for 127.0.0.1 that is its own authority, and its key. Both are PEM.
func Loopback() (certificate, key []byte, err error) {
	data, err := certify(&x509.Certificate{
		Subject: pkix.Name{CommonName: "rollstamp run"}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageCertSign, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		IsCA: true, BasicConstraintsValid: true,
	}, nil)
	return data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey], err
}

func issue(authority map[string][]byte, host string, uses ...x509.ExtKeyUsage) (map[string][]byte, error) {
	ca, err := tls.X509KeyPair(authority[corev1.TLSCertKey], authority[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, fmt.Errorf("reading the CA: %w", err)
	}
	data, err := certify(&x509.Certificate{DNSNames: []string{host}, KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: uses}, &ca)
	if err != nil {
		return nil, err
	}
	data[keyCA] = authority[corev1.TLSCertKey]
	return data, nil
}

// certify makes a key and its certificate, as the data of a TLS Secret. With no issuer it signs itself.
func certify(template *x509.Certificate, issuer *tls.Certificate) (map[string][]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-backdate), time.Now().Add(validity)
	der, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return nil, err
	}
	encodedKey, err := encodeKey(key)
	return map[string][]byte{
		corev1.TLSCertKey:       pem.EncodeToMemory(&pem.Block{Type: cert.CertificateBlockType, Bytes: der}),
		corev1.TLSPrivateKeyKey: encodedKey,
	}, err
}
