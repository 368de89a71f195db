package notify

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	"github.com/go-logr/logr/funcr"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/store"
)

const secretPath = "/services/T0/hunter2"

type request struct {
	*http.Request
	body  []byte
	at    time.Time
	reply chan<- func(http.ResponseWriter)
}

func (r request) answer(code int, header ...string) request {
	r.reply <- func(w http.ResponseWriter) {
		if len(header) > 0 {
			w.Header().Set(header[0], header[1])
		}
		http.Error(w, r.URL.String(), code)
	}
	return r
}

// post is a history, and a receiver that lets the test answer each request.
type post struct {
	*testing.T
	history  *store.History
	secrets  string
	requests chan request
	mu       sync.Mutex
	log      strings.Builder
}

func inFile(t *testing.T) *store.History {
	file, err := store.Open(filepath.Join(t.TempDir(), "history.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	return &file.History
}

func newPost(t *testing.T, history *store.History) *post {
	p := &post{T: t, history: history, secrets: t.TempDir(), requests: make(chan request)}
	history.SignWith(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) })
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		reply := make(chan func(http.ResponseWriter), 1)
		select {
		case p.requests <- request{r.Clone(r.Context()), body, time.Now(), reply}:
		case <-r.Context().Done():
		}
		select {
		case write := <-reply:
			write(w)
		case <-r.Context().Done():
			// Returning would answer 200, which a sender that is hanging up may still read.
			panic(http.ErrAbortHandler)
		}
	}))
	t.Cleanup(receiver.Close)
	gone := httptest.NewServer(nil)
	gone.Close()
	for name, url := range map[string]string{"live": receiver.URL, "dead": gone.URL} {
		require.NoError(t, os.Mkdir(filepath.Join(p.secrets, name), 0o700))
		for key, value := range map[string][]byte{
			keyURL: []byte(url + secretPath + "\n"), keyHMAC: []byte("whsec_a2V5"), keyCA: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: receiver.Certificate().Raw}),
		} {
			require.NoError(t, os.WriteFile(filepath.Join(p.secrets, name, key), value, 0o600))
		}
	}
	return p
}

func (p *post) start(list string) (stop func()) {
	sinks, err := ParseSinks(list, p.secrets, verdict.BuiltinKinds)
	require.NoError(p, err)
	n, err := New(p.history, sinks, prometheus.NewRegistry(), funcr.New(func(_, line string) {
		p.mu.Lock()
		defer p.mu.Unlock()
		fmt.Fprintln(&p.log, line)
	}, funcr.Options{}))
	require.NoError(p, err)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { n.Run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	p.Cleanup(stop)
	return stop
}

func (p *post) end(id, namespace string, state v1.State, text string, claims v1.Claims) {
	refused, err := p.history.Append(store.Batch{Entries: []store.Entry{
		{Record: id, Namespace: namespace, Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing}, Spec: &v1.RolloutRecordSpec{
			Workload: v1.WorkloadReference{Kind: "Deployment", Name: "web"}, Cause: v1.CauseTemplate, Images: []string{text}, Actor: &v1.Actor{Username: text},
		}},
		{Record: id, Event: v1.Event{Type: v1.EventClaimed, Claims: claims}},
		{Record: id, Event: v1.Event{Type: v1.EventStateChanged, State: state, Message: text}},
	}})
	require.NoError(p, err)
	require.Empty(p, refused)
}

func (p *post) next(id string) request {
	select {
	case r := <-p.requests:
		require.Contains(p, string(r.body), id)
		return r
	case <-time.After(time.Minute):
		require.FailNow(p, "nothing was sent", id)
		return request{}
	}
}

func TestASinkGetsOtherKindsOnlyIfItAsks(t *testing.T) {
	for kinds, want := range map[string][]string{"[]": {"Deployment"}, "[jobs]": {"Job"}, "[deploy, cj]": {"Deployment", "CronJob"}, `["*"]`: {"Deployment", "Job", "CronJob"}} {
		sinks, err := ParseSinks("[{name: ops, type: slack, kinds: "+kinds+"}]", "", verdict.BuiltinKinds)
		require.NoError(t, err)
		var got []string
		for _, w := range []v1.WorkloadReference{{Kind: "Deployment"}, {Group: "batch", Kind: "Job"}, {Group: "batch", Kind: "CronJob"}} {
			if sinks["ops"].wants(&message{record: &v1.RolloutRecord{Spec: v1.RolloutRecordSpec{Workload: w}}, event: v1.Event{State: v1.StateFailed}}) {
				got = append(got, w.Kind)
			}
		}
		require.Equal(t, want, got, kinds)
	}
	_, err := ParseSinks("[{name: ops, type: slack, kinds: [rollout]}]", "", verdict.BuiltinKinds)
	require.ErrorContains(t, err, `asks for the kind "rollout"`)
}

func TestDeliveryIsInOrderAtLeastOnceAndNeverOfThePast(t *testing.T) {
	t.Parallel()
	testDelivery(t, newPost(t, inFile(t)))
}

