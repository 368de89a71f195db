package keys

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/keyutil"
	"k8s.io/klog/v2"
)

const (
	// annotationRotate on the signing Secret asks for a new key. It is removed once there is one.
	annotationRotate = "rollstamp.dev/rotate"

	checkInterval = time.Hour
	retryInterval = time.Second
)

// Rotator makes and renews an installation's Secrets. Only the recorder runs one.
type Rotator struct {
	Secrets
	// Keyring is the recorder's keyring. It is given a new public key before any webhook can sign with that key.
	Keyring *Keyring
	// Certificates is false if something else, such as cert-manager, provides the TLS certificates.
	Certificates bool
	// Delay is how long each step of a change of authority is given to reach every server.
	Delay time.Duration
}

// Run creates and renews the Secrets until the context ends.
func (k Rotator) Run(ctx context.Context) {
	changed := make(chan struct{}, 1)
	names := []string{k.signingSecret()}
	if k.Certificates {
		names = append(names, k.caSecret(), k.WebhookTLS, k.RecorderTLS)
	}
	for _, name := range names {
		go k.watch(ctx, name, func(*corev1.Secret) {
			select {
			case changed <- struct{}{}:
			default:
			}
		})
	}
	// A write that returned an error may still have been stored, so each retry offers the same key.
	var offered ed25519.PrivateKey
	for {
		if offered == nil {
			_, offered, _ = ed25519.GenerateKey(nil) // it never fails
		}
		next, err := checkInterval, k.keepSigning(ctx, offered)
		if err == nil {
			offered = nil
		}
		if k.Certificates {
			midway, certificatesErr := k.keepCertificates(ctx, time.Now())
			if err = errors.Join(err, certificatesErr); midway {
				next = retryInterval
			}
		}
		if err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot keep the Secrets; trying again")
			next = retryInterval
		}
		select {
		case <-changed:
		case <-time.After(next):
		case <-ctx.Done():
			return
		}
	}
}

// read returns a Secret, or an empty one to be created.
func (k Rotator) read(ctx context.Context, name string, kind corev1.SecretType) (*corev1.Secret, error) {
	secret, err := k.Client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		meta := metav1.ObjectMeta{Name: name, Labels: map[string]string{"app.kubernetes.io/managed-by": "rollstamp"}}
		return &corev1.Secret{ObjectMeta: meta, Type: kind}, nil
	}
	return secret, err
}

func (k Rotator) write(ctx context.Context, secret *corev1.Secret, data map[string][]byte) (err error) {
	if equality.Semantic.DeepEqual(secret.Data, data) {
		return nil
	}
	if secret.Data = data; secret.ResourceVersion == "" {
		_, err = k.Client.Create(ctx, secret, metav1.CreateOptions{})
	} else {
		_, err = k.Client.Update(ctx, secret, metav1.UpdateOptions{})
	}
	if err != nil {
		return fmt.Errorf("writing Secret %s: %w", secret.Name, err)
	}
	klog.InfoS("Wrote a Secret", "name", secret.Name)
	return nil
}

// keepSigning stores key as the signing key, if the Secret has none or asks for a rotation.
func (k Rotator) keepSigning(ctx context.Context, key ed25519.PrivateKey) error {
	secret, err := k.read(ctx, k.signingSecret(), corev1.SecretTypeOpaque)
	if err != nil {
		return err
	}
	if _, asked := secret.Annotations[annotationRotate]; !asked && len(secret.Data[keySigning]) > 0 {
		return nil
	}
	public := key.Public().(ed25519.PublicKey)
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return err
	}
	// The API server takes only lower case in a webhook's path.
	path := make([]byte, 24)
	_, _ = rand.Read(path) // it never fails
	data := map[string][]byte{keyPath: fmt.Appendf(nil, "%x", path)}
	maps.Copy(data, secret.Data)
	data[keyPublic] = slices.Concat(data[keyPublic], pem.EncodeToMemory(&pem.Block{Type: keyutil.PublicKeyBlockType, Bytes: der}))
	if data[keySigning], err = encodeKey(key); err != nil {
		return err
	}

	if current := k.Keyring.Signing(); current != nil && !slices.ContainsFunc(current.Public, func(known ed25519.PublicKey) bool { return known.Equal(public) }) {
		ahead := *current
		ahead.Public = append(slices.Clone(current.Public), public)
		k.Keyring.signing.Store(&ahead)
	}
	delete(secret.Annotations, annotationRotate)
	return k.write(ctx, secret, data)
}

// keepCertificates applies one step of renewal, and reports whether a CA rotation is under way.
func (k Rotator) keepCertificates(ctx context.Context, now time.Time) (midway bool, err error) {
	var secrets [3]*corev1.Secret
	for i, name := range []string{k.caSecret(), k.WebhookTLS, k.RecorderTLS} {
		if secrets[i], err = k.read(ctx, name, corev1.SecretTypeTLS); err != nil {
			return false, err
		}
	}
	next, midway, err := renew(chain{ca: secrets[0].Data, leaves: [2]secretData{secrets[1].Data, secrets[2].Data}},
		[2]string{k.WebhookHost(), k.RecorderHost()}, now, k.Delay)
	if err != nil {
		return false, err
	}
	for i, data := range []secretData{next.ca, next.leaves[0], next.leaves[1]} {
		if err := k.write(ctx, secrets[i], data); err != nil {
			return false, err
		}
	}
	return midway, nil
}
