package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/severity"
	"github.com/rollstamp/rollstamp/internal/wording"
)

const (
	maxRollouts = 4000
	lastingFor  = 7 * 24 * time.Hour
)

// brief is what a list needs of a record.
type brief struct {
	ID        string         `json:"id"`
	Cluster   string         `json:"cluster,omitempty"`
	Namespace string         `json:"namespace"`
	Kind      string         `json:"kind"`
	Group     string         `json:"group,omitempty"`
	Name      string         `json:"name"`
	Workload  string         `json:"workload"`
	Cause     v1.Cause       `json:"cause"`
	State     v1.State       `json:"state"`
	Level     severity.Level `json:"level"`
	Actor     string         `json:"actor,omitempty"`
	Images    []string       `json:"images,omitempty"`
	// NewImage is the first image that the rollout before did not have, unless that is the first of Images.
	NewImage string            `json:"newImage,omitempty"`
	Started  metav1.MicroTime  `json:"started"`
	Finished *metav1.MicroTime `json:"finished,omitempty"`
	Running  []v1.RunningImage `json:"running,omitempty"`
}

func briefOf(r *v1.RolloutRecord) *brief {
	if r == nil {
		return nil
	}
	spec := &r.Spec
	b := &brief{
		ID: r.Name, Cluster: spec.Cluster, Namespace: r.Namespace, Kind: spec.Workload.Kind, Group: spec.Workload.Group, Name: spec.Workload.Name, Workload: wording.WorkloadName(r),
		Cause: spec.Cause, State: r.Status.State, Level: severity.Of(r), Actor: actorOf(spec.Actor), Images: spec.Images,
		Started: spec.StartedAt, Finished: r.Status.FinishedAt, Running: r.Status.Running,
	}
	if i := slices.IndexFunc(spec.Images, func(image string) bool { return !slices.Contains(spec.PreviousImages, image) }); i > 0 {
		b.NewImage = spec.Images[i]
	}
	return b
}

func actorOf(actor *v1.Actor) string { return cmp.Or(actor, &v1.Actor{}).Username }

type listing struct {
	Items    []*brief     `json:"items"`
	Coverage *v1.Coverage `json:"coverage,omitempty"`
	Version  string       `json:"version"`
	// Partial is true if older rollouts may match too.
	Partial bool `json:"partial,omitempty"`
}

func (c Config) rollouts(r *http.Request) (*listing, error) {
	s, err := c.selection(r.Context(), r.URL.Query())
	if err != nil {
		return nil, err
	}
	list, err := c.list(r.Context(), s, limitOf(r, maxRollouts))
	if err != nil {
		return nil, err
	}
	all := &listing{Items: []*brief{}, Coverage: list.Coverage, Version: list.ResourceVersion, Partial: list.Continue != ""}
	for i := range list.Items {
		all.Items = append(all.Items, briefOf(&list.Items[i]))
	}
	return all, nil
}

func limitOf(r *http.Request, most int) int {
	if limit, _ := strconv.Atoi(r.URL.Query().Get("limit")); limit > 0 {
		return min(limit, most)
	}
	return most
}

// lasting lists the rollouts that started before the parameter from, and had not ended by then.
// No index has those, but each is still open or has changed since. Changes are read until lastingFor after the parameter to.
func (c Config) lasting(r *http.Request) ([]*brief, error) {
	s, err := c.selection(r.Context(), r.URL.Query())
	from, errFrom := time.Parse(time.RFC3339, r.URL.Query().Get("from"))
	to, errTo := time.Parse(time.RFC3339, r.URL.Query().Get("to"))
	if err = cmp.Or(err, errFrom, errTo); err != nil {
		return nil, err
	}
	changed := func(from, to time.Time) selection {
		return s.with(v1.FieldChanges, "true").with(v1.FieldSince, spell(from)).with(v1.FieldUntil, spell(to))
	}
	found := map[string]*brief{}
	for _, some := range []selection{s.with(v1.FieldCurrent, "true"), changed(from, to), changed(to, to.Add(lastingFor))} {
		list, err := c.list(r.Context(), some, maxCurrent)
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			if b := briefOf(&list.Items[i]); b.Started.Time.Before(from) && (b.Finished == nil || b.Finished.After(from)) {
				found[b.Cluster+b.ID] = b
			}
		}
	}
	return slices.AppendSeq([]*brief{}, maps.Values(found)), nil
}

// watch streams a watch to the page, one JSON line for each change. When the stream ends, the page lists again.
func (c Config) watch(w http.ResponseWriter, r *http.Request) {
	s, err := c.selection(r.Context(), r.URL.Query())
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	watcher, err := c.watchFrom(r.Context(), s, r.URL.Query().Get("version"))
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer watcher.Stop()
	w.Header().Set("Content-Type", "application/jsonl")
	for response := http.NewResponseController(w); response.Flush() == nil; {
		record, ok := (<-watcher.ResultChan()).Object.(*v1.RolloutRecord)
		if !ok || json.NewEncoder(w).Encode(briefOf(record)) != nil {
			return
		}
	}
}

// watchFrom starts at a resource version or, without one, at the present.
func (c Config) watchFrom(ctx context.Context, s selection, version string) (watch.Interface, error) {
	if version == "" {
		list, err := c.list(ctx, selection{s.namespace, fields.Set{}}, 1)
		if err != nil {
			return nil, err
		}
		version = list.ResourceVersion
	}
	options := s.options()
	options.ResourceVersion = version
	return c.Client.Watch(ctx, s.namespace, options)
}
