// Package listwatch lets an informer or a reflector read through a typed or a dynamic client alike.
package listwatch

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Source is the List and Watch methods of a client.
type Source[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// Selected reads the objects that a field selector picks.
func Selected[L runtime.Object](from Source[L], selector string) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = selector
			return from.List(ctx, options)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = selector
			return from.Watch(ctx, options)
		},
	}
}

// Named lists and watches one object by name, which is all that an RBAC rule with resourceNames allows.
func Named[L runtime.Object](from Source[L], name string) *cache.ListWatch {
	return Selected(from, fields.OneTermEqualSelector("metadata.name", name).String())
}
