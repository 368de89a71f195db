package server

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/keys"
	"github.com/rollstamp/rollstamp/internal/listwatch"
	"github.com/rollstamp/rollstamp/internal/webhook"
)

// registerRetry is when a patch that failed is tried again.
const registerRetry = 5 * time.Second

// registration is an object of the chart that lacks what only the server knows.
type registration struct {
	resource schema.GroupVersionResource
	name     string
	// missing returns the JSON patch that completes the object, if it needs one.
	missing func(object []byte) ([]jsonpatch.Operation, error)
	done    atomic.Bool
}

// register keeps the CA bundles and the secret path in place, whatever resets
// them. The bundles may be left to cert-manager. It returns a readiness check that passes once all has first been set.
func register(ctx context.Context, config *rest.Config, name string, ring *keys.Ring, setsBundles bool) (func(*http.Request) error, error) {
	client, err := dynamic.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	bundle := func() []byte {
		if !setsBundles {
			return nil
		}
		return ring.TLS().CAPEM
	}
	registrations := []*registration{{
		resource: admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"),
		name:     name,
		missing: func(object []byte) ([]jsonpatch.Operation, error) {
			return missingFromWebhooks(object, webhook.PathPrefix+ring.Signing().Path, bundle())
		},
	}, {
		resource: schema.GroupVersionResource{Group: "apiregistration.k8s.io", Version: "v1", Resource: "apiservices"},
		name:     v1.GroupVersion.Version + "." + v1.GroupVersion.Group,
		missing:  func(object []byte) ([]jsonpatch.Operation, error) { return missingFromAPIService(object, bundle()) },
	}}
	for _, r := range registrations {
		go r.keep(ctx, client.Resource(r.resource), ring)
	}
	return func(*http.Request) error {
		for _, r := range registrations {
			if !r.done.Load() {
				return fmt.Errorf("%s %s is not complete yet", r.resource.Resource, r.name)
			}
		}
		return nil
	}, nil
}

func (r *registration) keep(ctx context.Context, client dynamic.ResourceInterface, ring *keys.Ring) {
	complete := func(object any) {
		if err := r.complete(ctx, client, object.(*unstructured.Unstructured)); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot register", "resource", r.resource.Resource, "name", r.name)
		}
	}
	seen, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: listwatch.Named(client, r.name),
		ObjectType:    &unstructured.Unstructured{},
		ResyncPeriod:  registerRetry,
		Handler:       cache.ResourceEventHandlerFuncs{AddFunc: complete, UpdateFunc: func(_, object any) { complete(object) }},
	})
	ring.OnChange(func() {
		for _, object := range seen.List() {
			go complete(object)
		}
	})
	informer.RunWithContext(ctx)
}

func (r *registration) complete(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	raw, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	operations, err := r.missing(raw)
	if err != nil {
		return err
	}
	if len(operations) == 0 {
		r.done.Store(true)
		return nil
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, r.name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: "rollstamp"})
	return err
}

func missingFromWebhooks(object []byte, path string, bundle []byte) ([]jsonpatch.Operation, error) {
	var configuration admissionv1.MutatingWebhookConfiguration
	if err := json.Unmarshal(object, &configuration); err != nil {
		return nil, err
	}
	var operations []jsonpatch.Operation
	for i, hook := range configuration.Webhooks {
		c, at := hook.ClientConfig, fmt.Sprintf("/webhooks/%d/clientConfig", i)
		if c.Service != nil && ptr.Deref(c.Service.Path, "") != path {
			operations = append(operations, jsonpatch.NewOperation("add", at+"/service/path", path))
		}
		if bundle != nil && !bytes.Equal(c.CABundle, bundle) {
			operations = append(operations, jsonpatch.NewOperation("add", at+"/caBundle", bundle))
		}
	}
	return operations, nil
}

func missingFromAPIService(object []byte, bundle []byte) ([]jsonpatch.Operation, error) {
	var service struct {
		Spec struct {
			CABundle []byte `json:"caBundle"`
		} `json:"spec"`
	}
	if err := json.Unmarshal(object, &service); err != nil || bundle == nil || bytes.Equal(service.Spec.CABundle, bundle) {
		return nil, err
	}
	return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/spec/caBundle", bundle)}, nil
}
