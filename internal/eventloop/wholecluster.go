package eventloop

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
	"github.com/rollstamp/rollstamp/internal/kube/typed"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// wholeClusterClients take the lists that grow with the cluster, and decode no more of them than they must.
type wholeClusterClients struct {
	pods                 listwatch.Source[*corev1.PodList]
	workloads, revisions jsonSources
}

// jsonSources returns the source for a resource.
type jsonSources func(schema.GroupVersionResource) listwatch.Source[*listwatch.List]

func newWholeClusterClients(config *rest.Config) (wholeClusterClients, error) {
	podLists, errPodLists := typed.PodsWithout(listwatch.OverHTTP1(config), verdict.UnusedPodFields())
	pods, errPods := typed.PodsWithout(config, verdict.UnusedPodFields())
	workloads, errWorkloads := newJSONSources(config, listwatch.NewJSON)
	revisions, errRevisions := newJSONSources(config, listwatch.NewRevisionsJSON)
	return wholeClusterClients{listwatch.StreamingListsFrom(podLists, pods), workloads, revisions}, cmp.Or(errPodLists, errPods, errWorkloads, errRevisions)
}

func newJSONSources(config *rest.Config, newClient func(*rest.Config) (listwatch.JSON, error)) (jsonSources, error) {
	lists, errLists := newClient(listwatch.OverHTTP1(config))
	others, err := newClient(config)
	return func(resource schema.GroupVersionResource) listwatch.Source[*listwatch.List] {
		return listwatch.StreamingListsFrom(lists.Resource(resource), others.Resource(resource))
	}, cmp.Or(errLists, err)
}
