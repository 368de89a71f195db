//go:build integration

package bench

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/cache"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
	"github.com/rollstamp/rollstamp/internal/rollout/gitops"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/test/internal/controlplane"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

// installWatchingAll has the recorder watch Argo Rollouts, Flagger, Argo CD and Flux too.
func (r *rig) installWatchingAll(wiring controlplane.Wiring) *rig {
	r.InstallCRD("argoproj.io/v1alpha1", "Rollout")
	r.InstallCRD("flagger.app/v1beta1", "Canary")
	for _, kind := range gitops.Kinds {
		r.InstallCRD(kind.Resource.GroupVersion().String(), kind.Name)
	}
	for kind, resource := range gitops.SourceResources {
		r.InstallCRD(resource.GroupVersion().String(), kind)
	}
	var err error
	wiring.Kinds = `{"presets": ["argo-rollouts", "flagger"]}`
	r.Installation, err = r.Install(r.Context(), filepath.Join(r.bin, "rollstamp-server"), wiring)
	require.NoError(r, err)
	return r
}

// discardLists takes the three large lists at once, in the recorder's encodings, and decodes nothing.
func (r *rig) discardLists(config *rest.Config) {
	client, err := rest.HTTPClientFor(config)
	require.NoError(r, err)
	var all errgroup.Group
	for path, encoding := range map[string]string{
		"/api/v1/pods": runtime.ContentTypeProtobuf, "/apis/apps/v1/replicasets": runtime.ContentTypeJSON, "/apis/apps/v1/deployments": runtime.ContentTypeJSON,
	} {
		request, err := http.NewRequestWithContext(r.Context(), http.MethodGet,
			r.Config.Host+path+"?watch=true&sendInitialEvents=true&allowWatchBookmarks=true&resourceVersionMatch=NotOlderThan", nil)
		require.NoError(r, err)
		request.Header.Set("Accept", encoding)
		all.Go(func() error {
			response, err := client.Do(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			return discardUntil(response.Body, []byte(metav1.InitialEventsAnnotationKey))
		})
	}
	require.NoError(r, all.Wait())
}

func discardUntil(stream io.Reader, mark []byte) error {
	for buffer, kept := make([]byte, 1<<16), 0; ; {
		n, err := stream.Read(buffer[kept:])
		if read := buffer[:kept+n]; bytes.Contains(read, mark) {
			return nil
		} else if kept = copy(buffer, read[max(0, len(read)-len(mark)):]); err != nil {
			return err
		}
	}
}

// decodeLists takes the same lists with client-go, which decodes each object before it is discarded.
func (r *rig) decodeLists() {
	untyped := dynamic.NewForConfigOrDie(r.Config)
	var all errgroup.Group
	for _, open := range []cache.WatchFuncWithContext{
		r.Client.CoreV1().Pods("").Watch,
		untyped.Resource(verdict.Deployment.RevisionResource()).Watch,
		untyped.Resource(verdict.Deployment.Resource()).Watch,
	} {
		all.Go(func() error {
			list, err := open(r.Context(), metav1.ListOptions{SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan})
			if err != nil {
				return err
			}
			defer list.Stop()
			for event := range list.ResultChan() {
				if event.Type == watch.Bookmark {
					return nil
				}
			}
			return io.ErrUnexpectedEOF
		})
	}
	require.NoError(r, all.Wait())
}

// collectAPIServer has the API server collect its garbage now. That takes as long as the lists do, and would else fall on some turns and not on others.
func (r *rig) collectAPIServer() {
	require.NoError(r, r.Client.Discovery().RESTClient().Get().AbsPath("/debug/pprof/heap").Param("gc", "1").Do(r.Context()).Error())
}

// openRollout plays the controllers for a new Deployment, up to a pod that is not ready, and starts a pipeline that waits for it.
func (r *rig) openRollout(name string) (pipeline *harness.Running, complete func()) {
	create := func(manifest string, args ...any) string {
		return r.Must(r.Run(fmt.Sprintf(manifest, args...), r.Env.Kubectl, "create", "-f", "-", "-o", "json"))
	}
	const owner = `"ownerReferences": [{"apiVersion": "apps/v1", "kind": %q, "name": %q, "uid": %q, "controller": true}]`
	labels, podSpec := fmt.Sprintf(`{"app": %q}`, name), `{"containers": [{"name": "app", "image": "localhost/app:v1"}]}`
	spec := fmt.Sprintf(`{"selector": {"matchLabels": %[1]s}, "template": {"metadata": {"labels": %[1]s}, "spec": %s}}`, labels, podSpec)
	reply := create(`{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": %q}, "spec": %s}`, name, spec)
	set := create(`{"apiVersion": "apps/v1", "kind": "ReplicaSet", "metadata": {"name": %q, "labels": %s, `+owner+`}, "spec": %s}`,
		name, labels, "Deployment", name, r.Meta(reply).UID, spec)
	create(`{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": %q, "labels": %s, `+owner+`}, "spec": %s}`, name, labels, "ReplicaSet", name, r.Meta(set).UID, podSpec)
	r.Status(v1.StateProgressing, "deploy/"+name)
	return r.Wait(reply).Says(name), func() {
		r.SetStatus("pod/"+name, `{"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}`)
		r.SetStatus("deploy/"+name, `{"observedGeneration": 1, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1}`)
	}
}

func BenchmarkCatchUp(b *testing.B) {
	r := newRig(b).installWatchingAll(controlplane.Wiring{})
	r.populate(*workloads)
	require.NoError(b, r.Recorder.Start())
	r.awaitLong()
	var discarding, discardingHTTP1, decoding, catchingUp, answering measure.Series
	for n := range 5 {
		pipeline, complete := r.openRollout(fmt.Sprint("web-", n))
		r.Recorder.Kill()
		complete()
		r.collectAPIServer()
		discarding.Time(func() { r.discardLists(r.Config) })
		r.collectAPIServer()
		discardingHTTP1.Time(func() { r.discardLists(listwatch.OverHTTP1(r.Config)) })
		r.collectAPIServer()
		decoding.Time(r.decodeLists)
		r.collectAPIServer()
		catchingUp.Time(func() {
			answering.Time(func() {
				require.NoError(b, r.Recorder.Start())
				pipeline.Ends(v1.StateSucceeded)
			})
			r.awaitLong()
		})
	}
	measure.Ratio(fmt.Sprintf("catching up at %d workloads, against discarding the lists", *workloads), catchingUp, discarding, 50, 1.3)
	measure.Ratio("  against discarding them over HTTP/1.1, as the recorder takes them", catchingUp, discardingHTTP1, 50, 1.3)
	measure.Ratio("  against decoding them with client-go first", catchingUp, decoding, 50, 0)
	measure.Within("from a restart to a waiting pipeline's verdict, the slowest of 5", answering.P(100), 3*time.Second)
}

// BenchmarkMissingID counts what the API server sends the recorder for each such question.
func BenchmarkMissingID(b *testing.B) {
	var sent []float64
	for _, size := range []int{500, *workloads} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			r := newRig(b).install()
			r.populate(size)
			require.NoError(b, r.Recorder.Start())
			r.awaitLong()
			received := func() float64 {
				process, err := procfs.NewProc(r.Recorder.PID())
				require.NoError(b, err)
				counts, err := process.IO()
				require.NoError(b, err)
				return float64(counts.RChar)
			}
			var took measure.Series
			before := received()
			for range 10 {
				took.Time(func() {
					err := r.Client.Discovery().RESTClient().Get().AbsPath("/apis", v1.GroupVersion.String(), v1.ResourceLocations, stamp.NewID(time.Now().Add(-time.Hour))).Do(b.Context()).Error()
					require.True(b, apierrors.IsNotFound(err), err)
				})
			}
			sent = append(sent, (received()-before)/float64(len(took)))
			measure.Row(fmt.Sprintf("an ID that does not exist at %d workloads, p50", size), measure.Short(took.P(50)).String(), "", true)
		})
	}
	if len(sent) == 2 {
		measure.Row("the bytes that the recorder reads for that, against 500 workloads",
			fmt.Sprintf("%s against %s: %.2fx", measure.Size(sent[1]), measure.Size(sent[0]), sent[1]/sent[0]), "1.10x", sent[1] <= 1.1*sent[0])
	}
}
