//go:build integration

package bench

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const commands = 300

func BenchmarkStatus(b *testing.B) {
	r := newRig(b).install()
	id := r.Roll(harness.App{Image: r.Image(1)}).Name
	var ours, kubectl measure.Series
	for range commands {
		ours.Time(func() { r.Must(r.Rollstamp("status", id)) })
		kubectl.Time(func() { r.Kubectl("get", "deployment", "web") })
	}
	measure.Ratio("rollstamp status ID against kubectl get deployment", ours, kubectl, 50, 1)
}

// BenchmarkRun pauses its Deployments, so that no time goes to waiting for pods.
// The command alone keeps kubectl's cache of discovery between runs, as on a user's machine.
func BenchmarkRun(b *testing.B) {
	r := newRig(b).install()
	pushes := 0
	// With flags that lead through a bare proxy, the command also takes a turn that way.
	compare := func(what string, runs int, target float64, command func(n int) []string, throughProxy ...string) {
		next := func() []string {
			pushes++
			return command(pushes)
		}
		turn := func(took *measure.Series, prefix, flags []string) func() {
			return func() {
				command := slices.Concat(prefix, next(), flags)
				took.Time(func() { r.Must(r.Run("", command[0], command[1:]...)) })
			}
		}
		var wrapped, plain, forwarded measure.Series
		turns := []func(){turn(&plain, nil, nil), turn(&wrapped, []string{r.Env.CLI, "run", "--ok=held", "--"}, nil)}
		if throughProxy != nil {
			turns = append(turns, turn(&forwarded, nil, throughProxy))
		}
		// A command that ends without a verdict leaves the controllers' and the recorder's work to the next turn. So each goes first in turn.
		for n := range runs {
			for i := range turns {
				turns[(n+i)%len(turns)]()
			}
		}
		measure.Ratio(what+" under rollstamp run, against it alone", wrapped, plain, 50, target)
		if throughProxy != nil {
			measure.Ratio("  against it through a proxy that only forwards", wrapped, forwarded, 50, 0)
		}
	}

	b.Run("SetImage", func(*testing.B) {
		r.Apply(harness.App{Image: r.Image(0), Paused: true})
		compare("kubectl set image", commands, 1.3, func(n int) []string {
			return []string{r.Env.Kubectl, "set", "image", "deploy/web", "app=" + r.Image(n)}
		})
	})
	b.Run("Apply", func(*testing.B) {
		unchanged := harness.App{Name: "unchanged", Image: r.Image(0), Paused: true}
		r.Apply(unchanged)
		manifest := filepath.Join(r.WriteFiles(map[string]string{"web.json": unchanged.JSON()}), "web.json")
		compare("an unchanged kubectl apply", commands, 1.3, func(int) []string { return []string{r.Env.Kubectl, "apply", "-f", manifest} })
	})
	b.Run("Helm", func(*testing.B) {
		chart := r.Chart(largeRelease())
		upgrade := func(n int) []string {
			return []string{r.Env.Helm, "upgrade", "--install", "shop", chart, fmt.Sprint("--set=tag=", n)}
		}
		r.Must(r.Run("", upgrade(0)[0], upgrade(0)[1:]...))
		compare("a Helm upgrade of 200 objects", 30, 1.05, upgrade, "--kube-apiserver="+r.serveBareProxy(), "--kube-insecure-skip-tls-verify")
	})
}

// serveBareProxy returns the address of a proxy that does no more than any has to.
func (r *rig) serveBareProxy() string {
	config := rest.AnonymousClientConfig(r.Config)
	config.NextProtos = []string{"http/1.1"}
	transport, err := rest.TransportFor(config)
	require.NoError(r, err)
	target, err := url.Parse(config.Host)
	require.NoError(r, err)
	proxy := &httputil.ReverseProxy{Rewrite: func(request *httputil.ProxyRequest) { request.SetURL(target) }, Transport: transport}
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		_ = http.NewResponseController(w).EnableFullDuplex() // as in run's proxy
		proxy.ServeHTTP(w, request)
	}))
	r.Cleanup(server.Close)
	return server.URL
}

// largeRelease has 40 services of five objects each. An upgrade changes every Deployment and every ConfigMap.
func largeRelease() string {
	var objects []string
	for n := range 40 {
		name := fmt.Sprint("service-", n)
		objects = append(objects, harness.App{Name: name, Image: "localhost/app:v{{ .Values.tag }}", ConfigMap: name, Paused: true}.JSON())
		for kind, rest := range map[string]string{
			"ConfigMap": `, "data": {"version": "{{ .Values.tag }}"}`, "Secret": `, "stringData": {"token": "a"}`,
			"Service": `, "spec": {"clusterIP": "None", "ports": [{"port": 80}]}`, "ServiceAccount": "",
		} {
			objects = append(objects, fmt.Sprintf(`{"apiVersion": "v1", "kind": %q, "metadata": {"name": %q}%s}`, kind, name, rest))
		}
	}
	return strings.Join(objects, "\n---\n")
}
