package ui

import (
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/util/duration"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/severity"
)

// maxLag is how far the recorder may be behind while the page still says that it is live.
const maxLag = 15 * time.Second

type session struct {
	Name      string            `json:"name"`
	Namespace string            `json:"namespace"`
	Live      bool              `json:"live"`
	Legend    []severity.Symbol `json:"legend"`
}

func (c Config) session(*http.Request) (session, error) {
	return session{Name: c.Name, Namespace: c.Namespace, Live: !c.Backup, Legend: severity.Legend}, nil
}

// status is how far the history can be taken for the present.
type status struct {
	// Now is by the clock that dates the records. For a backup, it is the time of the last entry.
	Now time.Time `json:"now"`
	// Silent has the time until which each cluster is known, for those of a database whose recorder has stopped.
	Silent map[string]time.Time `json:"silent,omitempty"`
	// Behind says why the latest changes may be missing.
	Behind string `json:"behind,omitempty"`
}

func (c Config) status(r *http.Request) (*status, error) {
	installation, err := c.Client.Installation(r.Context())
	if err != nil {
		return nil, err
	}
	s := &status{Now: c.Client.Now(), Behind: whyBehind(installation.Recorder), Silent: map[string]time.Time{}}
	if c.DB == "" {
		return s, nil
	}
	// A list by time has the coverage. No record has this name, so none is read.
	list, err := c.list(r.Context(), selection{c.Namespace, fields.Set{"metadata.name": "none", v1.FieldSince: spell(s.Now)}}, 1)
	if err != nil {
		return nil, err
	}
	if c.Backup {
		// The coverage is in whole seconds, and the last rollout may have started within the last one.
		s.Now = list.Coverage.Latest.Add(time.Second - time.Millisecond)
	}
	for _, cluster := range list.Coverage.Clusters {
		if !cluster.Current {
			s.Silent[cluster.Name] = cluster.Latest.Time
		}
	}
	return s, nil
}

func whyBehind(r *v1.RecorderStatus) string {
	switch {
	case r == nil:
		return "The recorder does not answer"
	case r.WriteError != "":
		return "The recorder has stopped recording: " + r.WriteError
	case !r.CaughtUp:
		return "The recorder has yet to catch up with the cluster"
	}
	if lag := time.Duration(r.LagSeconds) * time.Second; lag > maxLag {
		return "The recorder is " + duration.HumanDuration(lag) + " behind the cluster"
	}
	return ""
}

func spell(t time.Time) string { return t.UTC().Format(time.RFC3339Nano) }
