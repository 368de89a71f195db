//go:build integration

package integration

import (
	"context"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// clientGoVariable turns this test program into a deploy tool.
const clientGoVariable = "DEPLOY_WITH_CLIENT_GO"

// deployWithClientGo speaks protobuf, and makes the workload so large that the API server compresses it.
func deployWithClientGo(image string) {
	loader := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, err := loader.ClientConfig()
	utilruntime.Must(err)
	namespace, _, err := loader.Namespace()
	utilruntime.Must(err)
	config.ContentType = runtime.ContentTypeProtobuf
	patch := fmt.Sprintf(`{"metadata": {"annotations": {"padding": %q}}, "spec": {"template": {"spec": {"containers": [{"name": "app", "image": %q}]}}}}`,
		strings.Repeat("x", 150<<10), image)
	_, err = kubernetes.NewForConfigOrDie(config).AppsV1().Deployments(namespace).
		Patch(context.Background(), "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	utilruntime.Must(err)
}

// This runs alone, as the other tests of large objects do.
func TestRunReadsProtobufAndGzip(t *testing.T) {
	s := env.NewSpace(t)
	s.Roll(app{Image: s.Image(1)})
	self, err := os.Executable()
	require.NoError(t, err)
	r := s.With(clientGoVariable+"="+s.Image(2)).Wrap("", "--require-change", "--", self).Ends(v1.StateSucceeded)
	require.Equal(t, []string{s.Image(2)}, r.Spec.Images)
}

func TestRunServesEveryContext(t *testing.T) {
	s := parallel(t)
	elsewhere := env.NewSpace(t)
	account, variable := elsewhere.ServiceAccount("edit")
	theirs, err := clientcmd.LoadFromFile(strings.TrimPrefix(variable, "KUBECONFIG="))
	require.NoError(t, err)
	// The second file's context has a cluster and a user of its own, and no right in the first one's namespace.
	second := filepath.Join(t.TempDir(), "second")
	require.NoError(t, clientcmd.WriteToFile(clientcmdapi.Config{
		Clusters:  map[string]*clientcmdapi.Cluster{"second": theirs.Clusters["local"], "broken": {}},
		AuthInfos: map[string]*clientcmdapi.AuthInfo{"ci": theirs.AuthInfos["admin"]},
		Contexts:  map[string]*clientcmdapi.Context{"second": {Cluster: "second", AuthInfo: "ci", Namespace: elsewhere.Namespace}},
	}, second))
	s.Grant("edit", "bob")

	both := s.With("KUBECONFIG=" + env.Kubeconfig + ":" + second)
	script := apply + " --as=bob; kubectl config use-context second; " + apply
	records, _ := wrap(both, app{Image: s.Image(1)}, script, "--claim", "a=b", "--namespace=").Exits(20)
	require.Empty(t, records, "bob has no right in the first context's namespace")

	script = strings.Replace(script, "--as=bob", "--as=bob -n "+s.Namespace, 1)
	records, _ = wrap(both, app{Image: s.Image(1)}, script, "--claim", "a=b", "--namespace=").Exits(0)
	require.Len(t, records, 2)
	for i, want := range [][2]string{{s.Namespace, "bob"}, {elsewhere.Namespace, account}} {
		require.Equal(t, want, [2]string{records[i].Namespace, records[i].Spec.Actor.Username})
		require.Equal(t, v1.Claims{"a": "b"}, records[i].Status.Claims)
	}
	require.Equal(t, "local\n", both.Kubectl("config", "current-context"))

	// An explicit namespace holds in every context.
	_, said := wrap(both, app{Image: s.Image(2)}, apply+" --context=second").Exits(20)
	require.Contains(t, said, `in the namespace "`+s.Namespace+`"`)
}

func TestTheProxyLendsACertificateToNobodyElse(t *testing.T) {
	s := parallel(t)
	s.Grant("edit", "apiserver")
	temporary := t.TempDir()
	user := s.With("TMPDIR="+temporary, s.KubeconfigOf(&clientcmdapi.AuthInfo{
		ClientCertificate: filepath.Join(cluster.Dir, "apiserver.crt"), ClientKey: filepath.Join(cluster.Dir, "apiserver.key"),
	}))
	script := apply + `; trap 'kubectl create configmap cleaned-up; exit 7' TERM; sleep 100 & echo started; wait`
	running := wrap(user, app{Image: harness.Broken}, script).Says("started\n")

	folders, err := filepath.Glob(filepath.Join(temporary, "rollstamp-run-*"))
	require.NoError(t, err)
	info, err := os.Stat(folders[0])
	require.NoError(t, err)
	require.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	config, err := clientcmd.LoadFromFile(filepath.Join(folders[0], "kubeconfig"))
	require.NoError(t, err)
	require.Empty(t, config.AuthInfos["admin"].ClientKey)

	stranger := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}
	for token, want := range map[string]int{"": 401, "guess": 401, config.AuthInfos["admin"].Token: 200} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, config.Clusters["local"].Server+"/api/v1/namespaces/"+s.Namespace+"/secrets", nil)
		require.NoError(t, err)
		request.Header.Set("Authorization", "Bearer "+token)
		response, err := stranger.Do(request)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, want, response.StatusCode)
	}

	// The signal reaches the command, which can still use the cluster, and nothing is waited for or left behind.
	running.Signal(syscall.SIGTERM)
	records, said := running.Exits(20)
	require.Contains(t, said, "exit status 7")
	require.Equal(t, "apiserver", records[0].Spec.Actor.Username)
	s.Kubectl("get", "configmap", "cleaned-up")
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestRunOutlivesAToken(t *testing.T) {
	s := parallel(t)
	s.ServiceAccount("edit")
	s.Kubectl("create", "secret", "generic", "lifetime")
	first := strings.TrimSpace(s.Kubectl("create", "token", "ci", "--bound-object-kind=Secret", "--bound-object-name=lifetime"))
	folder := s.WriteFiles(map[string]string{"token": first, "plugin": `#!/bin/sh
		printf '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "%s", "expirationTimestamp": "%s"}}' \
			"$(cat "${0%/*}/token")" "$(date -u -d +2sec +%FT%TZ)"`})
	user := s.With(s.KubeconfigOf(&clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", Command: "sh", Args: []string{filepath.Join(folder, "plugin")}, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
	}}))
	// Settling ends with a request of its own.
	running := wrap(user, app{Image: s.Image(1), ConfigMap: "gate"}, apply, "--settle=1s").Says("problem: ")

	require.NoError(t, os.WriteFile(filepath.Join(folder, "next"), []byte(s.Kubectl("create", "token", "ci")), 0o600))
	require.NoError(t, os.Rename(filepath.Join(folder, "next"), filepath.Join(folder, "token")))
	s.Kubectl("delete", "secret", "lifetime")
	s.Eventually("the first token to lapse", func() bool { return s.Run("", env.Kubectl, "get", "pods", "--token", first).Code != 0 })
	s.Kubectl("create", "configmap", "gate")
	running.Ends(v1.StateSucceeded)
}

