package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

const (
	maxRollouts = 4000
	// searchTime bounds how long a list keeps paging back when its filter matches few records.
	searchTime     = 5 * time.Second
	requestTimeout = 30 * time.Second
)

// terms maps the page's query parameters to field selectors.
var terms = map[string]string{
	"id": "metadata.name", "actor": v1.FieldActor, "image": v1.FieldImage, "state": v1.FieldState,
	"since": v1.FieldSince, "until": v1.FieldUntil, "runningAt": v1.FieldRunningAt,
}

func answer[T any](ask func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), requestTimeout)
		defer cancel()
		reply, err := ask(r.WithContext(ctx))
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadGateway)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(reply) // only a page that has gone makes this fail
	}
}

type session struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Live      bool   `json:"live"`
}

func (c Config) session(*http.Request) (session, error) {
	return session{Name: c.Name, Namespace: c.Namespace, Live: !c.Backup}, nil
}

func selection(parameters url.Values) (namespace string, options metav1.ListOptions, err error) {
	if namespace = parameters.Get("namespace"); namespace != "" && len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", options, fmt.Errorf("%q is not the name of a namespace", namespace)
	}
	set := fields.Set{v1.FieldTimeline: "false"}
	for parameter, field := range terms {
		if value := strings.TrimSpace(parameters.Get(parameter)); value != "" {
			set[field] = value
		}
	}
	return namespace, metav1.ListOptions{FieldSelector: fields.SelectorFromSet(set).String(), ResourceVersion: parameters.Get("version")}, nil
}

// brief is what the timeline needs of a record.
type brief struct {
	ID        string            `json:"id"`
	Cluster   string            `json:"cluster,omitempty"`
	Namespace string            `json:"namespace"`
	Kind      string            `json:"kind"`
	Group     string            `json:"group,omitempty"`
	Name      string            `json:"name"`
	Cause     v1.Cause          `json:"cause"`
	State     v1.State          `json:"state"`
	Actor     string            `json:"actor,omitempty"`
	Images    []string          `json:"images,omitempty"`
	Started   metav1.MicroTime  `json:"started"`
	Finished  *metav1.MicroTime `json:"finished,omitempty"`
	Running   []v1.RunningImage `json:"running,omitempty"`
}

func briefOf(r *v1.RolloutRecord) *brief {
	if r == nil {
		return nil
	}
	return &brief{
		ID: r.Name, Cluster: r.Spec.Cluster, Namespace: r.Namespace, Kind: r.Spec.Workload.Kind, Group: r.Spec.Workload.Group, Name: r.Spec.Workload.Name, Cause: r.Spec.Cause, State: r.Status.State,
		Actor: cmp.Or(r.Spec.Actor, &v1.Actor{}).Username, Images: r.Spec.Images, Started: r.Spec.StartedAt, Finished: r.Status.FinishedAt, Running: r.Status.Running,
	}
}

// hasCommit reports whether the record's commit claim starts with the commit parameter, since people paste short SHAs.
func hasCommit(r *v1.RolloutRecord, parameters url.Values) bool {
	return strings.HasPrefix(strings.ToLower(r.Status.Claims[v1.ClaimCommit]), strings.ToLower(parameters.Get("commit")))
}

type listing struct {
	Items    []*brief     `json:"items"`
	Coverage *v1.Coverage `json:"coverage,omitempty"`
	Version  string       `json:"version"`
	// Partial is true if older rollouts may match too.
	Partial bool `json:"partial,omitempty"`
}

func (c Config) rollouts(r *http.Request) (*listing, error) {
	parameters := r.URL.Query()
	namespace, options, err := selection(parameters)
	if err != nil {
		return nil, err
	}
	limit, _ := strconv.Atoi(parameters.Get("limit"))
	if limit <= 0 || limit > maxRollouts {
		limit = maxRollouts
	}
	if !parameters.Has("commit") {
		options.Limit = int64(limit)
	}
	all := &listing{Items: []*brief{}}
	for began := time.Now(); ; {
		page, err := c.Client.Page(r.Context(), namespace, options)
		if err != nil {
			return nil, err
		}
		all.Coverage, all.Version, options.Continue = cmp.Or(all.Coverage, page.Coverage), page.ResourceVersion, page.Continue
		for i := range page.Items {
			if hasCommit(&page.Items[i], parameters) {
				all.Items = append(all.Items, briefOf(&page.Items[i]))
			}
		}
		if all.Partial = page.Continue != ""; !all.Partial || len(all.Items) >= limit || time.Since(began) > searchTime {
			return all, nil
		}
	}
}

type detail struct {
	Record   *v1.RolloutRecord `json:"record"`
	Previous *brief            `json:"previous,omitempty"`
	Next     *brief            `json:"next,omitempty"`
	// Job is the job's link, if it is safe to follow.
	Job string `json:"job,omitempty"`
	// Commit is the one that the rollout was made for, or claims.
	Commit v1.Revision `json:"commit,omitzero"`
}

func (c Config) rollout(r *http.Request) (*detail, error) {
	id, _, err := stamp.ParseID(r.PathValue("id"))
	if err != nil {
		return nil, err
	}
	record, err := c.Client.Get(r.Context(), query.Target{ID: id})
	if err != nil {
		return nil, err
	}
	before, after, err := c.Client.Neighbours(r.Context(), record)
	d := &detail{Record: record, Previous: briefOf(before), Next: briefOf(after)}
	d.Commit = commits.Shown(record)
	if link := wording.JobLink(record.Status.Claims); link != nil {
		d.Job = link.String()
	}
	return d, err
}

// changes streams a watch to the page, one JSON line for each change. When the stream ends, the page lists again.
func (c Config) changes(w http.ResponseWriter, r *http.Request) {
	namespace, options, err := selection(r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	watcher, err := c.Client.Watch(r.Context(), namespace, options)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer watcher.Stop()
	w.Header().Set("Content-Type", "application/jsonl")
	for response := http.NewResponseController(w); response.Flush() == nil; {
		record, ok := (<-watcher.ResultChan()).Object.(*v1.RolloutRecord)
		if !ok || (hasCommit(record, r.URL.Query()) && json.NewEncoder(w).Encode(briefOf(record)) != nil) {
			return
		}
	}
}
