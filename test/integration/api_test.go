//go:build integration

package integration

import (
	"crypto/tls"
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func TestKubectlListsRecords(t *testing.T) {
	s := parallel(t)
	first := s.Roll(app{Image: s.Image(1)})
	other := s.Roll(app{Kind: "StatefulSet", Image: s.Image(1)})
	open := s.ID(s.Apply(app{Image: harness.Broken}))
	s.Status(v1.StateProgressing, open)
	ids := func(flags ...string) []string {
		return strings.Fields(s.Kubectl(append([]string{"get", "rolloutrecords", "-o", "jsonpath={.items[*].metadata.name}"}, flags...)...))
	}

	require.Equal(t, []string{open, other.Name, first.Name}, ids("--chunk-size=1"))
	require.Equal(t, []string{open, first.Name}, ids("--field-selector=spec.workload.kind=Deployment,spec.workload.name=web"))
	require.Equal(t, []string{other.Name, first.Name}, ids("--field-selector=status.state=Succeeded", "--chunk-size=1"))
	require.Equal(t, []string{open}, ids("--field-selector=status.state!=Succeeded"))
	require.Empty(t, ids("-l", "team=a"))
	require.Subset(t, ids("-A"), []string{open, first.Name})
	require.Regexp(t, `^ID +WORKLOAD +CAUSE +STATE +IMAGES +ACTOR +AGE\n`+first.Name+` +deployment/web +Create +Succeeded +localhost/app:v1 +admin +\d`,
		s.Kubectl("get", "rolloutrecord", first.Name))
	require.Contains(t, s.Run("", env.Kubectl, "get", "rolloutrecords", "--field-selector=spec.nope=1").Stderr, "spec.workload.kind")
	require.Contains(t, s.Kubectl("explain", "rolloutrecords.status.recoveredAt"), "completed after all")
	require.Contains(t, s.Kubectl("explain", "rolloutrecords.metadata"), "creationTimestamp")
	require.Contains(t, s.Kubectl("get", "--raw", "/openapi/v3/apis/rollstamp.dev/v1"), "dev.rollstamp.v1.RolloutClaims")
}

func TestNothingThatANamespaceDeletionCallsIsAdvertised(t *testing.T) {
	s := parallel(t)
	var resources metav1.APIResourceList
	require.NoError(t, json.Unmarshal([]byte(s.Kubectl("get", "--raw", "/apis/rollstamp.dev/v1")), &resources))
	verbs := map[string][]string{}
	for _, resource := range resources.APIResources {
		verbs[resource.Name] = resource.Verbs
	}
	require.Equal(t, map[string][]string{
		"rolloutrecords": {"get"}, "rolloutrecords/claims": {"create"}, "rolloutlocations": {"get"}, "rollstampstatuses": {"get"},
		"rolloutjournals": {"get"}, "rolloutjournals/check": {"get"},
		"clusterrolloutjournals": {"get"}, "clusterrolloutjournals/check": {"get"}, "clusterrolloutjournals/backup": {"get"},
	}, verbs)
}

func TestRecordsOutliveTheirNamespace(t *testing.T) {
	s := parallel(t)
	id := s.Roll(app{Image: s.Image(1)}).Name
	s.Kubectl("delete", "namespace", s.Namespace)
	s.Eventually("the deletion to be recorded", func() bool { return s.Status(v1.StateSucceeded, id).Status.WorkloadDeletedAt != nil })
}

func TestAWatchByStateFollowsARecordInAndOut(t *testing.T) {
	s := parallel(t)
	client, err := protocol.NewClient(cluster.Config)
	require.NoError(t, err)
	watcher, err := client.Watch(t.Context(), s.Namespace, metav1.ListOptions{FieldSelector: "status.state=Progressing"})
	require.NoError(t, err)
	defer watcher.Stop()

	id := s.ID(s.Apply(app{Image: s.Image(1), ConfigMap: "gate"}))
	event := <-watcher.ResultChan()
	require.Equal(t, watch.Added, event.Type)
	require.Equal(t, id, event.Object.(*v1.RolloutRecord).Name)
	s.Kubectl("create", "configmap", "gate")
	for event = range watcher.ResultChan() {
		if event.Type != watch.Modified {
			break
		}
	}
	require.Equal(t, watch.Deleted, event.Type)
	require.Equal(t, v1.StateSucceeded, event.Object.(*v1.RolloutRecord).Status.State)
}

func TestAnInformerFollowsRecords(t *testing.T) {
	s := parallel(t)
	s.Roll(app{Image: s.Image(1)})
	informer := dynamicinformer.NewFilteredDynamicInformer(dynamic.NewForConfigOrDie(cluster.Config),
		v1.GroupVersion.WithResource(v1.ResourceRecords), s.Namespace, 0, nil, nil).Informer()
	go informer.RunWithContext(t.Context())
	s.Eventually("the informer to sync", informer.HasSynced)
	s.Apply(app{Image: s.Image(2)})
	s.Eventually("both records", func() bool { return len(informer.GetStore().List()) == 2 })
}

func TestRecordsAreReadWithTheCallersRights(t *testing.T) {
	mine := parallel(t)
	theirs := env.NewSpace(t)
	mine.Grant("view", "ann")
	own, foreign := mine.Roll(app{Image: mine.Image(1)}), theirs.Roll(app{Image: mine.Image(1)})

	mine.Status(v1.StateSucceeded, "deploy/web", "--as=ann")
	mine.Status(v1.StateSucceeded, own.Name, "--as=ann", "-n", "default")
	const nowhere = "01arz3ndektsv4rrffq69g5fav"
	hidden, unknown := mine.Rollstamp("status", foreign.Name, "--as=ann"), mine.Rollstamp("status", nowhere, "--as=ann")
	require.Equal(t, 1, hidden.Code)
	require.Equal(t, unknown.Stderr, strings.Replace(hidden.Stderr, foreign.Name, nowhere, 1))

	for _, args := range [][]string{{"wait", "deploy/web"}, {"history"}, {"history", "-A"}, {"describe", foreign.Name}} {
		refused(t, theirs.Rollstamp(append(args, "--as=ann")...), "no permission")
	}
}

func TestTheServersRefuseStrangers(t *testing.T) {
	t.Parallel()
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	status := func(method, url string) (int, error) {
		request, err := http.NewRequestWithContext(t.Context(), method, "https://"+url, nil)
		require.NoError(t, err)
		request.Header.Set("X-Remote-User", "admin")
		request.Header.Set("X-Remote-Group", "system:masters")
		response, err := client.Do(request)
		if err != nil {
			return 0, err
		}
		return response.StatusCode, response.Body.Close()
	}
	_, err := status(http.MethodGet, installation.Recorder.Address+"/apis/rollstamp.dev/v1/rolloutrecords")
	require.Error(t, err)
	code, err := status(http.MethodGet, installation.Webhook.Address+"/apis/rollstamp.dev/v1/rolloutrecords")
	require.NoError(t, err)
	require.Equal(t, http.StatusForbidden, code)
	for _, path := range []string{"stamp.rollstamp.dev/guess", "stamp.rollstamp.dev", "observe.rollstamp.dev/"} {
		code, err = status(http.MethodPost, installation.Webhook.Address+"/admit/"+path)
		require.NoError(t, err)
		require.Equal(t, http.StatusNotFound, code)
	}
}

func TestARegistrationThatIsResetIsRepaired(t *testing.T) {
	s := env.NewSpace(t)
	s.Kubectl("patch", "mutatingwebhookconfiguration", controlplane.Name, "--type=json", "-p",
		`[{"op": "remove", "path": "/webhooks/0/clientConfig/caBundle"}, {"op": "remove", "path": "/webhooks/0/clientConfig/service/path"}]`)
	s.Kubectl("wait", "mutatingwebhookconfiguration/"+controlplane.Name, "--for=jsonpath={.webhooks[0].clientConfig.caBundle}")
	require.NoError(t, installation.Await(t.Context()))
	require.NotNil(t, s.Roll(app{Image: s.Image(1)}).Spec.Actor)
}
