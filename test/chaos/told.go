package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"os/exec"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
)

// answer is how one run of the CLI ended.
type answer struct {
	// write is the reply that it was asked about.
	write        metav1.ObjectMeta
	byID         bool
	began, ended time.Time
	code         int
	record       *v1.RolloutRecord
	said         string
}

func (w *world) ask(ctx context.Context, input []byte, args ...string) answer {
	cmd := exec.CommandContext(ctx, w.cli, append(args, "--kubeconfig", w.cluster.Kubeconfig, "-o", "json")...)
	var stderr bytes.Buffer
	cmd.Stdin, cmd.Stderr = bytes.NewReader(input), &stderr
	a := answer{began: time.Now()}
	output, _ := cmd.Output() // the exit code tells all
	a.ended, a.code, a.said = time.Now(), cmd.ProcessState.ExitCode(), stderr.String()
	var list v1.RolloutRecordList
	if json.Unmarshal(output, &list) == nil && len(list.Items) == 1 {
		a.record = &list.Items[0]
		w.told.hear(a.record, a.began)
	}
	return a
}

// await attaches a waiter to two writes in five. It asks by the reply or, now and then, by the reply's ID.
func (w *writer) await(ctx context.Context, o outcome) {
	var reply metav1.PartialObjectMetadata
	roll := w.dice.IntN(5)
	// A write to a workload whose deletion has begun is no rollout.
	if roll > 1 || o.err != nil || json.Unmarshal(o.reply, &reply) != nil || reply.DeletionTimestamp != nil {
		return
	}
	args, id := []string{"wait", "--timeout=3m", "-f", "-"}, reply.Annotations[v1.AnnotationID]
	byID := roll == 0 && id != ""
	if byID {
		args = append(args[:2], id)
	} else if reply.Kind == "CronJob" {
		args = append(args, "--expect", "cronjob/"+reply.Name)
	}
	w.waiting.Go(func() {
		a := w.ask(ctx, o.reply, args...)
		a.write, a.byID = reply.ObjectMeta, byID
		w.mu.Lock()
		defer w.mu.Unlock()
		w.answers = append(w.answers, a)
	})
}

// told holds the first verdict that anyone heard of each ID.
type told struct {
	*world
	mu       sync.Mutex
	verdicts map[string]telling
}

type telling struct {
	verdict string
	asked   time.Time
}

// hear requires a verdict never to change, but to Unknown if the history was lost in between.
func (t *told) hear(r *v1.RolloutRecord, asked time.Time) {
	if r.Name == "" || !r.Status.State.Final() {
		return
	}
	verdict := string(r.Status.State)
	if r.Status.State != v1.StateUnknown {
		verdict = fmt.Sprint(verdict, r.Status.SupersededBy, r.Status.FinishedAt.UTC(), r.Spec.Images)
		// The actor of a write to /scale is added later, and is checked against the writers' own account.
		if timeline.Stamped(r) {
			verdict = fmt.Sprint(verdict, r.Spec.Actor)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	first, heard := t.verdicts[r.Name]
	if heard {
		t.report.count("verdicts compared with an earlier telling")
	}
	from := first.asked
	if asked.Before(from) {
		from = asked
	}
	unknown := verdict == string(v1.StateUnknown) || (first.verdict == string(v1.StateUnknown) && asked.Before(first.asked))
	switch {
	case first.verdict == verdict:
	case !heard || (unknown && len(t.struck.during(from, time.Now(), history)) > 0):
		if first.verdict != string(v1.StateUnknown) {
			t.verdicts[r.Name] = telling{verdict, asked}
		}
	default:
		t.report.violate(sameAnswer, "%s was %s, and then %s", r.Name, first.verdict, verdict)
	}
}

// keepAsking hears the newest verdicts as they come, whether or not anyone waits for them.
func (t *told) keepAsking(ctx context.Context, namespace string) {
	for sleep(ctx, time.Second) == nil {
		asked := time.Now()
		page, _ := t.records.List(ctx, namespace, metav1.ListOptions{Limit: 60}) // an outage leaves it empty
		for i := range page.Items {
			t.hear(&page.Items[i], asked)
		}
	}
}

// askAgain asks after every ID so far. Of those that are no longer listed, it asks the CLI about a few.
func (t *told) askAgain(ctx context.Context) error {
	asked := time.Now()
	records, err := t.list(ctx, "")
	listed := map[string]bool{}
	for i := range records {
		listed[records[i].Name] = true
		t.hear(&records[i], asked)
	}
	t.mu.Lock()
	verdicts := maps.Clone(t.verdicts)
	t.mu.Unlock()
	var asking sync.WaitGroup
	defer asking.Wait()
	missing := 0
	for id, first := range verdicts {
		switch {
		case err != nil || listed[id] || first.verdict == string(v1.StateUnknown):
		case len(t.struck.during(first.asked, asked, history)) == 0:
			t.report.violate(sameAnswer, "%s was %s, and is gone", id, first.verdict)
		case missing < 10:
			missing++
			t.report.count("lost IDs asked about")
			asking.Go(func() {
				if a := t.ask(ctx, nil, "status", id); a.code != 15 {
					t.report.violate(sameAnswer, "the lost %s gives exit %d: %s", id, a.code, a.said)
				}
			})
		}
	}
	return err
}
