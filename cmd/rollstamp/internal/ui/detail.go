package ui

import (
	"net/http"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/diff"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

// detail is one rollout's page.
type detail struct {
	Record   *v1.RolloutRecord `json:"record"`
	Brief    *brief            `json:"brief"`
	Previous *brief            `json:"previous,omitempty"`
	Next     *brief            `json:"next,omitempty"`
	// ChangeCause is empty if the workload's annotation was left from the rollout before.
	ChangeCause string `json:"changeCause,omitempty"`
	// Job is the job's link, if it is safe to follow.
	Job string `json:"job,omitempty"`
	// Commit is the one that the rollout was made for, or claims.
	Commit v1.Revision `json:"commit,omitzero"`
}

// withNeighbours returns the rollout that a request names, and those just before and after it.
func (c Config) withNeighbours(r *http.Request) (record, before, after *v1.RolloutRecord, err error) {
	id, _, err := stamp.ParseID(r.PathValue("id"))
	if err == nil {
		record, err = c.Client.Get(r.Context(), query.Target{ID: id})
	}
	if err == nil {
		before, after, err = c.Client.Neighbours(r.Context(), record)
	}
	return record, before, after, err
}

func (c Config) rollout(r *http.Request) (*detail, error) {
	record, before, after, err := c.withNeighbours(r)
	if err != nil {
		return nil, err
	}
	d := &detail{
		Record: record, Brief: briefOf(record), Previous: briefOf(before), Next: briefOf(after),
		ChangeCause: timeline.ChangeCause(record, before), Commit: commits.Shown(record),
	}
	if link := wording.JobLink(record.Status.Claims); link != nil {
		d.Job = link.String()
	}
	return d, nil
}

type diffAnswer struct {
	*diff.Diff
	Summary string `json:"summary,omitempty"`
}

// diff is a request of its own, since it reads the cluster's revisions and the rest of the page need not wait for that.
func (c Config) diff(r *http.Request) (*diffAnswer, error) {
	record, before, _, err := c.withNeighbours(r)
	if err != nil {
		return nil, err
	}
	d := diff.Of(r.Context(), c.Client, record, before, diff.DefaultContext)
	return &diffAnswer{Diff: d, Summary: d.Summary()}, nil
}
