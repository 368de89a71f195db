package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/changes"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/coverage"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
)

const maxChanges = 2000

// feedAnswer is the answer of `rollstamp changes`, newest first.
type feedAnswer struct {
	Items []change `json:"items"`
	More  bool     `json:"more,omitempty"`
	Notes []string `json:"notes,omitempty"`
}

type change struct {
	Time     metav1.MicroTime `json:"time"`
	Type     changes.Type     `json:"type"`
	Actor    string           `json:"actor,omitempty"`
	Message  string           `json:"message"`
	Replicas *int32           `json:"replicas,omitempty"`
	Count    int64            `json:"count,omitempty"`
	// Starts is true if the change started its rollout. The page then shows how that stands.
	Starts  bool   `json:"starts,omitempty"`
	Rollout *brief `json:"rollout"`
	Retag   *retag `json:"retag,omitempty"`
}

// retag is a push that gave one image another tag. The page then leaves out the repository, which would be most of the line twice over.
type retag struct {
	From string `json:"from"`
	To   string `json:"to"`
	// Others is how many other paths of the template changed.
	Others int `json:"others,omitempty"`
}

func retagOf(c *changes.Change) *retag {
	spec := &c.Record.Spec
	if c.Write == "" || c.Replicas != nil || spec.Cause != v1.CauseTemplate {
		return nil
	}
	removed, added := images.Compare(spec.PreviousImages, spec.Images)
	if len(removed) != 1 || len(added) != 1 || repositoryOf(removed[0]) != repositoryOf(added[0]) {
		return nil
	}
	others := slices.DeleteFunc(slices.Clone(spec.ChangedPaths), func(path string) bool { return strings.HasSuffix(path, "].image") })
	return &retag{From: removed[0], To: added[0], Others: len(others)}
}

func (c Config) feed(r *http.Request) (*feedAnswer, error) {
	// The actor selects changes, and not rollouts: anyone can scale or delete what another has pushed.
	parameters := r.URL.Query()
	actor := strings.TrimSpace(parameters.Get("actor"))
	parameters.Del("actor")
	s, err := c.selection(r.Context(), parameters)
	if err != nil {
		return nil, err
	}
	a := &feedAnswer{Items: []change{}}
	q := changes.Query{
		Namespace: s.namespace, Records: metav1.ListOptions{FieldSelector: s.terms.AsSelector().String(), ResourceVersion: asRecorded}, Limit: limitOf(r, maxChanges),
		Keep: func(c *changes.Change) bool {
			return c.IsBy(actor)
		},
	}
	searching, cancel := context.WithTimeout(r.Context(), searchTime)
	defer cancel()
	feed, err := changes.List(searching, c.Client, q)
	if err != nil && searching.Err() != nil {
		q.Since, a.Notes = c.Client.Now().Add(-24*time.Hour), []string{"Searching the whole history took too long, so these are only the last 24 hours. Pick a namespace or a workload for more."}
		feed, err = changes.List(r.Context(), c.Client, q)
	}
	if err != nil {
		return nil, err
	}
	// The end of the feed may only be the end of what is kept.
	if a.More = feed.More; !a.More {
		list := coverage.List{Client: c.Client, DB: c.DB, Note: func(text string) { a.Notes = append(a.Notes, text) }}
		list.CheckRecorder(r.Context())
	}
	for _, one := range feed.Changes {
		a.Items = append(a.Items, change{
			Time: one.Time, Type: one.Type, Actor: actorOf(one.Actor), Message: cmp.Or(one.Write, one.Message), Replicas: one.Replicas, Count: one.Count,
			Starts: one.Write != "", Rollout: briefOf(one.Record), Retag: retagOf(&one),
		})
	}
	return a, nil
}
