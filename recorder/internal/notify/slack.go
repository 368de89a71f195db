package notify

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// slackInterval keeps to the limit of an incoming webhook, past which Slack may drop messages or disable it.
const slackInterval = time.Second

// maxSlackBytes keeps a text within Slack's limit of 3,000 characters, though escaping can turn one character into five.
const maxSlackBytes = 600

var (
	slackMarks = map[v1.State]string{v1.StateSucceeded: ":white_check_mark:", v1.StateFailed: ":x:", v1.StateSuperseded: ":fast_forward:", v1.StateDeleted: ":wastebasket:"}
	// With these escaped, and automatic parsing off, no text can mention or link anything. A backtick would end its code span.
	slackEscape = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'").Replace
)

type (
	slackText struct {
		Type     string `json:"type"`
		Text     string `json:"text"`
		Verbatim bool   `json:"verbatim"`
	}
	slackBlock struct {
		Type     string      `json:"type"`
		Text     *slackText  `json:"text,omitempty"`
		Elements []slackText `json:"elements,omitempty"`
	}
	slackPayload struct {
		// Text is what a notification shows.
		Text        string       `json:"text"`
		Markdown    bool         `json:"mrkdwn"`
		UnfurlLinks bool         `json:"unfurl_links"`
		UnfurlMedia bool         `json:"unfurl_media"`
		Blocks      []slackBlock `json:"blocks"`
	}
)

func slackMessage(_ *webhook, m *message, header http.Header) ([]byte, error) {
	r, state := m.record, m.event.State
	text := func(format string, args ...any) *slackText {
		return &slackText{Type: "mrkdwn", Text: fmt.Sprintf(format, args...), Verbatim: true}
	}
	// Whatever a user could have written goes into a code span.
	quote := func(text string) string {
		return "`" + slackEscape(verdict.ShortenTo(cmp.Or(text, "none"), maxSlackBytes-2)) + "`"
	}
	details := []slackText{*text("%s by %s", r.Spec.Cause, quote(verdict.ShortenTo(wording.ActorName(r.Spec.Actor), 200))), *text("%s", quote(strings.Join(r.Spec.Images, ", "))), *text("`%s`", r.Name)}
	if link := wording.JobLink(r.Status.Claims); link != nil {
		details = append(details, *text("<%s|job on %s>", slackEscape(r.Status.Claims[v1.ClaimJobURL]), slackEscape(verdict.ShortenTo(link.Hostname(), 80))))
	}
	if commit := commits.Shown(r); commit.URL != "" {
		details = append(details, *text("<%s|%s>", slackEscape(commit.URL), wording.Commit(commit.Commit)))
	} else if commit.Commit != "" {
		details = append(details, *text("%s", wording.Commit(commit.Commit)))
	}
	header.Set("Content-Type", "application/json")
	return json.Marshal(slackPayload{
		Text: fmt.Sprintf("%s: %s in %s", state, wording.WorkloadName(r), r.Namespace),
		Blocks: []slackBlock{
			{Type: "section", Text: text("%s *%s*: %s in %s", cmp.Or(slackMarks[state], ":grey_question:"), state, quote(wording.WorkloadName(r)), quote(r.Namespace))},
			{Type: "section", Text: text("%s", quote(cmp.Or(m.event.Message, m.event.Reason)))},
			{Type: "context", Elements: details},
		},
	})
}
