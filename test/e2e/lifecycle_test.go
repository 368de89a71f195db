//go:build e2e && full

package e2e

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// underWrites requires that every write to a workload's spec is admitted, and stamped, while something is done.
func (r release) underWrites(meanwhile func()) {
	s := r.Env.NewSpace(r.TB)
	s.Kubectl("label", "namespace", s.Namespace, v1.LabelStrict+"=enabled")
	s.Apply(harness.App{Image: s.Image(1), Replicas: new(int32(0))})
	ctx, stop := context.WithCancel(r.Context())
	defer stop()
	writes, failures := 0, make(chan []error)
	go func() {
		var errs []error
		wait.UntilWithContext(ctx, func(context.Context) {
			writes++
			patch := fmt.Appendf(nil, `{"spec": {"revisionHistoryLimit": %d}}`, 100+writes)
			if _, err := r.client.Resource(verdict.Deployment.Resource()).Namespace(s.Namespace).Patch(r.Context(), "web", types.MergePatchType, patch, metav1.PatchOptions{}); err != nil {
				errs = append(errs, err)
			}
		}, 50*time.Millisecond)
		failures <- errs
	}()
	meanwhile()
	stop()
	require.Empty(r, <-failures)
	r.Logf("a strict namespace took all of %d writes", writes)
}

// upgrade replaces every pod, and moves to Secrets that the user keeps.
func (r release) upgrade() {
	for _, component := range []string{"webhook", "recorder"} {
		secret := r.Kubectl("get", "secret", "rollstamp-"+component+"-tls", "-o", "jsonpath={.data}")
		r.Must(r.Run(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "my-`+component+`"}, "data": `+secret+`}`, r.Env.Kubectl, "create", "-f", "-"))
	}
	registration := func() string {
		return r.Kubectl("get", "apiservice/v1.rollstamp.dev", "mutatingwebhookconfiguration/rollstamp", "validatingwebhookconfiguration/rollstamp",
			"-o", "jsonpath={..caBundle} {..generation}")
	}
	before := registration()
	waiter := r.tenant.Wait(r.tenant.Apply(harness.App{Image: r.Image(3), ConfigMap: "gate"})).Says("problem: ")
	r.underWrites(func() {
		r.apply("certificates.mode=existing", "certificates.webhookSecret=my-webhook", "certificates.recorderSecret=my-recorder")
		r.Start("", r.Env.CLI, "wait", "sts/rollstamp-recorder", "-o", "json").Ends(v1.StateSucceeded)
		r.Start("", r.Env.CLI, "wait", "deploy/rollstamp-webhook", "--for=drained", "-o", "json").Ends(v1.StateSucceeded)
	})
	require.Equal(r, before, registration(), "an upgrade must not touch the registration")
	r.tenant.Kubectl("create", "configmap", "gate")
	waiter.Ends(v1.StateSucceeded)
	r.tenant.StillTells(*r.first)
}

// uninstall also drops the certificates, so that the next install starts from its own.
func (r release) uninstall() {
	deletion := func(resource schema.GroupVersionResource, namespace, name string) func() int {
		watcher, err := r.client.Resource(resource).Namespace(namespace).Watch(r.Context(), metav1.ListOptions{FieldSelector: "metadata.name=" + name})
		require.NoError(r, err)
		return func() int {
			for event := range watcher.ResultChan() {
				if event.Type == watch.Deleted {
					// One etcd numbers the changes of all resources.
					version, err := strconv.Atoi(event.Object.(*unstructured.Unstructured).GetResourceVersion())
					require.NoError(r, err)
					return version
				}
			}
			require.FailNow(r, "the watch ended", resource.Resource)
			return 0
		}
	}
	api := deletion(protocol.APIServices, "", protocol.APIServiceName)
	service := deletion(schema.GroupVersionResource{Version: "v1", Resource: "services"}, r.Namespace, "rollstamp")
	r.helm("uninstall", "rollstamp", "--wait")
	require.Less(r, api(), service(), "the APIService must go before what serves it")
	require.NotContains(r, r.Kubectl("get", "apiservices,mutatingwebhookconfigurations,validatingwebhookconfigurations,clusterroles", "-o", "name"), "rollstamp")
	r.Kubectl("delete", "pods", "-l", "app.kubernetes.io/name=rollstamp")
	r.Kubectl("delete", "secrets", "rollstamp-webhook-tls", "rollstamp-recorder-tls")
}

func (r release) reinstall() {
	r.uninstall()
	r.tenant.Apply(harness.App{Image: r.Image(4)})
	r.apply()
	r.tenant.StillTells(*r.first)
	require.Nil(r, r.tenant.Start("", r.Env.CLI, "wait", "deploy/web", "-o", "json").Ends(v1.StateSucceeded).Spec.Actor)
}
