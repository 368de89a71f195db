package webhook

import (
	"context"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
)

// labelsTimeout bounds a live read of a namespace, so that most of the stamping webhook's two-second timeout is left.
const labelsTimeout = 500 * time.Millisecond

// namespaceLabels caches the labels that decide whether a write is stamped.
// An admission review does not include its namespace's labels.
type namespaceLabels struct {
	client corev1client.NamespaceInterface
	cache  cache.Store
}

func watchNamespaceLabels(ctx context.Context, client corev1client.NamespaceInterface) namespaceLabels {
	cached, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: listwatch.Selected(client, ""), ObjectType: &corev1.Namespace{}, Handler: cache.ResourceEventHandlerFuncs{},
		Transform: func(object any) (any, error) {
			namespace := object.(*corev1.Namespace)
			maps.DeleteFunc(namespace.Labels, func(key, _ string) bool { return key != v1.LabelStamping && key != v1.LabelStrict })
			namespace.Annotations, namespace.ManagedFields = nil, nil
			return namespace, nil
		},
	})
	go informer.RunWithContext(ctx)
	return namespaceLabels{client: client, cache: cached}
}

// of returns a namespace's labels. It asks the API server if the namespace is not cached yet, or is cached as terminating.
func (n namespaceLabels) of(ctx context.Context, name string) map[string]string {
	if cached, found, _ := n.cache.GetByKey(name); found && cached.(*corev1.Namespace).DeletionTimestamp == nil {
		return cached.(*corev1.Namespace).Labels
	}
	ctx, cancel := context.WithTimeout(ctx, labelsTimeout)
	defer cancel()
	namespace, err := n.client.Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		klog.InfoS("Taking a namespace to have no labels", "namespace", name, "cause", err)
		return nil
	}
	return namespace.Labels
}
