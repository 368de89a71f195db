package restore

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// apiServer holds one workload and its revisions, and applies JSON patches. The integration tests undo on a real one.
type apiServer struct {
	*testing.T
	kind      workload.Kind
	object    string
	revisions []string
	// refuses makes it answer every patch as it would an invalid template.
	refuses bool
}

func template(image, labels string) string {
	return fmt.Sprintf(`"metadata": {"labels": {"app": "web"%s}}, "spec": {"containers": [{"name": "app", "image": %q}]}`, labels, image)
}

func newAPIServer(t *testing.T, kind workload.Kind) *apiServer {
	s := &apiServer{T: t, kind: kind}
	s.set(`"uid": "web", "generation": 2`, "app:2")
	s.addRevision("web", "app:1")
	s.addRevision("web", "app:2")
	s.addRevision("namesake", "app:0")
	return s
}

func (s *apiServer) manifest(metadata, image string) string {
	return fmt.Sprintf(`{"apiVersion": "apps/v1", "kind": %q, "metadata": {"namespace": "shop", "name": "web", %s},
		"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": {%s}}}`, s.kind, metadata, template(image, ""))
}

func (s *apiServer) set(metadata, image string) { s.object = s.manifest(metadata, image) }

// addRevision adds what each controller adds to its copy of a template.
func (s *apiServer) addRevision(owner, image string) {
	body := `"kind": "ControllerRevision", "data": {"spec": {"template": {"$patch": "replace", ` + template(image, "") + `}}}`
	if s.kind == verdict.Deployment {
		body = `"kind": "ReplicaSet", "spec": {"template": {` + template(image, `, "pod-template-hash": "abc"`) + `}}`
	}
	s.revisions = append(s.revisions, fmt.Sprintf(`{"apiVersion": "apps/v1", "metadata": {"ownerReferences": [{"uid": %q, "controller": true}]}, %s}`, owner, body))
}

func (s *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	reply.Header().Set("Content-Type", "application/json")
	switch {
	case path.Base(request.URL.Path) == s.kind.RevisionResource().Resource:
		fmt.Fprintf(reply, `{"kind": "List", "items": [%s]}`, strings.Join(s.revisions, ","))
	case s.object == "":
		reply.WriteHeader(http.StatusNotFound)
	case request.Method == http.MethodPatch && !s.patch(request.Body):
		reply.WriteHeader(http.StatusUnprocessableEntity)
	default:
		fmt.Fprint(reply, s.object)
	}
	return reply.Result(), nil
}

func (s *apiServer) patch(body io.Reader) (applied bool) {
	var patch jsonpatch.Patch
	require.NoError(s, json.NewDecoder(body).Decode(&patch))
	patched, err := patch.Apply([]byte(s.object))
	if applied = err == nil && !s.refuses; applied {
		s.object = string(patched)
	}
	return applied
}

func (s *apiServer) client() Client { return Client{Config: &rest.Config{Transport: s}} }

func (s *apiServer) get() (*Live, error) {
	record := &v1.RolloutRecord{Spec: v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: s.kind.String(), Name: "web", UID: "web"}}}
	record.Namespace = "shop"
	return s.client().Get(s.Context(), s.kind, record)
}

// restore reads the workload, lets something happen, and then asks for the template with an image.
func (s *apiServer) restore(image string, meanwhile func()) (*workload.Workload, error) {
	live, errGet := s.get()
	wanted, err := workload.Parse(s.kind, []byte(s.manifest(`"uid": "web"`, image)))
	require.NoError(s, cmp.Or(errGet, err))
	meanwhile()
	return s.client().Restore(s.Context(), live, wanted.Spec.Template)
}

func TestATemplateComesBackWithoutWhatItsControllerAdded(t *testing.T) {
	for _, kind := range verdict.AppsKinds {
		s := newAPIServer(t, kind)
		reply, err := s.restore("app:1", func() { s.set(`"uid": "web", "generation": 2, "resourceVersion": "8"`, "app:2") })
		require.NoError(t, err, "a new status is no change")
		require.Equal(t, []string{"app:1"}, reply.Spec.Images)
		require.JSONEq(t, s.manifest(`"uid": "web", "generation": 2, "resourceVersion": "8"`, "app:1"), s.object)
	}
}

func TestOnlyTheWorkloadsOwnRevisionsCount(t *testing.T) {
	for _, kind := range verdict.AppsKinds {
		for _, image := range []string{"app:0", "never:1"} {
			_, err := newAPIServer(t, kind).restore(image, func() {})
			require.ErrorIs(t, err, ErrPruned)
		}
	}
}

func TestNothingIsWrittenOverAChangeSinceTheRead(t *testing.T) {
	for name, change := range map[string]func(*apiServer){
		"a push":     func(s *apiServer) { s.set(`"uid": "web", "generation": 3`, "app:3") },
		"a namesake": func(s *apiServer) { s.set(`"uid": "namesake", "generation": 2`, "app:3") },
		"a deletion": func(s *apiServer) { s.object = "" },
	} {
		s := newAPIServer(t, verdict.Deployment)
		_, err := s.restore("app:1", func() { change(s) })
		require.ErrorIs(t, err, ErrChanged, name)
		require.NotContains(t, s.object, "app:1", name)
	}
}

func TestARefusedTemplateIsNotTakenForAChange(t *testing.T) {
	s := newAPIServer(t, verdict.Deployment)
	_, err := s.restore("app:1", func() { s.refuses = true })
	require.True(t, apierrors.IsInvalid(err), err)
}

func TestANamesakeOrAWorkloadThatIsGoingIsNotFound(t *testing.T) {
	s := newAPIServer(t, verdict.Deployment)
	for _, metadata := range []string{`"uid": "namesake"`, `"uid": "web", "deletionTimestamp": "2026-01-01T00:00:00Z"`} {
		s.set(metadata, "app:2")
		_, err := s.get()
		require.True(t, apierrors.IsNotFound(err), metadata)
	}
}

func TestTheOutermostManagerGivesTheAdvice(t *testing.T) {
	const helm = `"annotations": {"meta.helm.sh/release-name": "store"}`
	managerOf := func(metadata string) *Manager {
		s := newAPIServer(t, verdict.Deployment)
		s.set(`"uid": "web", `+metadata, "app:2")
		live, err := s.get()
		require.NoError(t, err)
		return live.Manager()
	}
	for _, c := range []struct{ metadata, name, command string }{
		{helm, "Helm", "`helm rollback store -n shop`"},
		{helm + `, "labels": {"argocd.argoproj.io/instance": "apps"}`, "Argo CD", "`argocd app rollback apps`"},
		{helm + `, "labels": {"helm.toolkit.fluxcd.io/name": "store", "helm.toolkit.fluxcd.io/namespace": "flux"}`, "Flux", "`flux reconcile helmrelease store -n flux --with-source`"},
		{`"labels": {"kustomize.toolkit.fluxcd.io/name": "apps"}`, "Flux", "`flux reconcile kustomization apps -n shop --with-source`"},
	} {
		manager := managerOf(c.metadata)
		require.Equal(t, c.name, manager.Name)
		require.Contains(t, manager.Advice, c.command)
	}
	require.Nil(t, managerOf(`"labels": {"app.kubernetes.io/instance": "store"}`))
}
