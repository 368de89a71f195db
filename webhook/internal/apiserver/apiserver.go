// Package apiserver is the aggregated API. It runs in the stateless webhook
// replicas, so that discovery keeps working while the recorder is down: an API
// that does not answer discovery stalls every namespace deletion in the cluster.
package apiserver

import (
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	kubernetesopenapi "k8s.io/apiextensions-apiserver/pkg/generated/openapi"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	"k8s.io/apiserver/pkg/endpoints/openapi"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/server"
	"k8s.io/apiserver/pkg/server/dynamiccertificates"
	"k8s.io/apiserver/pkg/server/healthz"
	"k8s.io/apiserver/pkg/server/options"
	"k8s.io/apiserver/pkg/util/compatibility"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/kube-openapi/pkg/common"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/internal/version"
	"github.com/rollstamp/rollstamp/store"
)

// Config is what the server is made from.
type Config struct {
	Listener    net.Listener
	Certificate dynamiccertificates.CertKeyContentProvider
	// Kubeconfig is empty inside a pod.
	Kubeconfig string
	Source     protocol.Source
	Namespaces corev1client.NamespaceInterface
	Workloads  metadata.Interface
	// Status returns this replica's part of the installation's status.
	Status func() v1.RollstampStatus
	// MaxWaiters is how many watches one namespace may have open.
	MaxWaiters int
	// AdvertiseList has discovery name list and watch. Both are served either way.
	AdvertiseList bool
	// Admission serves paths under AdmissionPrefix, ahead of authentication and of the limits on requests.
	Admission       http.Handler
	AdmissionPrefix string
	Ready           healthz.HealthChecker
	// ShutdownDelay is how long the server goes on serving once told to stop, while endpoints are updated.
	ShutdownDelay time.Duration
}

// New returns a server that leaves authentication and authorisation to the cluster.
func New(c Config) (*server.GenericAPIServer, error) {
	scheme, err := newScheme()
	if err != nil {
		return nil, err
	}
	codecs := serializer.NewCodecFactory(scheme)
	config := server.NewConfig(codecs)
	config.EffectiveVersion = compatibility.DefaultBuildEffectiveVersion()
	config.EnableProfiling, config.EnableIndex = false, false
	config.ShutdownDelayDuration, config.ShutdownWatchTerminationGracePeriod = c.ShutdownDelay, time.Second
	config.AddReadyzChecks(c.Ready)

	namer := openapi.NewDefinitionNamer(scheme)
	config.OpenAPIConfig = server.DefaultOpenAPIConfig(definitions, namer)
	config.OpenAPIV3Config = server.DefaultOpenAPIV3Config(definitions, namer)
	config.OpenAPIConfig.Info.Title, config.OpenAPIConfig.Info.Version = "Rollstamp", version.String()
	config.OpenAPIV3Config.Info.Title, config.OpenAPIV3Config.Info.Version = "Rollstamp", version.String()

	getOnly := &getOnlyDiscovery{ResourceManager: aggregated.NewResourceManager("apis")}
	if !c.AdvertiseList {
		config.AggregatedDiscoveryGroupManager = getOnly
	}
	config.BuildHandlerChainFunc = func(api http.Handler, config *server.Config) http.Handler {
		if !c.AdvertiseList {
			api = getOnly.serveLegacy(codecs, api)
		}
		guarded := server.DefaultBuildHandlerChain(api, config)
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			switch {
			case strings.HasPrefix(r.URL.Path, c.AdmissionPrefix):
				c.Admission.ServeHTTP(w, r)
			case r.URL.Path != "/livez" && !knowsTheAggregator(config):
				// Without the aggregator's CA, every caller would be treated as anonymous and get Forbidden.
				w.Header().Set("Connection", "close")
				http.Error(w, "the replica is starting", http.StatusServiceUnavailable)
			default:
				guarded.ServeHTTP(w, noteFirstCLI(r))
			}
		})
	}
	if err := c.secure(config); err != nil {
		return nil, err
	}
	s, err := config.Complete(nil).New("rollstamp", server.NewEmptyDelegate())
	if err != nil {
		return nil, err
	}

	source := limit(tenancy{Source: &sharedWatches{Source: c.Source, broadcasters: map[broadcasterKey]*broadcaster{}}, authorizer: config.Authorization.Authorizer, namespaces: c.Namespaces, workloads: c.Workloads}, c.MaxWaiters)
	group := server.NewDefaultAPIGroupInfo(v1.GroupVersion.Group, scheme, metav1.ParameterCodec, codecs)
	group.NegotiatedSerializer = textOnly{codecs}
	resources := map[string]rest.Storage{
		v1.ResourceRecords: records{source: firstCLI{source}},
		v1.ResourceRecords + "/" + v1.SubresourceClaims: claims{source: source},
		v1.ResourceLocations:                            locations{source: source},
		v1.ResourceStatuses:                             statuses{source: source, replica: c.Status},
	}
	for resource, subresources := range map[string][]string{
		v1.ResourceJournals:        {"", v1.SubresourceCheck},
		v1.ResourceClusterJournals: {"", v1.SubresourceCheck, v1.SubresourceBackup},
	} {
		for _, subresource := range subresources {
			resources[path.Join(resource, subresource)] = journals{source: source, resource: resource, subresource: subresource}
		}
	}
	group.VersionedResourcesStorageMap[v1.GroupVersion.Version] = resources
	return s, s.InstallAPIGroup(&group)
}

