package apiserver

import (
	"context"
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// records has no verb but get, list and watch. With delete, the namespace
// controller would call it, and could not finish while the recorder is down.
type records struct {
	source protocol.Source
}

func (records) New() runtime.Object     { return &v1.RolloutRecord{} }
func (records) NewList() runtime.Object { return &v1.RolloutRecordList{} }
func (records) NamespaceScoped() bool   { return true }
func (records) GetSingularName() string { return "rolloutrecord" }
func (records) Destroy()                {}

func (r records) Get(ctx context.Context, id string, _ *metav1.GetOptions) (runtime.Object, error) {
	record, err := r.source.Get(ctx, request.NamespaceValue(ctx), id)
	return record, relayError(ctx, err)
}

func (r records) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	list, err := r.source.List(ctx, request.NamespaceValue(ctx), external(options))
	return list, relayError(ctx, err)
}

func (r records) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	watcher, err := r.source.Watch(ctx, request.NamespaceValue(ctx), external(options))
	return watcher, relayError(ctx, err)
}

func (records) ConvertToTable(_ context.Context, object, options runtime.Object) (*metav1.Table, error) {
	var table *metav1.Table
	switch object := object.(type) {
	case *v1.RolloutRecord:
		table = wording.Table([]v1.RolloutRecord{*object}, time.Now())
		table.ResourceVersion = object.ResourceVersion
	case *v1.RolloutRecordList:
		table = wording.Table(object.Items, time.Now())
		table.ListMeta = object.ListMeta
	default:
		return nil, fmt.Errorf("a %T has no table", object)
	}
	if options, ok := options.(*metav1.TableOptions); ok && options != nil && options.NoHeaders {
		table.ColumnDefinitions = nil
	}
	return table, nil
}

func external(options *internalversion.ListOptions) metav1.ListOptions {
	converted := metav1.ListOptions{
		ResourceVersion:      options.ResourceVersion,
		ResourceVersionMatch: options.ResourceVersionMatch,
		SendInitialEvents:    options.SendInitialEvents,
		AllowWatchBookmarks:  options.AllowWatchBookmarks,
		Limit:                options.Limit,
		Continue:             options.Continue,
	}
	if options.FieldSelector != nil {
		converted.FieldSelector = options.FieldSelector.String()
	}
	if options.LabelSelector != nil {
		converted.LabelSelector = options.LabelSelector.String()
	}
	return converted
}

// relayError passes on a status error from the recorder.
// It turns any other error, such as a failed connection, into a retryable 503.
func relayError(ctx context.Context, err error) error {
	var status *apierrors.StatusError
	if err == nil || errors.As(err, &status) {
		return err
	}
	if ctx.Err() == nil {
		klog.FromContext(ctx).Error(err, "Cannot reach the recorder")
	}
	return apierrors.NewServiceUnavailable("the recorder is not reachable")
}
