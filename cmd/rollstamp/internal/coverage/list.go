package coverage

import (
	"context"
	"iter"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/query"
)

// List is a request for records.
type List struct {
	Client *query.Client
	// DB names the backup or database that Client reads, and is empty for a cluster.
	DB        string
	Namespace string
	Options   metav1.ListOptions
	// From and To are the period that Options select, as for [Notes].
	From, To time.Time
	// Note is called with each thing that the history may be missing in the period.
	Note func(string)

	// stopped is why the recorder has stopped recording, until that has been noted.
	stopped string
}

// CheckRecorder is called before the list is read. If the recorder has stopped, it makes Options list the history as it is.
// With no period, it notes what the whole history is missing.
func (l *List) CheckRecorder(ctx context.Context) {
	if status, err := l.Client.Installation(ctx); err == nil && status.Recorder == nil {
		l.stopped = "it did not answer"
	} else if err == nil {
		always := l.From.IsZero() && l.To.IsZero()
		if always {
			l.NoteCoverage(allTime(status.Recorder))
		}
		// For a database and a period, the coverage already names the clusters whose stopped recorder matters, so the general warning is skipped.
		if always || l.DB == "" {
			l.stopped = status.Recorder.WriteError
		}
	}
	if l.stopped != "" {
		l.Options.ResourceVersion = "0"
	}
}

// NoteCoverage is called with the coverage of what was read, which may be nil.
func (l *List) NoteCoverage(c *v1.Coverage) {
	if l.stopped != "" {
		l.Note("warning: the recorder has stopped recording, so the latest rollouts may be missing: " + l.stopped)
		l.stopped = ""
	}
	for _, text := range Notes(c, l.From, l.To, l.DB) {
		l.Note(text)
	}
}

// Pages checks the recorder, and yields the list's pages after their notes.
func (l *List) Pages(ctx context.Context) iter.Seq2[*v1.RolloutRecordList, error] {
	return func(yield func(*v1.RolloutRecordList, error) bool) {
		l.CheckRecorder(ctx)
		for page, err := range l.Client.Pages(ctx, l.Namespace, l.Options) {
			if err == nil {
				l.NoteCoverage(page.Coverage)
			}
			if !yield(page, err) {
				return
			}
		}
	}
}
