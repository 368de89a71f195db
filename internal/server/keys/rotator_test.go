package keys

import (
	"context"
	"crypto/ed25519"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
)

// oneSecret holds the signing Secret, and can refuse updates.
type oneSecret struct {
	corev1client.SecretInterface
	sync.Mutex
	secret   corev1.Secret
	refusing bool
	updates  int
}

func (s *oneSecret) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	s.Lock()
	defer s.Unlock()
	return s.secret.DeepCopy(), nil
}

func (s *oneSecret) Update(_ context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	s.Lock()
	defer s.Unlock()
	if s.updates++; s.refusing {
		return nil, errors.New("refused")
	}
	s.secret = *secret
	return secret, nil
}

func (s *oneSecret) Watch(context.Context, metav1.ListOptions) (watch.Interface, error) {
	return watch.NewFake(), nil
}

func TestARotationThatKeepsFailingAddsOneKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		secrets, keyring := &oneSecret{refusing: true}, &Keyring{}
		secrets.secret.ObjectMeta = metav1.ObjectMeta{ResourceVersion: "1", Annotations: map[string]string{annotationRotate: ""}}
		keyring.signing.Store(&Signing{Public: []ed25519.PublicKey{make([]byte, ed25519.PublicKeySize)}})
		go Rotator{Secrets: Secrets{Client: secrets}, Keyring: keyring}.Run(t.Context())

		time.Sleep(5 * retryInterval)
		secrets.Lock()
		require.GreaterOrEqual(t, secrets.updates, 5)
		secrets.refusing = false
		secrets.Unlock()
		time.Sleep(2 * retryInterval)

		stored, _ := secrets.Get(t.Context(), "", metav1.GetOptions{})
		signing, err := parseSigning(stored.Data)
		require.NoError(t, err)
		require.Len(t, keyring.Signing().Public, 2)
		require.Contains(t, keyring.Signing().Public, signing.Key.Public())
	})
}
