package apiserver

import (
	"net/http"
	"path"
	"slices"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/discovery"
	"k8s.io/apiserver/pkg/endpoints/discovery/aggregated"
	clientdiscovery "k8s.io/client-go/discovery"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// getOnlyDiscovery leaves list and watch out of discovery, though both are served. Argo CD, Gatekeeper and
// others cache every resource that advertises them, and Argo CD syncs nothing while one cannot be listed.
type getOnlyDiscovery struct {
	aggregated.ResourceManager
	resources []metav1.APIResource
}

// AddGroupVersion is called while the API is installed, before anything is served.
func (d *getOnlyDiscovery) AddGroupVersion(group string, version apidiscoveryv2.APIVersionDiscovery) {
	for i := range version.Resources {
		resource := &version.Resources[i]
		resource.Verbs = slices.DeleteFunc(slices.Clone(resource.Verbs), func(verb string) bool { return verb == "list" || verb == "watch" })
	}
	d.ResourceManager.AddGroupVersion(group, version)
	_, converted, _ := clientdiscovery.SplitGroupsAndResources(apidiscoveryv2.APIGroupDiscoveryList{
		Items: []apidiscoveryv2.APIGroupDiscovery{{ObjectMeta: metav1.ObjectMeta{Name: group}, Versions: []apidiscoveryv2.APIVersionDiscovery{version}}},
	})
	d.resources = converted[v1.GroupVersion].APIResources
}

// serveLegacy gives the same answer to clients that ask for one group version at a time.
func (d *getOnlyDiscovery) serveLegacy(codecs runtime.NegotiatedSerializer, next http.Handler) http.Handler {
	legacy := discovery.NewAPIVersionHandler(codecs, v1.GroupVersion, discovery.APIResourceListerFunc(func() []metav1.APIResource { return d.resources }))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if path.Clean(r.URL.Path) == "/apis/"+v1.GroupVersion.String() && r.Method == http.MethodGet {
			legacy.ServeHTTP(w, r)
		} else {
			next.ServeHTTP(w, r)
		}
	})
}
