// Package keys keeps an installation's signing key and certificates in Secrets.
//
// The recorder makes them, and only after it has opened its store. So no stamp
// is ever older than the history that should hold it.
package keys

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/keyutil"
)

// The Secrets' names follow the installation's, and these are their keys beside those of a TLS Secret.
const (
	suffixSigning  = "-signing"
	suffixCA       = "-ca"
	suffixWebhook  = "-webhook-tls"
	suffixRecorder = "-recorder-tls"

	keySigning = "signing.key"
	keyPath    = "path"
	keyCA      = "ca.crt"
)

// Vault is where one installation's Secrets are.
type Vault struct {
	Secrets         corev1client.SecretInterface
	Namespace, Name string
}

// Keys is what one server needs.
type Keys struct {
	Signing ed25519.PrivateKey
	// Path is the secret part of the admission URL.
	Path string
	// Cert and Key are this server's, and CA vouches for both servers. All three are PEM.
	Cert, Key, CA []byte
}

// RecorderHost is the name in the recorder's certificate, which is that of its Service.
func (v Vault) RecorderHost() string { return v.Name + "-recorder." + v.Namespace + ".svc" }

func (v Vault) webhookHost() string { return v.Name + "." + v.Namespace + ".svc" }

// ForWebhook reads the webhook's keys. It fails with NotFound until the recorder has made them.
func (v Vault) ForWebhook(ctx context.Context) (*Keys, error) {
	return v.read(ctx, suffixWebhook)
}

// ForRecorder makes whichever Secrets are missing, and reads the recorder's keys.
func (v Vault) ForRecorder(ctx context.Context) (*Keys, error) {
	ca, err := v.ensure(ctx, suffixCA, corev1.SecretTypeTLS, func() (map[string][]byte, error) { return newAuthority(v.Name) })
	if err != nil {
		return nil, err
	}
	for suffix, create := range map[string]func() (map[string][]byte, error){
		// Only the webhook's certificate is good for a client, so only the webhook can call the recorder.
		suffixWebhook: func() (map[string][]byte, error) {
			return issue(ca, v.webhookHost(), x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth)
		},
		suffixRecorder: func() (map[string][]byte, error) { return issue(ca, v.RecorderHost(), x509.ExtKeyUsageServerAuth) },
	} {
		if _, err := v.ensure(ctx, suffix, corev1.SecretTypeTLS, create); err != nil {
			return nil, err
		}
	}
	if _, err := v.ensure(ctx, suffixSigning, corev1.SecretTypeOpaque, newSigning); err != nil {
		return nil, err
	}
	return v.read(ctx, suffixRecorder)
}

func (v Vault) ensure(ctx context.Context, suffix string, kind corev1.SecretType, create func() (map[string][]byte, error)) (map[string][]byte, error) {
	name := v.Name + suffix
	secret, err := v.Secrets.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		secret = &corev1.Secret{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "rollstamp"}},
			Type:       kind,
		}
		if secret.Data, err = create(); err == nil {
			secret, err = v.Secrets.Create(ctx, secret, metav1.CreateOptions{})
		}
	}
	if err != nil {
		return nil, fmt.Errorf("preparing Secret %s: %w", name, err)
	}
	return secret.Data, nil
}

func (v Vault) read(ctx context.Context, tlsSuffix string) (*Keys, error) {
	signing, err := v.Secrets.Get(ctx, v.Name+suffixSigning, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	tls, err := v.Secrets.Get(ctx, v.Name+tlsSuffix, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	parsed, _ := keyutil.ParsePrivateKeyPEM(signing.Data[keySigning])
	key, ok := parsed.(ed25519.PrivateKey)
	if !ok || len(signing.Data[keyPath]) == 0 {
		return nil, fmt.Errorf("the Secret %s needs an Ed25519 key in %q and a value in %q", signing.Name, keySigning, keyPath)
	}
	return &Keys{
		Signing: key, Path: string(signing.Data[keyPath]),
		Cert: tls.Data[corev1.TLSCertKey], Key: tls.Data[corev1.TLSPrivateKeyKey], CA: tls.Data[keyCA],
	}, nil
}

func newSigning() (map[string][]byte, error) {
	_, key, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	encoded, err := encodeKey(key)
	// The API server takes only lower case in a webhook's path.
	path := make([]byte, 24)
	_, _ = rand.Read(path) // it never fails
	return map[string][]byte{keySigning: encoded, keyPath: fmt.Appendf(nil, "%x", path)}, err
}

func encodeKey(key any) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	return pem.EncodeToMemory(&pem.Block{Type: keyutil.PrivateKeyBlockType, Bytes: der}), err
}
