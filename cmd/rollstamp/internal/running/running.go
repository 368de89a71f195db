// Package running says which images were running at a moment. `rollstamp at` and the page both show its answer.
package running

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/coverage"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
	"github.com/rollstamp/rollstamp/internal/when"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// Moment is a time that was asked about.
type Moment struct {
	Time time.Time
	// Label spells the time in the asker's zone, with the fraction of a second if one was given.
	Label string
}

// ParseMoment reads a time as people type it, in the zone of now. It refuses the future, of which nothing is known.
func ParseMoment(text string, now time.Time) (Moment, error) {
	span, err := when.Parse(text, now)
	if err != nil {
		return Moment{}, err
	}
	layout := time.DateTime + " MST"
	if _, seconds, _ := strings.Cut(text, ":"); strings.Contains(seconds, ".") {
		layout = time.DateTime + ".999999999 MST"
	}
	m := Moment{Time: span.First, Label: span.First.In(now.Location()).Format(layout)}
	// The minute allows for a clock that is a little behind.
	if m.Time.After(now.Add(time.Minute)) {
		return Moment{}, fmt.Errorf("%s is in the future; check the zone", m.Label)
	}
	return m, nil
}

// At returns the records that had pods at a moment, by cluster, namespace and workload. The list selects among them, and gives no times of its own.
func At(ctx context.Context, m Moment, list *coverage.List) (*v1.RolloutRecordList, error) {
	list.From, list.To = m.Time, m.Time
	list.Options.FieldSelector = strings.TrimPrefix(list.Options.FieldSelector+","+v1.FieldRunningAt+"="+m.Time.UTC().Format(time.RFC3339Nano), ",")
	all := &v1.RolloutRecordList{}
	for page, err := range list.Pages(ctx) {
		if err != nil {
			return nil, err
		}
		all.Coverage, all.Items = cmp.Or(all.Coverage, page.Coverage), append(all.Items, page.Items...)
	}
	slices.SortStableFunc(all.Items, func(a, b v1.RolloutRecord) int {
		return cmp.Or(cmp.Compare(a.Spec.Cluster, b.Spec.Cluster), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(wording.WorkloadName(&a), wording.WorkloadName(&b)))
	})
	return all, nil
}

// Row is one image that was running.
type Row struct {
	Record *v1.RolloutRecord `json:"-"`
	// Inherited is true if the record's rollout did not bring the image. Rollout, Actor and Outcome are then [wording.Unknown].
	Inherited bool `json:"inherited,omitempty"`

	Workload string `json:"workload"`
	Image    string `json:"image"`
	Digest   string `json:"digest"`
	Rollout  string `json:"rollout"`
	Actor    string `json:"actor"`
	Outcome  string `json:"outcome"`
	Note     string `json:"note"`
}

// Rows returns a row for each image of the records from [At] or, unless sought is empty, for each that it names. digest spells the digests.
func Rows(records []v1.RolloutRecord, sought string, digest func(string) string) (rows []Row) {
	sought = strings.TrimSpace(sought)
	matches := images.Search(sought)
	for i := range records {
		r := &records[i]
		for _, image := range r.Status.Running {
			if sought != "" && !matches(image) {
				continue
			}
			row := Row{
				Record: r, Inherited: image.Inherited, Workload: wording.WorkloadName(r), Image: image.Image, Digest: cmp.Or(digest(image.Digest), wording.Unknown),
				Rollout: r.Name, Actor: wording.ActorName(r.Spec.Actor), Outcome: wording.StateLabel(r),
			}
			var notes []string
			if image.Inherited {
				row.Rollout, row.Actor, row.Outcome = wording.Unknown, wording.Unknown, wording.Unknown
				notes = append(notes, "left from before rollout "+r.Name)
			}
			if image.Added {
				row.Actor, notes = wording.Unknown, append(notes, "not in the template")
			}
			if image.FormerDigest != "" {
				notes = append(notes, "the tag was "+digest(image.FormerDigest)+" before")
			}
			if r.Status.RunningUncertain {
				notes = append(notes, "may have been scaled to zero")
			}
			row.Note = strings.Join(notes, "; ")
			rows = append(rows, row)
		}
	}
	return rows
}

// ShortDigest returns as much of a digest as a table shows.
func ShortDigest(digest string) string { return digest[:min(len(digest), len("sha256:")+12)] }
