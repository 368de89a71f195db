// Package keys keeps an installation's signing key and certificates in Secrets,
// and follows those Secrets, so that any of them can change with no restart.
//
// The recorder makes the signing key, and only after it has opened its store.
// So no stamp is ever older than the history that should hold it.
package keys

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
)

// The data keys in the Secrets, besides tls.crt and tls.key.
const (
	keySigning = "signing.key"
	keyPublic  = "public.pem"
	keyPath    = "path"
	keyCA      = "ca.crt"
)

// secretClient is a part of client-go's SecretInterface, whose package the CLI does not import.
type secretClient interface {
	listwatch.Source[*corev1.SecretList]
	Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error)
	Create(context.Context, *corev1.Secret, metav1.CreateOptions) (*corev1.Secret, error)
	Update(context.Context, *corev1.Secret, metav1.UpdateOptions) (*corev1.Secret, error)
}

// Secrets locates one installation's Secrets.
type Secrets struct {
	Client          secretClient
	Namespace, Name string
	// WebhookTLS and RecorderTLS name the Secrets with the two certificates.
	WebhookTLS, RecorderTLS string
}

// RecorderHost is the name in the recorder's certificate, which is that of its Service.
func (v Secrets) RecorderHost() string { return v.Name + "-recorder." + v.Namespace + ".svc" }

// WebhookHost is the name in the webhook's certificate, which is that of its Service.
func (v Secrets) WebhookHost() string { return v.Name + "." + v.Namespace + ".svc" }

func (v Secrets) signingSecret() string { return v.Name + "-signing" }
func (v Secrets) caSecret() string      { return v.Name + "-ca" }

// Signing is what stamps are made and checked with.
type Signing struct {
	Key ed25519.PrivateKey
	// Public has every key that has ever signed, so that old stamps still verify.
	Public []ed25519.PublicKey
	// Path is the secret part of the admission URL.
	Path string
}

// TLS is one server's certificate, and the certificate authorities that both servers trust.
type TLS struct {
	CertPEM, KeyPEM, CAPEM []byte
	Certificate            tls.Certificate
	Authorities            *x509.CertPool
}

func parseSigning(data map[string][]byte) (*Signing, error) {
	parsed, _ := keyutil.ParsePrivateKeyPEM(data[keySigning])
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok || len(data[keyPath]) == 0 {
		return nil, fmt.Errorf("it needs an Ed25519 key in %q and a value in %q", keySigning, keyPath)
	}
	s := &Signing{Key: key, Public: []ed25519.PublicKey{key.Public().(ed25519.PublicKey)}, Path: string(data[keyPath])}
	for block, rest := pem.Decode(data[keyPublic]); block != nil; block, rest = pem.Decode(rest) {
		parsed, err := x509.ParsePKIXPublicKey(block.Bytes)
		public, ok := parsed.(ed25519.PublicKey)
		if !ok {
			return nil, errors.Join(fmt.Errorf("%q holds something other than Ed25519 public keys", keyPublic), err)
		}
		s.Public = append(s.Public, public)
	}
	return s, nil
}

func parseTLS(data map[string][]byte) (*TLS, error) {
	t := &TLS{CertPEM: data[corev1.TLSCertKey], KeyPEM: data[corev1.TLSPrivateKeyKey], CAPEM: data[keyCA]}
	var err error
	if t.Certificate, err = tls.X509KeyPair(t.CertPEM, t.KeyPEM); err != nil {
		return nil, err
	}
	if t.Authorities, err = cert.NewPoolFromBytes(t.CAPEM); err != nil {
		return nil, fmt.Errorf("reading %s: %w", keyCA, err)
	}
	return t, nil
}
