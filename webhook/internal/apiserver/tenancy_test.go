package apiserver

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authorization/authorizer"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
)

// cluster lets the auditor read everywhere, and anyone else in the namespace shop.
type cluster struct {
	corev1client.NamespaceInterface
	// shop is the UID of the namespace that has that name now, if any.
	shop                          types.UID
	created                       time.Time
	rightsFailure, lookupsFailure error
}

func (c *cluster) Authorize(_ context.Context, asked authorizer.Attributes) (authorizer.Decision, string, error) {
	if c.rightsFailure == nil && (asked.GetUser().GetName() == "auditor" || asked.GetNamespace() == "shop") {
		return authorizer.DecisionAllow, "", nil
	}
	return authorizer.DecisionNoOpinion, "", c.rightsFailure
}

func (c *cluster) Get(_ context.Context, name string, _ metav1.GetOptions) (*corev1.Namespace, error) {
	if c.shop == "" {
		return nil, apierrors.NewNotFound(corev1.Resource("namespaces"), name)
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, UID: c.shop, CreationTimestamp: metav1.NewTime(c.created)}}, c.lookupsFailure
}

func newTenancy(t *testing.T) (tenancy, history, *cluster) {
	h, c := newHistory(t), &cluster{shop: "present"}
	return tenancy{Source: h, authorizer: c, namespaces: c}, h, c
}

func listed(ctx context.Context, t *testing.T, source protocol.Source, selector string) (ids []string) {
	list, err := source.List(ctx, "shop", metav1.ListOptions{FieldSelector: selector})
	require.NoError(t, err)
	for _, record := range list.Items {
		ids = append(ids, record.Name)
	}
	return ids
}

func TestATenantSeesNothingOfAFormerNamespaceOfThatName(t *testing.T) {
	source, h, c := newTenancy(t)
	ann, auditor := requestBy(t.Context(), "ann", "shop"), requestBy(t.Context(), "auditor", "shop")
	past := h.start("shop", "former")

	_, errGet := source.Get(ann, "shop", past)
	_, errLocate := source.Locate(ann, past)
	_, errJournal := source.Journal(ann, "shop", v1.FirstPage, "")
	_, errPage := source.Journal(ann, "shop", "no-such-page", "")
	for i, err := range []error{errGet, errLocate, errJournal, errPage, source.Claim(ann, "shop", past, "ann", v1.Claims{"a": "b"})} {
		require.True(t, apierrors.IsNotFound(err), "%d: %v", i, err)
	}

	watcher, err := source.Watch(ann, "shop", metav1.ListOptions{})
	require.NoError(t, err)
	defer watcher.Stop()
	present := h.start("shop", "present")
	require.Equal(t, present, (<-watcher.ResultChan()).Object.(*v1.RolloutRecord).Name)
	require.Equal(t, []string{present}, listed(ann, t, source, ""))
	require.Empty(t, listed(ann, t, source, v1.FieldNamespaceUID+"=former"))
	page, err := source.Journal(ann, "shop", v1.FirstPage, "")
	require.NoError(t, err)
	require.Contains(t, page.Lines, present)
	require.NotContains(t, page.Lines, past)
	require.NoError(t, source.Claim(ann, "shop", present, "ann", v1.Claims{"a": "b"}))

	c.shop = ""
	require.Empty(t, listed(ann, t, source, ""), "a right can outlast its namespace")
	require.Equal(t, []string{present, past}, listed(auditor, t, source, ""))
}

func TestAnotherTenantsIDIsRefusedLikeOneThatDoesNotExist(t *testing.T) {
	source, h, _ := newTenancy(t)
	ann := requestBy(t.Context(), "ann", "")
	for _, id := range []string{h.start("bank", "bank"), stamp.NewID(time.Now().Add(-time.Hour))} {
		namespace, err := source.Locate(ann, id)
		require.Empty(t, namespace)
		require.Equal(t, protocol.NotFound(v1.ResourceLocations, id), err)
	}
	namespace, err := source.Locate(ann, h.start("shop", "present"))
	require.NoError(t, err)
	require.Equal(t, "shop", namespace)
}

func TestNothingIsShownWhileRightsOrTheNamespaceCannotBeRead(t *testing.T) {
	for _, failing := range []cluster{{shop: "present", rightsFailure: errors.New("down")}, {shop: "present", lookupsFailure: errors.New("down")}} {
		source, h, c := newTenancy(t)
		*c = failing
		ann, id := requestBy(t.Context(), "ann", "shop"), h.start("shop", "present")
		_, errGet := source.Get(ann, "shop", id)
		_, errList := source.List(ann, "shop", metav1.ListOptions{})
		_, errWatch := source.Watch(ann, "shop", metav1.ListOptions{})
		_, errLocate := source.Locate(ann, id)
		_, errJournal := source.Journal(ann, "shop", v1.FirstPage, "")
		for i, err := range []error{errGet, errList, errWatch, errLocate, errJournal} {
			require.True(t, apierrors.IsServiceUnavailable(err), "%d: %v", i, err)
		}
	}
}