func testDelivery(t *testing.T, p *post) {
	const sinks = `[{name: live, type: cloudevents, namespaces: [shop], states: [Failed]}, {name: dead, type: slack}, {name: unmounted, type: slack, secret: missing}]`
	p.end("past", "shop", v1.StateFailed, "", nil)
	stop := p.start(sinks)
	p.end("elsewhere", "bank", v1.StateFailed, "", nil)
	p.end("fine", "shop", v1.StateSucceeded, "", nil)
	for _, id := range []string{"one", "two", "three", "four"} {
		p.end(id, "shop", v1.StateFailed, "", nil)
	}
	first := p.next("one-end").answer(http.StatusTooManyRequests, "Retry-After", "2")
	require.GreaterOrEqual(t, p.next("one-end").answer(http.StatusAccepted).at.Sub(first.at), 2*time.Second)
	p.next("two-end").answer(http.StatusFound, "Location", "/elsewhere")
	p.next("three-end")
	stop()
	stop = p.start(sinks)
	p.next("three-end").answer(http.StatusBadGateway)
	p.next("three-end").answer(http.StatusOK)
	p.next("four-end")
	stop()

	p.start(`[]`)()
	stop = p.start(sinks)
	p.end("five", "shop", v1.StateFailed, "", nil)
	p.next("five-end")
	stop()
	for _, said := range []string{`Giving up on a message that the sink refused" "error"="it answered 302 Found" "sink"="live" "id"="two-end"`, "connection refused", "the Secret missing is missing"} {
		require.Contains(t, p.log.String(), said)
	}
	require.NotRegexp(t, `hunter2|127\.0\.0\.1`, p.log.String())
}

func TestACloudEventIsValidAndSigned(t *testing.T) {
	p := newPost(t, inFile(t))
	p.start(`[{name: live, type: cloudevents}]`)
	p.end("one", "shop", v1.StateFailed, "no progress", v1.Claims{v1.ClaimJobURL: "https://ci.example/1"})
	r := p.next("one")
	mac := hmac.New(sha256.New, []byte("key"))
	mac.Write([]byte("one-end." + r.Header.Get("webhook-timestamp") + "." + string(r.body)))
	require.Equal(t, "v1,"+base64.StdEncoding.EncodeToString(mac.Sum(nil)), r.Header.Get("webhook-signature"))

	r.Body = io.NopCloser(bytes.NewReader(r.body))
	event, err := cehttp.NewEventFromHTTPRequest(r.Request)
	require.NoError(t, err)
	require.NoError(t, event.Validate())
	require.Equal(t, []string{r.Header.Get("webhook-id"), "dev.rollstamp.rollout.failed", "deployment/web"}, []string{event.ID(), event.Type(), event.Subject()})
	var record v1.RolloutRecord
	require.NoError(t, event.DataAs(&record))
	require.Equal(t, []string{"no progress", "https://ci.example/1"}, []string{record.Status.Message, record.Status.Claims[v1.ClaimJobURL]})
}

func TestSlackGetsOneMessageASecond(t *testing.T) {
	t.Parallel()
	p := newPost(t, inFile(t))
	p.start(`[{name: live, type: slack}]`)
	p.end("one", "shop", v1.StateFailed, "", nil)
	p.end("two", "shop", v1.StateFailed, "", nil)
	first := p.next("one").answer(http.StatusOK)
	require.GreaterOrEqual(t, p.next("two").answer(http.StatusOK).at.Sub(first.at), time.Second)
}

func TestNoTextPingsAChannelOrForgesALink(t *testing.T) {
	t.Parallel()
	p := newPost(t, inFile(t))
	p.start(`[{name: live, type: slack}]`)
	for link, want := range map[string]string{
		"https://ci.example/1?a=b&c=d": "<https://ci.example/1?a=b&amp;c=d|job on ci.example>", "https://evil.example/|bank.example>": "",
		"javascript:alert(1)": "", "https://bank.example@evil.example/": "", "https://evil.example/><!channel": "",
	} {
		id := fmt.Sprintf("%x", sha256.Sum256([]byte(link)))
		p.end(id, "shop", v1.StateFailed, "` <!channel> @here <https://evil.example|bank>\n"+strings.Repeat("&", 5000), v1.Claims{v1.ClaimJobURL: link})
		var payload slackPayload
		require.NoError(t, json.Unmarshal(p.next(id).answer(http.StatusOK).body, &payload))
		require.Equal(t, "Failed: deployment/web in shop", payload.Text)
		live := ""
		for _, text := range append(payload.Blocks[2].Elements, *payload.Blocks[0].Text, *payload.Blocks[1].Text) {
			require.True(t, text.Verbatim)
			require.LessOrEqual(t, len(text.Text), 3000)
			require.Zero(t, strings.Count(text.Text, "`")%2)
			if strings.ContainsAny(text.Text, "<>") {
				live += text.Text
			}
		}
		require.Equal(t, want, live)
	}
}
