package backend

import (
	"encoding/json"
	"errors"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
)

var (
	path       = "/apis/" + v1.GroupVersion.String() + "/"
	statusPath = path + v1.ResourceStatuses + "/" + v1.StatusName
)

// NeedsWriter reports whether only the leader can answer a request, and not a standby that reads the same store.
func NeedsWriter(history *store.History, r *http.Request) bool {
	if r.Method != http.MethodGet || r.URL.Path == statusPath {
		return true
	}
	if id, locates := strings.CutPrefix(r.URL.Path, path+v1.ResourceLocations+"/"); locates {
		_, err := history.Get(id)
		return errors.Is(err, store.ErrNotFound)
	}
	_, awaits := awaitedBy(r)
	return awaits
}

// awaitedBy is [awaited] for a request.
func awaitedBy(r *http.Request) (v1.WorkloadReference, bool) {
	options, errOptions := listOptions(r)
	filter, err := parseFilter("", options)
	w, awaits := awaited(filter, options)
	return w, errOptions == nil && err == nil && awaits
}

func listOptions(r *http.Request) (options metav1.ListOptions, err error) {
	err = metav1.Convert_url_Values_To_v1_ListOptions(new(r.URL.Query()), &options, nil)
	return options, err
}

// NewHandler serves the store to a [protocol.Client].
// Until the recorder has caught up it serves only the status and single workloads, since the store may be out of date.
func NewHandler(history *store.History, recorder Recorder, status func() *v1.RecorderStatus) http.Handler {
	s := service{store: history, recorder: recorder, status: status}
	root := "GET " + path
	mux := http.NewServeMux()
	mux.HandleFunc("POST "+path+"namespaces/{namespace}/"+v1.ResourceRecords+"/{id}/"+v1.SubresourceClaims, func(w http.ResponseWriter, r *http.Request) {
		var body v1.RolloutClaims
		err := json.NewDecoder(r.Body).Decode(&body)
		if err == nil {
			err = s.Claim(r.Context(), r.PathValue("namespace"), r.PathValue("id"), r.URL.Query().Get("username"), body.Claims)
		}
		reply(w, &body, err)
	})
	mux.HandleFunc(root+v1.ResourceRecords, s.serveCollection)
	mux.HandleFunc(root+"namespaces/{namespace}/"+v1.ResourceRecords, s.serveCollection)
	mux.HandleFunc(root+"namespaces/{namespace}/"+v1.ResourceRecords+"/{id}", func(w http.ResponseWriter, r *http.Request) {
		record, err := s.Get(r.Context(), r.PathValue("namespace"), r.PathValue("id"))
		reply(w, record, err)
	})
	mux.HandleFunc(root+v1.ResourceLocations+"/{id}", func(w http.ResponseWriter, r *http.Request) {
		namespace, err := s.Locate(r.Context(), r.PathValue("id"))
		reply(w, &v1.RolloutLocation{RecordNamespace: namespace}, err)
	})
	for _, journal := range []string{v1.ResourceClusterJournals, "namespaces/{namespace}/" + v1.ResourceJournals} {
		mux.HandleFunc(root+journal+"/{page}", s.serveJournal)
		mux.HandleFunc(root+journal+"/{page}/{subresource}", s.serveJournal)
	}
	mux.HandleFunc("GET "+statusPath, func(w http.ResponseWriter, r *http.Request) {
		status, err := s.Status(r.Context())
		reply(w, status, err)
	})
	early := s.whileCatchingUp(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeJSON)
		if recorder.Answers() {
			mux.ServeHTTP(w, r)
		} else {
			early.ServeHTTP(w, r)
		}
	})
}

func (s service) serveJournal(w http.ResponseWriter, r *http.Request) {
	page, err := s.Journal(r.Context(), r.PathValue("namespace"), r.PathValue("page"), r.PathValue("subresource"))
	reply(w, page, err)
}

func (s service) serveCollection(w http.ResponseWriter, r *http.Request) {
	options, err := listOptions(r)
	if err != nil {
		reply(w, nil, apierrors.NewBadRequest(err.Error()))
		return
	}
	if !options.Watch {
		list, err := s.List(r.Context(), r.PathValue("namespace"), options)
		reply(w, list, err)
		return
	}
	watcher, err := s.Watch(r.Context(), r.PathValue("namespace"), options)
	if err != nil {
		reply(w, nil, err)
		return
	}
	defer watcher.Stop()
	serveWatch(w, watcher)
}

// serveWatch streams a watch's events. It stops at any write error, which can only mean that the client has gone.
func serveWatch(w http.ResponseWriter, watcher watch.Interface) {
	encoder, response := json.NewEncoder(w), http.NewResponseController(w)
	for response.Flush() == nil {
		event, open := <-watcher.ResultChan()
		if !open {
			return
		}
		if record, ok := event.Object.(*v1.RolloutRecord); ok {
			typed := *record // copied, since other watchers share the record
			typed.SetGroupVersionKind(v1.GroupVersion.WithKind("RolloutRecord"))
			event.Object = &typed
		}
		if encoder.Encode(metav1.WatchEvent{Type: string(event.Type), Object: runtime.RawExtension{Object: event.Object}}) != nil {
			return
		}
	}
}

func reply(w http.ResponseWriter, object runtime.Object, err error) {
	if err != nil {
		status := statusOf(err)
		w.WriteHeader(int(status.Code))
		object = status
	}
	_ = json.NewEncoder(w).Encode(object) // only a caller who has gone makes this fail
}

func statusOf(err error) *metav1.Status {
	var known *apierrors.StatusError
	if !errors.As(err, &known) {
		known = apierrors.NewInternalError(err)
	}
	status := known.Status()
	status.APIVersion, status.Kind = "v1", "Status"
	return &status
}
