package apiserver

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

// locations finds the namespace of a rollout ID. A tenant who cannot list across namespaces can then ask by the ID alone.
type locations struct {
	source protocol.Source
}

func (locations) New() runtime.Object     { return &v1.RolloutLocation{} }
func (locations) NamespaceScoped() bool   { return false }
func (locations) GetSingularName() string { return "rolloutlocation" }
func (locations) Destroy()                {}

func (l locations) Get(ctx context.Context, id string, _ *metav1.GetOptions) (runtime.Object, error) {
	namespace, err := l.source.Locate(ctx, id)
	return &v1.RolloutLocation{ObjectMeta: metav1.ObjectMeta{Name: id}, RecordNamespace: namespace}, relayError(ctx, err)
}
