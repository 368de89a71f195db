package ui

import (
	"net/http"
	"time"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/coverage"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/running"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/severity"
)

const maxRunningRows = 500

// runningAnswer is the answer of `rollstamp at`.
type runningAnswer struct {
	Time  time.Time    `json:"time"`
	Label string       `json:"label"`
	Notes []string     `json:"notes,omitempty"`
	Rows  []runningRow `json:"rows"`
	// Total also counts the rows that were left out.
	Total int `json:"total"`
}

type runningRow struct {
	running.Row
	Cluster   string         `json:"cluster,omitempty"`
	Namespace string         `json:"namespace"`
	Level     severity.Level `json:"level"`
}

func (c Config) running(r *http.Request) (*runningAnswer, error) {
	parameters, now := r.URL.Query(), time.Now()
	// The browser can be on another machine, behind a forwarded port.
	if zone, err := time.LoadLocation(parameters.Get("zone")); err == nil && parameters.Has("zone") {
		now = now.In(zone)
	}
	moment, err := running.ParseMoment(parameters.Get("at"), now)
	if err != nil {
		return nil, err
	}
	s, err := c.selection(r.Context(), parameters)
	if err != nil {
		return nil, err
	}
	a := &runningAnswer{Time: moment.Time, Label: moment.Label, Rows: []runningRow{}}
	list := &coverage.List{Client: c.Client, DB: c.DB, Namespace: s.namespace, Options: s.options(), Note: func(text string) { a.Notes = append(a.Notes, text) }}
	records, err := running.At(r.Context(), moment, list)
	if err != nil {
		return nil, err
	}
	rows := running.Rows(records.Items, parameters.Get("image"), running.ShortDigest)
	a.Total = len(rows)
	for _, row := range rows[:min(len(rows), maxRunningRows)] {
		a.Rows = append(a.Rows, runningRow{Row: row, Cluster: row.Record.Spec.Cluster, Namespace: row.Record.Namespace, Level: severity.Of(row.Record)})
	}
	return a, nil
}