// knowsTheAggregator reports whether the CA of the API server's front-proxy client certificate has been loaded.
// Loading begins only once this server listens.
func knowsTheAggregator(config *server.Config) bool {
	headers := config.Authentication.RequestHeaderConfig
	return headers == nil || len(headers.CAContentProvider.CurrentCABundleContent()) > 0
}

func (c Config) secure(config *server.Config) error {
	serving := options.NewSecureServingOptions().WithLoopback()
	serving.Listener, serving.ServerCert.GeneratedCert = c.Listener, c.Certificate
	if err := serving.ApplyToConfig(config); err != nil {
		return err
	}
	config.SecureServing.MinTLSVersion = tls.VersionTLS12

	authentication, authorization := options.NewDelegatingAuthenticationOptions(), options.NewDelegatingAuthorizationOptions()
	authentication.RemoteKubeConfigFile, authorization.RemoteKubeConfigFile = c.Kubeconfig, c.Kubeconfig
	authorization.DenyCacheTTL = time.Second // a right that was just granted should work at once
	if err := authentication.ApplyTo(&config.Authentication, config.SecureServing, nil); err != nil {
		return fmt.Errorf("setting up authentication: %w", err)
	}
	return authorization.ApplyTo(&config.Authorization)
}

// definitions returns the OpenAPI definitions of Rollstamp's types, and of the Kubernetes types that they refer to.
func definitions(ref common.ReferenceCallback) map[string]common.OpenAPIDefinition {
	all := kubernetesopenapi.GetOpenAPIDefinitions(ref)
	maps.Copy(all, GetOpenAPIDefinitions(ref))
	return all
}

func newScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	if err := v1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	core := schema.GroupVersion{Version: "v1"}
	metav1.AddToGroupVersion(scheme, core)
	scheme.AddUnversionedTypes(core, &metav1.Status{}, &metav1.APIVersions{}, &metav1.APIGroupList{}, &metav1.APIGroup{}, &metav1.APIResourceList{})
	if err := scheme.SetVersionPriority(v1.GroupVersion); err != nil {
		return nil, err
	}
	return scheme, scheme.AddFieldLabelConversionFunc(v1.GroupVersion.WithKind("RolloutRecord"), func(field, value string) (string, string, error) {
		known := append(slices.Sorted(maps.Keys(store.Fields(&v1.RolloutRecord{}))), backend.Terms...)
		if !slices.Contains(known, field) && !strings.HasPrefix(field, v1.FieldClaimPrefix) {
			return "", "", fmt.Errorf("records cannot be selected by %q; use %s or %sKEY", field, strings.Join(known, ", "), v1.FieldClaimPrefix)
		}
		return field, value, nil
	})
}

// textOnly keeps protobuf from being offered, since the types have no encoding for it.
type textOnly struct{ serializer.CodecFactory }

func (t textOnly) SupportedMediaTypes() []runtime.SerializerInfo {
	var supported []runtime.SerializerInfo
	for _, info := range t.CodecFactory.SupportedMediaTypes() {
		if info.EncodesAsText {
			supported = append(supported, info)
		}
	}
	return supported
}
