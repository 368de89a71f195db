package ui

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/validation"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

const (
	// searchTime bounds how long a list keeps paging back when its filter matches few records.
	searchTime     = 5 * time.Second
	requestTimeout = 30 * time.Second
	// asRecorded is the resource version that reads the history without waiting for the recorder, and so works while that has stopped.
	asRecorded = "0"
)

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

// terms maps the page's query parameters to field selectors.
var terms = map[string]string{
	"id": "metadata.name", "image": v1.FieldImage, "state": v1.FieldState,
	"since": v1.FieldSince, "until": v1.FieldUntil, "runningAt": v1.FieldRunningAt,
}

// selection is the records that a request is about. An empty namespace means all.
type selection struct {
	namespace string
	terms     fields.Set
}

func (c Config) selection(ctx context.Context, parameters url.Values) (selection, error) {
	value := func(name string) string { return strings.TrimSpace(parameters.Get(name)) }
	s := selection{namespace: value("namespace"), terms: fields.Set{}}
	if s.namespace != "" && len(validation.IsDNS1123Label(s.namespace)) > 0 {
		return s, fmt.Errorf("%q is not the name of a namespace", s.namespace)
	}
	for parameter, field := range terms {
		if value(parameter) != "" {
			s.terms[field] = value(parameter)
		}
	}
	switch actor := value("actor"); {
	case actor == wording.Unknown:
		s.terms[v1.FieldActor] = ""
	case strings.Count(actor, ":") == 1:
		s.terms[v1.FieldActorName] = actor
	case actor != "":
		s.terms[v1.FieldActor] = actor // servers of every release know this field
	}
	// A pipeline can claim any text as its commit.
	if commit := value("commit"); commits.IsSHA(strings.ToLower(commit)) {
		s.terms[v1.FieldCommit] = commit
	} else if commit != "" {
		s.terms[v1.FieldClaimPrefix+v1.ClaimCommit] = commit
	}
	return s, c.selectWorkload(ctx, value("workload"), s.terms)
}

// selectWorkload adds the terms for TYPE/NAME, or for a name of any kind.
func (c Config) selectWorkload(ctx context.Context, name string, terms fields.Set) error {
	if !strings.Contains(name, "/") {
		if name != "" {
			terms[v1.FieldWorkloadName] = name
		}
		return nil
	}
	targets, err := query.ParseTargets(name)
	if err != nil {
		return err
	}
	t, err := c.Client.ResolveKind(ctx, targets[0])
	if terms[v1.FieldWorkloadKind], terms[v1.FieldWorkloadName] = t.Kind, t.Name; workload.IsCustomGroup(t.Group) {
		terms[v1.FieldWorkloadGroup] = t.Group
	}
	return err
}

// with returns the selection with a term added or replaced.
func (s selection) with(field, value string) selection {
	s.terms = maps.Clone(s.terms)
	s.terms[field] = value
	return s
}

// options selects the records without their timelines.
func (s selection) options() metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: s.with(v1.FieldTimeline, "false").terms.AsSelector().String(), ResourceVersion: asRecorded}
}

// list returns the newest records of a selection, until it has limit of them or searchTime has passed. If older ones may match too, Continue is set.
func (c Config) list(ctx context.Context, s selection, limit int) (*v1.RolloutRecordList, error) {
	all, options := &v1.RolloutRecordList{}, s.options()
	for began := time.Now(); ; options.ResourceVersion = "" {
		options.Limit = int64(limit - len(all.Items))
		page, err := c.Client.Page(ctx, s.namespace, options)
		if err != nil {
			return nil, err
		}
		all.ListMeta, all.Coverage, all.Items = page.ListMeta, cmp.Or(all.Coverage, page.Coverage), append(all.Items, page.Items...)
		if options.Continue = page.Continue; page.Continue == "" || len(all.Items) >= limit || time.Since(began) > searchTime {
			return all, nil
		}
	}
}
