package notify

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	_ "golang.org/x/crypto/x509roots/fallback" // the image has no certificates of its own
	"sigs.k8s.io/yaml"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

const sendTimeout = 15 * time.Second

// The keys of a sink's Secret.
const (
	keyURL  = "url"
	keyHMAC = "hmac"
	keyCA   = "ca.crt"
)

// webhook is a sink over HTTP, as the chart's values give it.
type webhook struct {
	Name string `json:"name"`
	Type string `json:"type"`
	// Secret is only for the chart, which mounts it in a folder with the sink's name.
	Secret     string     `json:"secret"`
	Namespaces []string   `json:"namespaces"`
	States     []v1.State `json:"states"`
	// Kinds are in any spelling of kubectl, or "*" for all. Empty means those of the group apps.
	Kinds []string `json:"kinds"`

	kinds  verdict.Kinds
	folder string
	// sentAt is when the last request to the sink ended.
	sentAt time.Time
}

// format makes the body of a request, and sets its headers.
type format func(w *webhook, m *message, header http.Header) ([]byte, error)

var formats = map[string]format{"cloudevents": cloudEvent, "slack": slackMessage}

// ParseSinks parses a list of sinks in JSON or YAML. Each sink's Secret is in a subfolder of secrets that has the sink's name.
func ParseSinks(list, secrets string, judged verdict.Kinds) (map[string]Sink, error) {
	var hooks []*webhook
	if err := yaml.UnmarshalStrict([]byte(list), &hooks); err != nil {
		return nil, err
	}
	sinks := map[string]Sink{}
	for _, w := range hooks {
		switch {
		case w.Name == "" || w.Name == EventsName || sinks[w.Name] != nil:
			return nil, fmt.Errorf("each sink needs a name of its own, and %q is none", w.Name)
		case formats[w.Type] == nil:
			return nil, fmt.Errorf("the sink %s has the type %q, which is neither cloudevents nor slack", w.Name, w.Type)
		}
		if len(w.Kinds) == 0 {
			w.kinds = verdict.AppsKinds
		}
		for _, name := range w.Kinds {
			if name == "*" {
				w.kinds = append(w.kinds, judged...)
			} else if kind := judged.Parse(name); kind != nil {
				w.kinds = append(w.kinds, kind)
			} else {
				return nil, fmt.Errorf("the sink %s asks for the kind %q, and only a %s is judged", w.Name, name, judged)
			}
		}
		w.folder, sinks[w.Name] = filepath.Join(secrets, w.Name), w
	}
	return sinks, nil
}

func (w *webhook) wants(m *message) bool {
	_, otherKind := w.kinds.Of(m.record.Spec.Workload)
	return m.isEnd() && otherKind == nil && (len(w.Namespaces) == 0 || slices.Contains(w.Namespaces, m.record.Namespace)) && (len(w.States) == 0 || slices.Contains(w.States, m.event.State))
}

// secret reads a key anew each time, so that it can change with no restart.
func (w *webhook) secret(key string) (string, error) {
	value, err := os.ReadFile(filepath.Join(w.folder, key))
	if errors.Is(err, fs.ErrNotExist) || (err == nil && len(bytes.TrimSpace(value)) == 0) {
		return "", fmt.Errorf("the Secret %s is missing, or has no %s: %w", w.Secret, key, fs.ErrNotExist)
	}
	return string(bytes.TrimSpace(value)), err
}

func (w *webhook) client() (*http.Client, error) {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, TLSClientConfig: &tls.Config{MinVersion: tls.VersionTLS12}}
	if authority, err := w.secret(keyCA); err == nil {
		if transport.TLSClientConfig.RootCAs = x509.NewCertPool(); !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(authority)) {
			return nil, fmt.Errorf("%s in the Secret %s holds no certificate", keyCA, w.Secret)
		}
	}
	// A redirect would turn the POST into a GET, and its 200 would pass for a delivery.
	return &http.Client{Transport: transport, Timeout: sendTimeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}, nil
}

// send puts nothing of the URL or of the reply into an error, since the URL is a credential and a reply may quote it.
func (w *webhook) send(ctx context.Context, m *message) error {
	header := http.Header{}
	address, errURL := w.secret(keyURL)
	body, errBody := formats[w.Type](w, m, header)
	client, err := w.client()
	if err := errors.Join(errURL, errBody, err); err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, bytes.NewReader(body))
	if err != nil || request.URL.Host == "" || !strings.HasPrefix(request.URL.Scheme, "http") {
		return fmt.Errorf("%s in the Secret %s is no HTTP or HTTPS URL", keyURL, w.Secret)
	}
	request.Header = header
	if w.Type == "slack" {
		clock.Pause(ctx, time.Until(w.sentAt.Add(slackInterval)))
	}
	response, err := client.Do(request)
	w.sentAt = time.Now()
	if err != nil {
		return withoutAddress(err)
	}
	defer response.Body.Close()
	_, _ = io.CopyN(io.Discard, response.Body, 1<<16) // only the status matters

	code := response.StatusCode
	failure := fmt.Errorf("it answered %d %s", code, http.StatusText(code))
	switch {
	case code/100 == 2:
		return nil
	case code >= 500 || code == http.StatusTooManyRequests || code == http.StatusRequestTimeout || code == http.StatusTooEarly:
		return busy{failure, retryAfter(response.Header.Get("Retry-After"))}
	}
	return refusal{failure}
}

func retryAfter(header string) time.Duration {
	if seconds, err := strconv.ParseUint(header, 10, 31); err == nil {
		return time.Duration(seconds) * time.Second
	} else if moment, err := http.ParseTime(header); err == nil {
		return time.Until(moment)
	}
	return 0
}

// withoutAddress returns an error that gives the kind of failure without the URL or host, since the URL is a credential.
func withoutAddress(err error) error {
	var errno syscall.Errno
	var request *url.Error
	switch {
	case errors.As(err, new(*net.DNSError)):
		return errors.New("its host name cannot be resolved")
	case errors.As(err, new(*tls.CertificateVerificationError)):
		return errors.New("its certificate is not trusted, or is of another host; put its authority in " + keyCA)
	case errors.As(err, &errno):
		return errno
	case errors.As(err, &request) && request.Timeout():
		return errors.New("it did not answer in time")
	}
	return errors.New("the connection failed")
}
