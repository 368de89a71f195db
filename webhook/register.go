package webhook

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
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/server/keys"
	"github.com/rollstamp/rollstamp/webhook/internal/admission"
)

// registerRetry is when a patch that failed is tried again.
const registerRetry = 5 * time.Second

// registration is a webhook configuration or an APIService that the chart installs without its CA bundle or secret paths.
// The server fills those in.
type registration struct {
	resource schema.GroupVersionResource
	name     string
	// missing returns the JSON patch that completes the object, and whether it has CA bundles.
	missing func(object []byte) (patch []jsonpatch.Operation, trusting bool, err error)

	// complete is whether the object was complete when last seen. settled stays true
	// once it has been complete, or found to be absent.
	complete, settled atomic.Bool
}

type registrations []*registration

// register keeps the CA bundles and the secret paths in place, whatever resets them. The bundles may be left to cert-manager.
func register(ctx context.Context, client dynamic.Interface, name string, keyring *keys.Keyring, setsBundles bool) registrations {
	bundle := func() []byte {
		if !setsBundles {
			return nil
		}
		return keyring.TLS().CAPEM
	}
	ofWebhooks := func(object []byte) ([]jsonpatch.Operation, bool, error) {
		return missingFromWebhooks(object, keyring.Signing().Path, bundle())
	}
	all := registrations{
		{resource: admissionv1.SchemeGroupVersion.WithResource("mutatingwebhookconfigurations"), name: name, missing: ofWebhooks},
		{resource: admissionv1.SchemeGroupVersion.WithResource("validatingwebhookconfigurations"), name: name, missing: ofWebhooks},
		{resource: protocol.APIServices, name: protocol.APIServiceName, missing: func(object []byte) ([]jsonpatch.Operation, bool, error) {
			return missingFromAPIService(object, bundle())
		}},
	}
	for _, r := range all {
		go r.keep(ctx, client.Resource(r.resource), keyring)
	}
	return all
}

func (r *registration) String() string { return r.resource.Resource + "/" + r.name }

// ready fails until every registration has been complete once.
// It does not wait for an object that an administrator has deleted.
func (all registrations) ready(*http.Request) error {
	for _, r := range all {
		if !r.settled.Load() {
			return fmt.Errorf("%s is not complete yet", r)
		}
	}
	return nil
}

func (all registrations) incomplete() (names []string) {
	for _, r := range all {
		if !r.complete.Load() {
			names = append(names, r.String())
		}
	}
	return names
}

func (r *registration) keep(ctx context.Context, client dynamic.ResourceInterface, keyring *keys.Keyring) {
	complete := func(object any) {
		if err := r.fill(ctx, client, object.(*unstructured.Unstructured)); err != nil && ctx.Err() == nil {
			klog.ErrorS(err, "Cannot register", "resource", r.resource.Resource, "name", r.name)
		}
	}
	seen, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ListerWatcher: listwatch.Named(client, r.name),
		ObjectType:    &unstructured.Unstructured{},
		ResyncPeriod:  registerRetry,
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc: complete, UpdateFunc: func(_, object any) { complete(object) }, DeleteFunc: func(any) { r.complete.Store(false) },
		},
	})
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) && len(seen.List()) == 0 {
			r.settled.Store(true)
		}
	}()
	keyring.OnChange(func() {
		for _, object := range seen.List() {
			go complete(object)
		}
	})
	informer.RunWithContext(ctx)
}

func (r *registration) fill(ctx context.Context, client dynamic.ResourceInterface, object *unstructured.Unstructured) error {
	raw, err := object.MarshalJSON()
	if err != nil {
		return err
	}
	operations, trusting, err := r.missing(raw)
	if err != nil {
		return err
	}
	r.complete.Store(len(operations) == 0 && trusting)
	if len(operations) == 0 {
		r.settled.CompareAndSwap(false, trusting)
		return nil
	}
	patch, err := json.Marshal(operations)
	if err != nil {
		return err
	}
	_, err = client.Patch(ctx, r.name, types.JSONPatchType, patch, metav1.PatchOptions{FieldManager: "rollstamp"})
	return err
}

// missingFromWebhooks reads a validating configuration as a mutating one, which has all the same fields.
func missingFromWebhooks(object []byte, secret string, bundle []byte) (patch []jsonpatch.Operation, trusting bool, err error) {
	var configuration admissionv1.MutatingWebhookConfiguration
	if err := json.Unmarshal(object, &configuration); err != nil {
		return nil, false, err
	}
	trusting = true
	for i, hook := range configuration.Webhooks {
		c, at := hook.ClientConfig, fmt.Sprintf("/webhooks/%d/clientConfig", i)
		if path := admission.Path(hook.Name, secret); c.Service != nil && ptr.Deref(c.Service.Path, "") != path {
			patch = append(patch, jsonpatch.NewOperation("add", at+"/service/path", path))
		}
		if bundle != nil && !bytes.Equal(c.CABundle, bundle) {
			patch = append(patch, jsonpatch.NewOperation("add", at+"/caBundle", bundle))
		}
		trusting = trusting && len(c.CABundle) > 0
	}
	return patch, trusting, nil
}

func missingFromAPIService(object []byte, bundle []byte) (patch []jsonpatch.Operation, trusting bool, err error) {
	var service apiregistrationv1.APIService
	if err := json.Unmarshal(object, &service); err != nil {
		return nil, false, err
	}
	if bundle != nil && !bytes.Equal(service.Spec.CABundle, bundle) {
		patch = append(patch, jsonpatch.NewOperation("add", "/spec/caBundle", bundle))
	}
	return patch, len(service.Spec.CABundle) > 0, nil
}
