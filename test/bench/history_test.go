//go:build integration

package bench

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/fields"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/store"
)

var (
	rollouts  = flag.Int("rollouts", 1_000_000, "the size of the large history")
	histories = flag.String("histories", "", "a folder in which to keep the generated histories for another run")
)

// history has 200 rollouts of each workload, whatever its size.
type history struct {
	measure.Fleet
	rollouts int
	path     string
	// fromCommits gives each rollout a commit of its own.
	fromCommits bool
}

func plan(rollouts int) history {
	return history{Fleet: measure.Fleet{Workloads: rollouts / 200, Began: time.Date(2024, 1, 1, 0, 0, 0, 0, time.UTC)}, rollouts: rollouts}
}

func generate(b *testing.B, rollouts int) history {
	h := plan(rollouts)
	if h.path = filepath.Join(*histories, fmt.Sprint(rollouts, ".db")); *histories == "" {
		h.path = filepath.Join(b.TempDir(), h.path)
	} else if _, err := os.Stat(h.path); err == nil {
		return h
	}
	s, err := store.Open(h.path)
	require.NoError(b, err)
	h.fill(b, &s.History)
	require.NoError(b, s.Close())
	return h
}

func (h history) fill(b *testing.B, s *store.History) {
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	s.SignWith(func() ed25519.PrivateKey { return key })
	var batch store.Batch
	for n := range h.rollouts {
		for _, entry := range h.Rollout(n) {
			batch.Entries = append(batch.Entries, store.Entry(entry))
		}
		if h.fromCommits {
			source := &v1.Source{Tool: "Argo CD", Kind: "Application", Application: "argocd/shop", Revision: commits.NewRevision("https://git.example.com/shop/deploy.git", "main", commitOf(n))}
			batch.Entries = append(batch.Entries, store.Entry{Record: h.ID(n), Event: v1.Event{Type: v1.EventSourced, Source: source}})
		}
		if n%min(h.Workloads, 500) == 0 || n == h.rollouts-1 {
			refused, err := s.Append(batch)
			require.NoError(b, err)
			require.Empty(b, refused)
			batch = store.Batch{}
		}
	}
}

func BenchmarkHistory(b *testing.B) {
	large := generate(b, *rollouts)
	b.Run("Store", func(b *testing.B) { benchmarkStore(b, [2]history{large, generate(b, 10_000)}) })
	b.Run("Questions", func(b *testing.B) { benchmarkQuestions(large.served(b), large) })
	b.Run("Page", func(b *testing.B) { benchmarkPage(large.served(b), large) })
	b.Run("Streams", func(b *testing.B) { benchmarkStreams(large.served(b)) })
}

func benchmarkStore(b *testing.B, both [2]history) {
	var opening [2]measure.Series
	var stores [2]*store.File
	for range 50 {
		for i, h := range both {
			if stores[i] != nil {
				require.NoError(b, stores[i].Close())
			}
			opening[i].Time(func() {
				var err error
				stores[i], err = store.Open(h.path)
				require.NoError(b, err)
			})
		}
	}
	for _, h := range both {
		readIntoPageCache(b, h.path)
	}
	measure.Bytes("disk for an ordinary rollout, generated", float64(stores[0].UsedBytes())/float64(both[0].rollouts), 3<<10)
	compareLookups(b, both, [2]*store.History{&stores[0].History, &stores[1].History})
	require.NoError(b, errors.Join(stores[0].Close(), stores[1].Close()))
	measure.Ratio("opening the history"+sizes(both), opening[0], opening[1], 50, 0)
}

// readIntoPageCache keeps a lookup from measuring the disk.
func readIntoPageCache(b *testing.B, path string) {
	file, err := os.Open(path)
	require.NoError(b, err)
	_, err = io.Copy(io.Discard, file)
	require.NoError(b, errors.Join(err, file.Close()))
}

func sizes(both [2]history) string {
	return fmt.Sprintf(" at %d rollouts against %d", both[0].rollouts, both[1].rollouts)
}

