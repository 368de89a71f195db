//go:build integration

package integration

import (
	"encoding/json"
	"fmt"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

func clientAs(t *testing.T, user string) *protocol.Client {
	t.Helper()
	config := rest.CopyConfig(cluster.Config)
	config.Impersonate.UserName = user
	client, err := protocol.NewClient(config)
	require.NoError(t, err)
	return client
}

func TestANamespacesNextOwnerSeesNoneOfItsPast(t *testing.T) {
	s := parallel(t)
	s.Grant("edit", "owner")
	past := s.Wait(s.Apply(app{Image: s.Image(1)}, "--as=owner")).Ends(v1.StateSucceeded)
	s.Kubectl("delete", "namespace", s.Namespace)
	s.Kubectl("create", "namespace", s.Namespace)
	s.Grant("edit", "owner")
	owner, ctx := clientAs(t, "owner"), t.Context()

	watcher, err := owner.Watch(ctx, s.Namespace, metav1.ListOptions{})
	require.NoError(t, err)
	defer watcher.Stop()
	present := s.Roll(app{Image: s.Image(2)})
	require.Equal(t, present.Name, (<-watcher.ResultChan()).Object.(*v1.RolloutRecord).Name)

	for selector, want := range map[string]int{
		"": 1, "metadata.name=" + past.Name: 0, v1.FieldNamespaceUID + "=" + string(past.Spec.Workload.NamespaceUID): 0,
	} {
		list, err := owner.List(ctx, s.Namespace, metav1.ListOptions{FieldSelector: selector, Limit: 1})
		require.NoError(t, err)
		require.Len(t, list.Items, want, selector)
		require.Empty(t, list.Continue, "a token would show that there is more")
	}
	_, err = owner.Get(ctx, s.Namespace, past.Name)
	require.True(t, apierrors.IsNotFound(err), err)
	_, err = owner.Locate(ctx, past.Name)
	require.True(t, apierrors.IsNotFound(err), err)
	require.True(t, apierrors.IsNotFound(owner.Claim(ctx, s.Namespace, past.Name, "", v1.Claims{"a": "b"})))

	auditor := "auditor-" + s.Namespace
	s.Kubectl("create", "clusterrolebinding", auditor, "--clusterrole=rollstamp-auditor", "--user", auditor)
	s.Eventually("the auditor's right", func() bool { return s.Rollstamp("status", past.Name, "--as", auditor).Code == 0 })
	require.Contains(t, s.Must(s.Rollstamp("history", "-A", "--as", auditor)), past.Name)
	require.True(t, apierrors.IsForbidden(clientAs(t, auditor).Claim(ctx, s.Namespace, present.Name, "", v1.Claims{"a": "b"})))
}

func TestARecorderThatWasPausedFilesNothingUnderTheNextOwner(t *testing.T) {
	s, other := env.NewSpace(t), env.NewSpace(t)
	former := s.Kubectl("get", "namespace", s.Namespace, "-o", "jsonpath={.metadata.uid}")
	require.NoError(t, installation.Recorder.Signal(syscall.SIGSTOP))
	defer func() { require.NoError(t, installation.Recorder.Signal(syscall.SIGCONT)) }()
	var backlog []app
	for i := range 20 {
		backlog = append(backlog, app{Name: fmt.Sprint("app-", i), Image: s.Image(1), Replicas: new(int32(0))})
	}
	other.Must(other.Run(harness.Manifests(backlog...), env.Kubectl, "create", "-f", "-"))
	past := s.ID(s.Apply(app{Image: s.Image(1), Replicas: new(int32(0))}))
	s.Kubectl("delete", "namespace", s.Namespace)
	s.Kubectl("create", "namespace", s.Namespace)
	s.Grant("edit", "owner")
	reply := s.Apply(app{Image: s.Image(2)})

	require.NoError(t, installation.Recorder.Signal(syscall.SIGCONT))
	present := s.Wait(reply, "--as=owner").Ends(v1.StateSucceeded)
	require.Equal(t, "rolloutrecord.rollstamp.dev/"+present.Name+"\n", s.Must(s.Rollstamp("history", "--as=owner", "-o", "name")))
	record, err := clientAs(t, "").Get(t.Context(), s.Namespace, past)
	require.NoError(t, err)
	require.EqualValues(t, former, record.Spec.Workload.NamespaceUID)
}

func TestNoSelectorOrTokenLeadsIntoAnotherNamespace(t *testing.T) {
	mine := parallel(t)
	theirs := env.NewSpace(t)
	mine.Grant("view", "ann")
	theirs.Roll(app{Image: mine.Image(1)})
	foreign := theirs.Roll(app{Image: mine.Image(2)})
	page, err := clientAs(t, "").List(t.Context(), theirs.Namespace, metav1.ListOptions{Limit: 1})
	require.NoError(t, err)
	require.NotEmpty(t, page.Continue)

	for _, options := range []metav1.ListOptions{
		{Continue: page.Continue},
		{FieldSelector: "metadata.namespace=" + theirs.Namespace},
		{FieldSelector: "metadata.name=" + foreign.Name},
		{FieldSelector: v1.FieldWorkloadUID + "=" + string(foreign.Spec.Workload.UID)},
	} {
		list, err := clientAs(t, "ann").List(t.Context(), mine.Namespace, options)
		require.NoError(t, err)
		require.Empty(t, list.Items)
		require.Empty(t, list.Continue)
	}
}

func TestOneNamespacesWaitersCrowdOutNoOthers(t *testing.T) {
	noisy := parallel(t)
	quiet, client := env.NewSpace(t), clientAs(t, "")
	open := func(s *harness.Space) (watch.Interface, error) {
		return client.Watch(t.Context(), s.Namespace, metav1.ListOptions{})
	}
	var last watch.Interface
	for range controlplane.MaxWaiters {
		var err error
		last, err = open(noisy)
		require.NoError(t, err)
	}
	_, err := open(noisy)
	require.True(t, apierrors.IsTooManyRequests(err), err)
	_, err = open(quiet)
	require.NoError(t, err)

	// A waiter past the limit is slower, and still gets its verdict.
	waiter := noisy.Wait(noisy.Apply(app{Image: noisy.Image(1), ConfigMap: "gate"})).Says("problem: ")
	noisy.Kubectl("create", "configmap", "gate")
	waiter.Ends(v1.StateSucceeded)

	last.Stop()
	noisy.Eventually("the share to be free", func() bool {
		_, err := open(noisy)
		return err == nil
	})
}

func TestAnOptedOutWorkloadIsNeverCreditedAnActor(t *testing.T) {
	t.Parallel()
	for name, target := range map[string]func(*harness.Space) string{
		"workload":  func(*harness.Space) string { return "deploy/web" },
		"namespace": func(s *harness.Space) string { return "namespace/" + s.Namespace },
	} {
		t.Run(name, func(t *testing.T) {
			s := parallel(t)
			s.Grant("edit", "ann", "mallory")
			s.Roll(app{Image: s.Image(1)})
			anns := []string{s.Apply(app{Image: s.Image(2)}, "--as=ann"), s.Apply(app{Name: "other", Image: s.Image(1)}, "--as=ann")}
			s.Kubectl("label", target(s), v1.LabelStamping+"="+v1.StampingDisabled)
			s.Eventually("the webhook to be passed by", func() bool {
				return s.ID(s.Kubectl("annotate", "deploy/web", v1.AnnotationID+"=mine", "--overwrite", "--dry-run=server", "-o", "json")) == "mine"
			})

			// Nothing now restores the annotations, so another's stamp can be copied in.
			for i, reply := range anns {
				annotations, err := json.Marshal(s.Meta(reply).Annotations)
				require.NoError(t, err)
				s.Kubectl("patch", "deploy/web", "--as=mallory", "-p", `{"metadata": {"annotations": `+string(annotations)+`},
					"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "`+s.Image(3+i)+`"}]}}}}`)
				r := wait(s, "deploy/web").Ends(v1.StateSucceeded)
				require.Equal(t, []string{s.Image(3 + i)}, r.Spec.Images)
				require.Nil(t, r.Spec.Actor)
			}
		})
	}
}
