package apiserver

import (
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/go-logr/logr"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
)

func TestWhileTheRecorderIsDownOnlyTheStatusAnswers(t *testing.T) {
	down, err := protocol.NewClient(&rest.Config{Host: "recorder", Transport: refusing{}})
	require.NoError(t, err)
	ctx := klog.NewContext(requestBy(t.Context(), "ann", "shop"), logr.Discard())
	for i, err := range []error{
		errorOf(records{down}.Get(ctx, "id", nil)),
		errorOf(records{down}.List(ctx, &internalversion.ListOptions{})),
		errorOf(records{down}.Watch(ctx, &internalversion.ListOptions{})),
		errorOf(locations{down}.Get(ctx, "id", nil)),
		errorOf(journals{source: down, resource: v1.ResourceJournals}.Get(ctx, v1.FirstPage, nil)),
		errorOf(claims{down}.Create(ctx, "id", &v1.RolloutClaims{Claims: v1.Claims{"a": "b"}}, nil, &metav1.CreateOptions{})),
	} {
		require.Equal(t, apierrors.NewServiceUnavailable("the recorder is not reachable"), err, i)
	}

	object, err := statuses{down, func() v1.RollstampStatus { return v1.RollstampStatus{Webhook: v1.ServerStatus{Version: "1"}} }}.Get(ctx, v1.StatusName, nil)
	require.NoError(t, err)
	status := object.(*v1.RollstampStatus)
	require.Equal(t, "1", status.Webhook.Version)
	require.Nil(t, status.Recorder)
	require.Equal(t, "dial: connection refused", status.RecorderError)
}

type refusing struct{}

func (refusing) RoundTrip(*http.Request) (*http.Response, error) {
	return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
}

func TestClaimsAreMadeInTheAuthenticatedUsersName(t *testing.T) {
	h := newHistory(t)
	id := h.start("shop", "present")
	claim := func(user, value string, dryRun ...string) error {
		return errorOf(claims{h}.Create(requestBy(t.Context(), user, "shop"), id, &v1.RolloutClaims{Claims: v1.Claims{"commit": value}}, nil, &metav1.CreateOptions{DryRun: dryRun}))
	}
	require.True(t, apierrors.IsForbidden(claim("bob", "his")))
	require.True(t, apierrors.IsBadRequest(claim("ann", "dry", metav1.DryRunAll)))
	require.True(t, apierrors.IsBadRequest(claim("ann", strings.Repeat("x", 513))))
	require.NoError(t, claim("ann", "hers"))
	record, err := h.Get(t.Context(), "shop", id)
	require.NoError(t, err)
	require.Equal(t, v1.Claims{"commit": "hers"}, record.Status.Claims)
}

// Otherwise a right to one of the two resources would give the other's journal.
func TestEachJournalIsServedOnlyInItsOwnScope(t *testing.T) {
	h := newHistory(t)
	h.start("shop", "present")
	for resource, scope := range map[string]string{v1.ResourceJournals: "shop", v1.ResourceClusterJournals: ""} {
		for _, namespace := range []string{"shop", ""} {
			_, err := journals{source: h, resource: resource}.Get(requestBy(t.Context(), "ann", namespace), v1.FirstPage, nil)
			if namespace == scope {
				require.NoError(t, err)
			} else {
				require.True(t, apierrors.IsNotFound(err), err)
			}
		}
	}
}

func TestATableKeepsItsListsContinueToken(t *testing.T) {
	h, ctx := newHistory(t), requestBy(t.Context(), "ann", "shop")
	h.start("shop", "present")
	newest := h.start("shop", "present")
	list, err := records{h}.List(ctx, &internalversion.ListOptions{Limit: 1})
	require.NoError(t, err)
	table, err := records{}.ConvertToTable(ctx, list, &metav1.TableOptions{NoHeaders: true})
	require.NoError(t, err)
	require.Len(t, table.Rows, 1)
	require.Equal(t, newest, table.Rows[0].Cells[0])
	require.NotEmpty(t, table.Continue)
	require.Empty(t, table.ColumnDefinitions)
}

func TestWhichFieldsSelectRecords(t *testing.T) {
	scheme, err := newScheme()
	require.NoError(t, err)
	for field, known := range map[string]bool{v1.FieldState: true, v1.FieldRunningAt: true, v1.FieldClaimPrefix + "commit": true, "spec.images": false} {
		_, _, err := scheme.ConvertFieldLabel(v1.GroupVersion.WithKind("RolloutRecord"), field, "x")
		require.Equal(t, known, err == nil, field)
	}
}
