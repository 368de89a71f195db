// Package proxy stands between a deploy command and its clusters, and learns
// from the API server's replies which workloads that command wrote.
//
// The command gets a temporary kubeconfig with the same contexts as the user's,
// in which every cluster is a port on loopback. It changes no request but for its credentials.
package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/configs"
	"github.com/rollstamp/rollstamp/internal/server/keys"
)

const (
	headerTimeout = 30 * time.Second
	// closeTimeout is for a write that the command left in flight. Watches that it left open are cut.
	closeTimeout = 500 * time.Millisecond
)

// Proxy serves one run of one command.
type Proxy struct {
	dir      string
	servers  []*http.Server
	writeLog *writeLog
	cache    *cache
	env      []string

	certificate tls.Certificate
	certPEM     []byte
	appliers    *appliers
	fresh       freshReads
	threads     threadLimit
}

// Kubeconfig is one of the user's kubeconfigs.
type Kubeconfig struct {
	clientcmdapi.Config
	// Variable is the environment variable by which the command finds it.
	Variable string
	// Access is where refreshed tokens are saved.
	Access clientcmd.ConfigAccess
}

// Options configure a [Proxy].
type Options struct {
	Kubeconfigs []Kubeconfig
	// Command is the command line that will run. It shows what kubectl or Terraform was asked to do if /proc cannot.
	Command []string
	// OnCluster is called at the first request with each [Reply.Config]. It must not block.
	OnCluster func(*rest.Config)
	// BeforeUpdate is called before each update or patch of what may be a workload, and the request waits for it.
	BeforeUpdate func(Reply)
	// OnChange is called for each write that changed a workload, before the command gets the reply. It must not block.
	OnChange func(Reply)
	// OnUnchanged is called likewise when `kubectl apply` reads a workload, which is all that it does if that is up to date.
	OnUnchanged func(Reply)
	// OnConfig is called likewise for each write that changed the data of a ConfigMap or a Secret.
	OnConfig func(configs.Change)
	// OnTask is called likewise for each Job that the command creates, and each pod that is a Helm hook.
	// BeforeDeletion is called when the command deletes one of those, and the request waits for it.
	OnTask, BeforeDeletion func(Reply)
}

// Start listens, and writes the command's kubeconfigs.
func Start(ctx context.Context, o Options) (_ *Proxy, err error) {
	p := &Proxy{
		writeLog: newWriteLog(o),
		appliers: &appliers{command: o.Command},
	}
	if p.dir, err = os.MkdirTemp("", "rollstamp-run-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Close()
		}
	}()
	p.cache = newCache(p.dir)
	var keyPEM []byte
	if p.certPEM, keyPEM, err = keys.Loopback(); err != nil {
		return nil, err
	}
	if p.certificate, err = tls.X509KeyPair(p.certPEM, keyPEM); err != nil {
		return nil, err
	}
	for _, kubeconfig := range o.Kubeconfigs {
		if err := p.serveKubeconfig(ctx, kubeconfig); err != nil {
			return nil, err
		}
	}
	p.env = append(p.env, p.cache.variable())
	return p, nil
}

// serveKubeconfig listens on a port for each cluster of a kubeconfig, and writes the substitute kubeconfig.
// Ports are not shared, since two kubeconfigs may use one name for different clusters.
func (p *Proxy) serveKubeconfig(ctx context.Context, original Kubeconfig) error {
	substitute := original.DeepCopy()
	users := newUsers(&original.Config, substitute, original.Access)
	for name, cluster := range original.Clusters {
		listener, err := p.cache.listen(ctx, cluster.Server)
		if err != nil {
			return err
		}
		substitute.Clusters[name] = &clientcmdapi.Cluster{Server: "https://" + listener.Addr().String(), CertificateAuthorityData: p.certPEM}
		server := &http.Server{
			Handler:           p.handler(name, users),
			TLSConfig:         &tls.Config{MinVersion: tls.VersionTLS12, Certificates: []tls.Certificate{p.certificate}, CurvePreferences: loopbackCurves},
			ReadHeaderTimeout: headerTimeout,
			ErrorLog:          silent,
			ConnContext:       withConnection,
			Protocols:         new(http.Protocols),
		}
		// Over loopback HTTP/2 saves nothing, and costs the command and the proxy more for each request.
		server.Protocols.SetHTTP1(true)
		p.servers = append(p.servers, server)
		go func() { _ = server.ServeTLS(listener, "", "") }() // the command reports a port that does not answer
	}
	if original.Variable == clientcmd.RecommendedConfigPathEnvVar && usesCurrentContext(p.appliers.command) {
		go p.connect(ctx, users, substitute)
	}
	path := filepath.Join(p.dir, strings.ToLower(original.Variable))
	p.env = append(p.env, original.Variable+"="+path)
	return clientcmd.WriteToFile(*substitute, path)
}

// loopbackCurves leave out the slower post-quantum ones, since nobody can record this traffic from the network.
var loopbackCurves = []tls.CurveID{tls.X25519, tls.CurveP256}

// silent drops what net/http says of clients that hang up, which the command's tools do all the time.
var silent = log.New(io.Discard, "", 0)

// Env is what to add to the command's environment.
func (p *Proxy) Env() []string { return p.env }

// Close stops serving, deletes the temporary files, and returns what the command did.
func (p *Proxy) Close() *Summary {
	p.writeLog.awaitWrites(closeTimeout)
	for _, server := range p.servers {
		_ = server.Close()
	}
	p.threads.lift()
	_ = os.RemoveAll(p.dir) // the proxy's secrets are useless once the ports are closed
	return p.writeLog.summary()
}

func (p *Proxy) handler(cluster string, users *users) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		p.threads.countRequest()
		route, err := users.route(cluster, r.Header)
		if errors.Is(err, errNoCredentials) {
			http.Error(w, err.Error(), http.StatusUnauthorized)
			return
		} else if err != nil {
			badGateway(w, r, err)
			return
		}
		// Otherwise the server closes the request's body with the reply's header, and a transport that has yet to see its end gives up on the reply.
		_ = http.NewResponseController(w).EnableFullDuplex() // HTTP/1 always can
		(&httputil.ReverseProxy{
			Rewrite: func(r *httputil.ProxyRequest) {
				r.SetURL(route.url)
				if !route.forwardsToken {
					r.Out.Header.Del("Authorization")
				}
			},
			Transport:    &observer{writeLog: p.writeLog, appliers: p.appliers, fresh: &p.fresh, route: route, inbound: r},
			BufferPool:   copyBuffers,
			ErrorHandler: badGateway,
			ErrorLog:     silent,
		}).ServeHTTP(w, r)
	}
}

func badGateway(w http.ResponseWriter, _ *http.Request, err error) {
	http.Error(w, "rollstamp run cannot reach the cluster: "+err.Error(), http.StatusBadGateway)
}