func TestASignalReachesTheToolsOfAScript(t *testing.T) {
	s := parallel(t)
	running := wrap(s, app{}, "helm install shop "+s.Chart(app{Image: harness.Broken}.JSON())+" --wait --timeout=5m; echo done").Says("problem: ")
	running.Signal(syscall.SIGTERM)
	running.Exits(20)
	require.Equal(t, "failed", s.Kubectl("get", "secrets", "-o", "jsonpath={.items[0].metadata.labels.status}"), "Helm must not be left pending")
}

func TestRunOutlivesItsReaderAndAHangUp(t *testing.T) {
	s := parallel(t)
	folder := t.TempDir()
	// The command starts only once nobody reads what rollstamp writes.
	s.Must(s.With("TMPDIR="+folder, "MANIFEST="+app{Image: s.Image(1)}.JSON()).Script(t.TempDir(), `mkfifo go
		nohup rollstamp run -- bash -ec 'read -r <go; kill -HUP $PPID; exec >/dev/null 2>&1
			`+apply+`; kubectl rollout status deploy/web; kubectl set image deploy/web app=localhost/app:v2' 2>&1 |
			{ exec <&-; echo >go; } || test "$?" = 1`))
	require.Equal(t, s.Image(2), imageOf(s, "deploy/web"))
	left, err := os.ReadDir(folder)
	require.NoError(t, err)
	require.Empty(t, left)
}
