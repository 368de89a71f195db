// Package ui is the page that `rollstamp ui` serves, and the requests that it makes.
// It reads with the user's own rights, and so answers only whoever has the address that was printed.
package ui

import (
	"crypto/rand"
	"crypto/subtle"
	"embed"
	"io/fs"
	"net/http"
	"path"
	"strings"

	"github.com/rollstamp/rollstamp/query"
)

// policy allows this server's own files, and no way to turn text into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

var (
	//go:embed page
	files embed.FS
	// contentTypes fixes these MIME types, since the Windows registry can map the extensions to others.
	contentTypes = map[string]string{".js": "text/javascript", ".css": "text/css", ".svg": "image/svg+xml"}
)

// Config is where the page's answers come from.
type Config struct {
	Client *query.Client
	// Name says what the source is. DB names the backup or database, and is empty for a cluster.
	Name, DB string
	// A Backup cannot be watched.
	Backup bool
	// Namespace is the one to start on, or empty for all.
	Namespace string
}

// New returns the handler for a listener's host and port, and the page's address.
// The token is in the path, since a cookie would also be sent to another user's server on the same host.
func New(c Config, host string) (handler http.Handler, address string) {
	mux := http.NewServeMux()
	page, _ := fs.Sub(files, "page") // it is embedded
	mux.Handle("GET /", http.FileServerFS(page))
	mux.HandleFunc("GET /api/session", answer(c.session))
	mux.HandleFunc("GET /api/status", answer(c.status))
	mux.HandleFunc("GET /api/attention", answer(c.attention))
	mux.HandleFunc("GET /api/feed", answer(c.feed))
	mux.HandleFunc("GET /api/search", answer(c.search))
	mux.HandleFunc("GET /api/running", answer(c.running))
	mux.HandleFunc("GET /api/lasting", answer(c.lasting))
	mux.HandleFunc("GET /api/rollouts", answer(c.rollouts))
	mux.HandleFunc("GET /api/rollouts/{id}", answer(c.rollout))
	mux.HandleFunc("GET /api/rollouts/{id}/diff", answer(c.diff))
	mux.HandleFunc("GET /api/changes", c.watch)

	prefix := "/" + strings.ToLower(rand.Text())
	inner := http.StripPrefix(prefix, mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for name, value := range map[string]string{
			"Content-Security-Policy": policy, "Referrer-Policy": "no-referrer", "X-Content-Type-Options": "nosniff", "Cache-Control": "no-store",
			"Cross-Origin-Resource-Policy": "same-origin", "Cross-Origin-Opener-Policy": "same-origin",
		} {
			w.Header().Set(name, value)
		}
		// Checking the Host header stops DNS rebinding, in which another site points its own name at this address.
		known := r.Host == host || r.Host == strings.Replace(host, "127.0.0.1", "localhost", 1)
		if !known || subtle.ConstantTimeCompare([]byte(r.URL.Path[:min(len(r.URL.Path), len(prefix)+1)]), []byte(prefix+"/")) != 1 {
			http.Error(w, "Use the address that rollstamp ui printed. It is new with each launch.", http.StatusForbidden)
			return
		}
		if kind := contentTypes[path.Ext(r.URL.Path)]; kind != "" {
			w.Header().Set("Content-Type", kind)
		}
		inner.ServeHTTP(w, r)
	}), "http://" + host + prefix + "/"
}