func compareLookups(b *testing.B, both [2]history, stores [2]*store.History) {
	var lookup, page [2]measure.Series
	for range 5000 {
		for i, h := range both {
			n := rand.IntN(h.rollouts)
			id := h.ID(n)
			lookup[i].Time(func() {
				_, err := stores[i].Get(id)
				require.NoError(b, err)
			})
			namespace, name := h.Workload(n)
			page[i].Time(func() {
				list, err := stores[i].List(store.Filter{Namespace: namespace, Fields: fields.OneTermEqualSelector(v1.FieldWorkloadName, name)}, 8, "")
				require.NoError(b, err)
				require.Len(b, list.Items, 8)
			})
		}
	}
	measure.Ratio("a lookup by ID"+sizes(both), lookup[0], lookup[1], 50, 2)
	measure.Ratio("a workload's newest page"+sizes(both), page[0], page[1], 50, 2)
}

// served has a real recorder go on from the history.
func (h history) served(b *testing.B) *rig {
	r := newRig(b).install()
	r.Recorder.Kill()
	require.NoError(b, r.Recorder.Start("--db="+h.path))
	require.NoError(b, r.Await(b.Context()))
	return r
}

func benchmarkQuestions(r *rig, h history) {
	var listing, moment measure.Series
	for range commands {
		n := h.Workloads + rand.IntN(h.rollouts-h.Workloads)
		namespace, name := h.Workload(n)
		ask := func(rows int, args ...string) func() {
			return func() {
				require.Equal(r, rows, strings.Count(r.Must(r.Rollstamp(append(args, "-n", namespace, "--no-headers")...)), "\n"))
			}
		}
		listing.Time(ask(200, "history", "deploy/"+name))
		moment.Time(ask(50, "at", h.Start(n).Add(20*time.Second).Format(time.RFC3339)))
	}
	measure.Within("rollstamp history of a workload's 200 rollouts, whole process, p50", listing.P(50), 100*time.Millisecond)
	var feed measure.Series
	for range commands {
		// The generated history has 120 rollouts an hour.
		since := h.Start(h.rollouts - 120).Format(time.RFC3339)
		feed.Time(func() {
			require.Equal(r, 120, strings.Count(r.Must(r.Rollstamp("changes", "-A", "--since", since, "--no-headers")), " Rollout "))
		})
	}
	measure.Within("rollstamp changes for the last hour of all namespaces, whole process, p50", feed.P(50), 100*time.Millisecond)
	measure.Within("rollstamp at for a namespace's 50 workloads, whole process, p50", moment.P(50), 100*time.Millisecond)
}

// benchmarkPage makes the requests of the timeline's first view, and of one hour from anywhere in the history.
func benchmarkPage(r *rig, h history) {
	_, address := r.ServePage("--namespace=")
	var took measure.Series
	var largest int64
	fetch := func(parameters url.Values) {
		request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, address+"api/rollouts?"+parameters.Encode(), nil)
		require.NoError(r, err)
		response, err := http.DefaultClient.Do(request)
		require.NoError(r, err)
		size, err := io.Copy(io.Discard, response.Body)
		require.NoError(r, errors.Join(err, response.Body.Close()))
		require.Equal(r, http.StatusOK, response.StatusCode)
		largest = max(largest, size)
	}
	for range commands {
		from := h.Start(rand.IntN(h.rollouts))
		took.Time(func() {
			fetch(url.Values{"limit": {"60"}})
			fetch(url.Values{"since": {from.Format(time.RFC3339)}, "until": {from.Add(time.Hour).Format(time.RFC3339)}})
		})
	}
	measure.Row("the page's requests for an hour of the history, p50, and the largest", fmt.Sprint(measure.Short(took.P(50)), ", ", measure.Size(float64(largest))), "", true)
}

func benchmarkStreams(r *rig) {
	for _, what := range []string{"export -A", "export -A -o jsonl", "export --journal", "verify"} {
		var trace bytes.Buffer
		args, limit := strings.Fields(what), 2*time.Minute
		if what == "verify" {
			limit = 3 * time.Minute
		}
		cmd, began := r.command(args...), time.Now()
		cmd.Env, cmd.Stderr = append(cmd.Env, "GODEBUG="+traceGC), &trace
		require.NoError(r, cmd.Run(), args)
		measure.Within("rollstamp "+what, time.Since(began), limit*time.Duration(*rollouts/1000)/1000)
		peak, _ := heapIn(trace.Bytes())
		measure.Bytes("  its largest heap", peak, 150<<20)
	}
	measure.Bytes("  the recorder's memory afterwards", float64(r.status(r.Recorder.Process).RssAnon), 150<<20)
	measure.Bytes("  the replica's memory afterwards", float64(r.status(r.Webhook.Process).RssAnon), 64<<20)
}
