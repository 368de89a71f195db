package apiserver

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// journals serves pages of the journal. Its only verb is get, so that tools which list every resource skip it.
type journals struct {
	source                protocol.Source
	resource, subresource string
}

func (journals) New() runtime.Object       { return &v1.RolloutJournal{} }
func (j journals) NamespaceScoped() bool   { return j.resource == v1.ResourceJournals }
func (j journals) GetSingularName() string { return strings.TrimSuffix(j.resource, "s") }
func (journals) Destroy()                  {}

func (j journals) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	namespace := request.NamespaceValue(ctx)
	if j.NamespaceScoped() == (namespace == "") {
		return nil, protocol.NotFound(j.resource, name)
	}
	page, err := j.source.Journal(ctx, namespace, name, j.subresource)
	if err != nil {
		return nil, relayError(ctx, err)
	}
	page.Namespace, page.Name = namespace, name
	return page, nil
}
