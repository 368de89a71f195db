package main

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/test/internal/controlplane"
)

// link lies between one of the servers and the API server, and can spoil what passes.
type link struct {
	*httptest.Server
	// skew is added to the API server's Date, which the servers set their clocks by.
	skew atomic.Int64
	// These hold back what the watches of pods and namespaces, and those of workloads, deliver.
	// CronJobs go with the pods, so that their watch is sometimes behind that of their Jobs and sometimes ahead.
	podLag, workloadLag lag
	// While compacted, no watch resumes. While severed, no watch opens.
	compacted, severed atomic.Bool

	mu      sync.Mutex
	watches context.Context
	cancel  context.CancelFunc
}

func newLink(cluster *controlplane.Cluster) (*link, error) {
	certificate, err := tls.LoadX509KeyPair(filepath.Join(cluster.Dir, "apiserver.crt"), filepath.Join(cluster.Dir, "apiserver.key"))
	if err != nil {
		return nil, err
	}
	target, err := url.Parse(cluster.Config.Host)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(rest.AnonymousClientConfig(cluster.Config))
	if err != nil {
		return nil, err
	}
	l, quiet := &link{}, log.New(io.Discard, "", 0)
	l.cutWatches()
	forward := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(target) },
		Transport: transport, FlushInterval: -1, ErrorLog: quiet,
		ModifyResponse: func(r *http.Response) error {
			r.Header.Set("Date", time.Now().Add(time.Duration(l.skew.Load())).UTC().Format(http.TimeFormat))
			if r.Request.URL.Query().Has("watch") {
				switch path.Base(r.Request.URL.Path) {
				case "pods", "namespaces", "cronjobs":
					r.Body = lagging{r.Body, &l.podLag}
				case "deployments", "statefulsets", "daemonsets", "jobs":
					r.Body = lagging{r.Body, &l.workloadLag}
				}
			}
			return nil
		},
		ErrorHandler: func(http.ResponseWriter, *http.Request, error) { panic(http.ErrAbortHandler) },
	}
	l.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { l.serve(forward, w, r) }))
	l.TLS, l.EnableHTTP2, l.Config.ErrorLog = &tls.Config{Certificates: []tls.Certificate{certificate}}, true, quiet
	l.StartTLS()
	return l, nil
}

func (l *link) serve(forward http.Handler, w http.ResponseWriter, r *http.Request) {
	query := r.URL.Query()
	if !query.Has("watch") {
		forward.ServeHTTP(w, r)
		return
	}
	if l.severed.Load() {
		panic(http.ErrAbortHandler)
	}
	if l.compacted.Load() && !query.Has("sendInitialEvents") {
		w.Header().Set("Content-Type", "application/json")
		w.Header()["Date"] = nil
		_, _ = io.WriteString(w, `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`)
		return
	}
	l.mu.Lock()
	watches := l.watches
	l.mu.Unlock()
	ctx, cancel := context.WithCancel(r.Context())
	defer cancel()
	defer context.AfterFunc(watches, cancel)()
	forward.ServeHTTP(w, r.WithContext(ctx))
}

func (l *link) cutWatches() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.cancel != nil {
		l.cancel()
	}
	l.watches, l.cancel = context.WithCancel(context.Background())
}

// lag is how long each read of a watch is held back, and how many are held back now.
type lag struct{ by, held atomic.Int64 }

type lagging struct {
	io.ReadCloser
	lag *lag
}

func (l lagging) Read(p []byte) (int, error) {
	n, err := l.ReadCloser.Read(p)
	if by := time.Duration(l.lag.by.Load()); by > 0 {
		l.lag.held.Add(1)
		defer l.lag.held.Add(-1)
		time.Sleep(by)
	}
	return n, err
}
