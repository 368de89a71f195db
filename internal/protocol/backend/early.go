package backend

import (
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// whileCatchingUp passes on the requests about a single workload, once the recorder has caught up with that one. It refuses all others.
// A client that is refused a watch reads its record again, which is what keeps that record current.
func (s service) whileCatchingUp(next http.Handler) http.Handler {
	refuse := func(w http.ResponseWriter, _ *http.Request) {
		reply(w, nil, apierrors.NewServiceUnavailable("the recorder is catching up with the cluster"))
	}
	about := func(workloadOf func(*http.Request) (v1.WorkloadReference, bool)) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if workload, found := workloadOf(r); found && s.recorder.SyncEarly(r.Context(), r.PathValue("namespace"), workload) {
				next.ServeHTTP(w, r)
			} else {
				refuse(w, r)
			}
		}
	}
	byID := about(func(r *http.Request) (v1.WorkloadReference, bool) {
		record, err := s.Get(r.Context(), r.PathValue("namespace"), r.PathValue("id"))
		if err != nil {
			return v1.WorkloadReference{}, false
		}
		return record.Spec.Workload, true
	})
	records := path + "namespaces/{namespace}/" + v1.ResourceRecords
	mux := http.NewServeMux()
	mux.HandleFunc("/", refuse)
	mux.Handle("GET "+statusPath, next)
	mux.Handle("GET "+records, about(awaitedBy))
	mux.Handle("GET "+records+"/{id}", byID)
	mux.Handle("POST "+records+"/{id}/"+v1.SubresourceClaims, byID)
	return mux
}
