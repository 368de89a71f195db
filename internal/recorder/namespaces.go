package recorder

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/live"
)

// namespaceTimeout is short, since the watch usually answers first.
const namespaceTimeout = time.Second

type namespace struct {
	name                  string
	uid                   types.UID
	optedOut, terminating bool
}

func reduceNamespace(object *corev1.Namespace) namespace {
	return namespace{
		name: object.Name, uid: object.UID,
		optedOut: object.Labels[v1.LabelStamping] == v1.StampingDisabled, terminating: object.DeletionTimestamp != nil,
	}
}

func (r *Recorder) namespaceFeed() feed[*corev1.Namespace, namespace] {
	known := r.cluster.namespaces
	put := func(_ context.Context, n namespace) {
		// The name of a terminating one may soon be another's.
		if known[n.name] = n; n.terminating {
			r.namespaceUIDs.Delete(n.name)
		} else {
			r.namespaceUIDs.Store(n.name, n.uid)
		}
	}
	remove := func(_ context.Context, n namespace) {
		delete(known, n.name)
		r.namespaceUIDs.Delete(n.name)
	}
	return feed[*corev1.Namespace, namespace]{
		name: "namespaces", reduce: infallible(reduceNamespace), put: put, remove: remove,
		replace: func(ctx context.Context, namespaces []namespace) {
			clear(known)
			r.namespaceUIDs.Clear()
			for _, n := range namespaces {
				put(ctx, n)
			}
		},
	}
}

// namespaceUID asks the API server only when the namespace is newer than its watch. It waits for an answer, so it must not run on the loop.
func (r *Recorder) namespaceUID(ctx context.Context, name string) types.UID {
	read := new(string)
	defer r.readSucceeded(read)
	for ctx.Err() == nil {
		if uid, known := r.namespaceUIDs.Load(name); known {
			return uid.(types.UID)
		}
		limited, cancel := context.WithTimeout(ctx, namespaceTimeout)
		namespace, err := r.typed.CoreV1().Namespaces().Get(limited, name, metav1.GetOptions{})
		if cancel(); err == nil {
			return namespace.UID
		} else if apierrors.IsNotFound(err) {
			return ""
		}
		r.readFailed(ctx, read, &live.Error{Verb: "get", Resource: "namespaces", Err: err})
		tick(ctx, time.After(reconnect.Duration))
	}
	return ""
}
