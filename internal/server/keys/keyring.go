package keys

import (
	"context"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
)

// Keyring holds one server's latest keys. A Secret that is deleted or unusable leaves the last good ones in place.
type Keyring struct {
	signing atomic.Pointer[Signing]
	tls     atomic.Pointer[TLS]

	mu        sync.Mutex
	listeners []func()
}

// Signing returns the present signing keys, or nil until they have been read.
func (r *Keyring) Signing() *Signing { return r.signing.Load() }

// TLS returns the present certificate, or nil until it has been read.
func (r *Keyring) TLS() *TLS { return r.tls.Load() }

// OnChange registers a function to be called after each change of the keys.
func (r *Keyring) OnChange(listener func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.listeners = append(r.listeners, listener)
}

func (r *Keyring) changed() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, listener := range r.listeners {
		listener()
	}
}

// Follow keeps a Keyring current until the context ends.
// It reads Secrets through the API, since a mounted Secret lags by a minute, and keeps a pod from starting while it is missing.
func (v Secrets) Follow(ctx context.Context, r *Keyring, tlsSecret string) {
	go v.watch(ctx, v.signingSecret(), load(r, &r.signing, parseSigning))
	go v.watch(ctx, tlsSecret, load(r, &r.tls, parseTLS))
}

func load[T any](r *Keyring, into *atomic.Pointer[T], parse func(map[string][]byte) (*T, error)) func(*corev1.Secret) {
	return func(secret *corev1.Secret) {
		if secret == nil {
			return
		}
		parsed, err := parse(secret.Data)
		if err != nil {
			klog.ErrorS(err, "Cannot use a Secret", "name", secret.Name)
			return
		}
		into.Store(parsed)
		r.changed()
	}
}

// watch passes on each version of a Secret, and nil for its deletion.
func (v Secrets) watch(ctx context.Context, name string, each func(*corev1.Secret)) {
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: listwatch.Named(v.Client, name),
		ObjectType:    &corev1.Secret{},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(secret any) { each(secret.(*corev1.Secret)) },
			UpdateFunc: func(_, secret any) { each(secret.(*corev1.Secret)) },
			DeleteFunc: func(any) { each(nil) },
		},
	})
	informer.RunWithContext(ctx)
}
