package eventloop

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
)

// apiServer lists, gets and watches objects in memory, which lets a whole recorder run in simulated time.
// It ignores namespaces and selectors, and runs no controller.
type apiServer struct {
	mu sync.Mutex
	// changes is every write so far. An object's resource version is its place in that, from 1.
	changes []change
	lease   []byte
	down    bool
	// refused is a resource that can only be watched, and hung one of which a get never ends.
	refused, hung string
	// unlisted is a resource whose lists of all namespaces are made at once, but not sent for now.
	unlisted string
	// lagging is a resource whose watches bring nothing for now.
	lagging string
	// reset, if set, is the error with which the next watch of the lagging resource breaks off.
	reset error
	// changed is closed at each write, and when the server goes down.
	changed chan struct{}
	watches int
}

type change struct {
	resource, name string
	kind           watch.EventType
	object         string
}

var upToVersion = regexp.MustCompile(`^.*?/v\d\w*/`)

func newAPIServer() *apiServer { return &apiServer{changed: make(chan struct{})} }

func (a *apiServer) update(change func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	change()
	close(a.changed)
	a.changed = make(chan struct{})
}

func (a *apiServer) setDown(down bool) { a.update(func() { a.down = down }) }

func (a *apiServer) openWatches() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.watches
}

// write takes an object's JSON, with VERSION where its resource version goes.
func (a *apiServer) write(kind watch.EventType, resource, name, object string) {
	a.update(func() {
		a.changes = append(a.changes, change{resource, name, kind, strings.Replace(object, "VERSION", strconv.Itoa(len(a.changes)+1), 1)})
	})
}

func (a *apiServer) objects(resource string) map[string]json.RawMessage {
	return a.objectsAt(len(a.changes), resource)
}

func (a *apiServer) objectsAt(version int, resource string) map[string]json.RawMessage {
	objects := map[string]json.RawMessage{}
	for _, c := range a.changes[:version] {
		if c.resource == resource && c.kind == watch.Deleted {
			delete(objects, c.name)
		} else if c.resource == resource {
			objects[c.name] = json.RawMessage(c.object)
		}
	}
	return objects
}

func (a *apiServer) RoundTrip(request *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.down {
		return nil, errors.New("no route to the API server")
	}
	path := upToVersion.ReplaceAllString(request.URL.Path, "")
	if parts := strings.SplitN(path, "/", 3); len(parts) == 3 {
		path = parts[2]
	}
	resource, name, _ := strings.Cut(path, "/")
	var body []byte
	var err error
	switch query := request.URL.Query(); {
	case query.Has("sendInitialEvents"):
		return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
	case query.Has("watch"):
		after, err := strconv.Atoi(query.Get("resourceVersion"))
		events, sender := io.Pipe()
		a.watches++
		go a.send(request.Context(), sender, resource, after)
		return okReply(events), err
	case resource == a.refused:
		return &http.Response{StatusCode: http.StatusForbidden, Body: http.NoBody}, nil
	case resource == a.hung:
		a.mu.Unlock()
		defer a.mu.Lock()
		<-request.Context().Done()
		return nil, request.Context().Err()
	case request.Method == http.MethodPatch:
		a.lease, err = io.ReadAll(request.Body)
		body = a.lease
	case resource == "leases":
		body = a.lease
	case name != "":
		body = a.objects(resource)[name]
	case query.Get("resourceVersionMatch") == string(metav1.ResourceVersionMatchExact):
		version, _ := strconv.Atoi(query.Get("resourceVersion"))
		body, err = a.list(version, request.URL.Path, resource)
	default:
		body, err = a.list(len(a.changes), request.URL.Path, resource)
		for resource == a.unlisted && !strings.Contains(request.URL.Path, "/namespaces/") && request.Context().Err() == nil {
			changed := a.changed
			a.mu.Unlock()
			select {
			case <-changed:
			case <-request.Context().Done():
			}
			a.mu.Lock()
		}
	}
	if body == nil && err == nil {
		return &http.Response{StatusCode: http.StatusNotFound, Body: http.NoBody}, nil
	}
	return okReply(io.NopCloser(strings.NewReader(string(body)))), err
}

func (a *apiServer) list(version int, path, resource string) ([]byte, error) {
	list := struct {
		metav1.TypeMeta `json:",inline"`
		Metadata        metav1.ListMeta   `json:"metadata"`
		Items           []json.RawMessage `json:"items"`
	}{Metadata: metav1.ListMeta{ResourceVersion: strconv.Itoa(version)}, Items: slices.Collect(maps.Values(a.objectsAt(version, resource)))}
	// The dynamic client needs some kind, and a typed one takes none for its own.
	if strings.HasPrefix(path, "/apis/") {
		list.Kind, list.APIVersion = "List", "v1"
	}
	return json.Marshal(list)
}

func (a *apiServer) send(ctx context.Context, to *io.PipeWriter, resource string, after int) {
	defer to.Close()
	defer a.update(func() { a.watches-- })
	for {
		a.mu.Lock()
		news, changed, down := a.changes[after:], a.changed, a.down
		if resource == a.lagging {
			if news = nil; a.reset != nil {
				to.CloseWithError(a.reset)
				a.lagging, a.reset, down = "", nil, true
			}
		}
		a.mu.Unlock()
		if down {
			return
		}
		for _, c := range news {
			if after++; c.resource == resource {
				_ = json.NewEncoder(to).Encode(metav1.WatchEvent{Type: string(c.kind), Object: runtime.RawExtension{Raw: []byte(c.object)}}) // the watch may have closed
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return
		}
	}
}
