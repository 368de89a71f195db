package listwatch

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// reply answers any request.
type reply struct {
	code int
	body io.Reader
}

func (r reply) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: r.code, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(r.body)}, nil
}

func clientOf(t *testing.T, code int, body ...io.Reader) JSON {
	client, err := NewJSON(&rest.Config{Transport: reply{code, io.MultiReader(body...)}})
	require.NoError(t, err)
	return client.Resource(appsv1.SchemeGroupVersion.WithResource("replicasets"))
}

const expired = `{"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure", "reason": "Expired", "code": 410}`

func TestAListKeepsUnknownFields(t *testing.T) {
	list, err := clientOf(t, http.StatusOK, strings.NewReader(`{"kind": "ReplicaSetList", "metadata": {"resourceVersion": "7", "continue": "more"},
		"items": [{"metadata": {"name": "web"}, "spec": {"fieldOfTomorrow": 1}}]}`)).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Equal(t, metav1.ListMeta{ResourceVersion: "7", Continue: "more"}, list.ListMeta)
	item := list.DeepCopyObject().(*List).Items[0]
	require.Equal(t, []string{"web", "ReplicaSet", `{"fieldOfTomorrow": 1}`}, []string{item.Name, item.Content.Kind, string(item.Content.Spec)})
}

func TestACustomObjectKeepsAllItsJSON(t *testing.T) {
	const object = `{"kind": "Widget", "metadata": {"name": "web"}, "outsideTheSpec": 1}`
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Equal(t, "/apis/example.com/v1/namespaces/shop/widgets", r.URL.Path)
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, `{"kind": "WidgetList", "items": [`+object+`]}`)
	}))
	defer server.Close()
	client, err := NewCustomJSON(&rest.Config{Host: server.URL})
	require.NoError(t, err)
	widgets := client.Resource(schema.GroupVersionResource{Group: "example.com", Version: "v1", Resource: "widgets"})
	list, err := widgets.Namespace("shop").List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.Equal(t, "web", list.Items[0].Name)
	require.JSONEq(t, object, string(list.Items[0].Content.JSON()))
}

func TestNothingElsePassesForAnEmptyList(t *testing.T) {
	_, err := clientOf(t, http.StatusGone, strings.NewReader(expired)).List(t.Context(), metav1.ListOptions{})
	require.True(t, apierrors.IsResourceExpired(err), err)
	for _, body := range []string{expired, `{}`, ``, `{"kind": "ReplicaSetList", "items": [`} {
		_, err := clientOf(t, http.StatusOK, strings.NewReader(body)).List(t.Context(), metav1.ListOptions{})
		require.Error(t, err, body)
	}
}

// A reflector resumes a watch that ends with no error, and lists again after any other.
func TestHowAWatchEnds(t *testing.T) {
	spec := fmt.Sprintf("%q", strings.Repeat("x", 100_000))
	const begun = `{"type": "ADDED", "object": {"metad`
	for name, c := range map[string]struct {
		end    string
		cause  error
		ending int32
	}{
		"between two events":   {"\n", io.EOF, 0},
		"inside an event":      {begun, io.EOF, 0},
		"cut inside an event":  {begun, io.ErrUnexpectedEOF, 0},
		"with a reset":         {begun, syscall.ECONNRESET, 0},
		"with an error event":  {`{"type": "ERROR", "object": ` + expired + "}\n", io.EOF, http.StatusGone},
		"with unreadable JSON": {`{"type": ]` + "\n", io.EOF, http.StatusInternalServerError},
		"with no object":       {`{"type": "ADDED"}` + "\n", io.EOF, http.StatusInternalServerError},
		"with a null object":   {`{"type": "ADDED", "object": null}` + "\n", io.EOF, http.StatusInternalServerError},
		"with two on a line":   {strings.Repeat(`{"type": "ADDED", "object": {}}`, 2) + "\n", io.EOF, http.StatusInternalServerError},
		"with a broken object": {begun + "\n", io.EOF, http.StatusInternalServerError},
		"with the type last":   {`{"new": {"type": 1}, "object" : ` + expired + `, "type": "ERROR"}` + "\r\n", io.EOF, http.StatusGone},
	} {
		t.Run(name, func(t *testing.T) {
			text := `{"type": "MODIFIED", "object": {"kind": "ReplicaSet", "metadata": {"resourceVersion": "8"}, "spec": ` + spec + "}}\n" + c.end
			w, err := clientOf(t, http.StatusOK, strings.NewReader(text), iotest.ErrReader(c.cause)).Watch(t.Context(), metav1.ListOptions{})
			require.NoError(t, err)
			first := <-w.ResultChan()
			require.Equal(t, watch.Modified, first.Type)
			require.Equal(t, spec, string(first.Object.(*Object).Content.Spec))
			var ending int32
			for event := range w.ResultChan() {
				ending = event.Object.(*metav1.Status).Code
			}
			require.Equal(t, c.ending, ending)
		})
	}
}

func TestARevisionLacksOnlyItsManagedFieldsAndItsStamp(t *testing.T) {
	object := fmt.Sprintf(`{"kind": "ReplicaSet", "metadata": {"name": "web", "labels": {"a": "b"}, "managedFields": [{"manager": "me"}], `+
		`"annotations": {"first": "1", %q: "long", "last": "2"}}, "spec": {}, "status": {"replicas": 1}, "data": [], "revision": 3}`, v1.AnnotationStamp)
	want, err := workload.Read([]byte(object))
	require.NoError(t, err)
	want.Metadata.ManagedFields = nil
	delete(want.Metadata.Annotations, v1.AnnotationStamp)
	answering := func(body string) JSON {
		client, err := NewRevisionsJSON(&rest.Config{Transport: reply{http.StatusOK, strings.NewReader(body)}})
		require.NoError(t, err)
		return client.Resource(appsv1.SchemeGroupVersion.WithResource("replicasets"))
	}
	list, err := answering(`{"kind": "ReplicaSetList", "items": [`+object+`]}`).List(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.EqualExportedValues(t, want, list.Items[0].Content)
	w, err := answering(`{"type": "ADDED", "object": `+object+"}\n").Watch(t.Context(), metav1.ListOptions{})
	require.NoError(t, err)
	require.EqualExportedValues(t, want, (<-w.ResultChan()).Object.(*Object).Content)
}
