package cli

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/running"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/wording"
)

// workflowCommand matches how a line of a log gives orders to GitHub Actions or Azure Pipelines.
var workflowCommand = lazyregexp.New(`(?i)(^|[^\w:\[])::\S|::(error|warning|notice|debug|(end)?group|add-|set-|stop-|save-|remove-|echo)|##(vso)?\[`)

// printable keeps text from the cluster from moving the cursor, starting a line, reordering one, or commanding a CI system.
func printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		switch {
		case unicode.IsSpace(r):
			out.WriteByte(' ')
		case unicode.IsPrint(r):
			out.WriteRune(r)
		default:
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	for text = out.String(); (strings.Contains(text, "::") || strings.Contains(text, "##")) && workflowCommand().MatchString(text); {
		text = workflowCommand().ReplaceAllStringFunc(text, strings.NewReplacer("::", ": :", "##", "# #").Replace)
	}
	return text
}

func joinList(items []string) string { return strings.Join(items, ", ") }

// joinSome names the first few.
func joinSome(items []string) string { return joinUpTo(items, 3) }

func joinUpTo(items []string, few int) string {
	if len(items) <= few {
		return joinList(items)
	}
	return fmt.Sprintf("%s and %d more", joinList(items[:few]), len(items)-few)
}

// formatCell formats a time without spaces, so that tools such as awk can split the columns.
func formatCell(t time.Time) string { return t.Local().Format(time.RFC3339) }

func describeImage(i v1.RunningImage) string {
	text := i.Image
	if i.Digest != "" && !strings.HasSuffix(i.Image, i.Digest) {
		text += " as " + i.Digest
	}
	if i.FormerDigest != "" {
		text += " (the tag was " + running.ShortDigest(i.FormerDigest) + " before)"
	}
	if i.Added {
		text += " (not in the template)"
	}
	if i.Inherited {
		text += " (left from an earlier template)"
	}
	return text
}

func describeEvent(e v1.Event) string {
	if e.Count > 1 {
		return fmt.Sprintf("%s (the latest of %d like it)", describeOne(e), e.Count)
	}
	return describeOne(e)
}

func describeOne(e v1.Event) string {
	switch {
	case e.Type == v1.EventStarted && e.Source != nil:
		return "started"
	case e.Type == v1.EventSourced && e.Source != nil:
		return fmt.Sprintf("it is for %s, by %s %s", wording.Commit(e.Source.Commit), e.Source.Kind, e.Source.Application)
	case e.Type == v1.EventProgress && e.Rollouts != nil:
		return "it made rollout " + joinList(e.Rollouts)
	case e.Type == v1.EventStarted:
		return fmt.Sprintf("started at generation %d", e.Generation)
	case e.Type == v1.EventJoined:
		return fmt.Sprintf("write %s by %s joined at generation %d%s", e.ID, wording.ActorName(e.Actor), e.Generation, describeJoin(e))
	case e.Type == v1.EventRunning && len(e.Running) == 0:
		return "none of its pods runs any more"
	case e.Type == v1.EventRunning:
		var names []string
		for _, image := range e.Running {
			names = append(names, strings.TrimSuffix(image.Image+" as "+running.ShortDigest(image.Digest), " as "))
		}
		return "its pods run " + joinSome(names)
	case e.Reason == v1.ReasonChangeCause:
		return "its change cause was set to: " + e.Message
	case e.Type == v1.EventObserved:
		return fmt.Sprintf("%s, at generation %d", e.Message, e.Generation)
	case e.Type == v1.EventProgress && e.Message != "":
		return "at " + e.Message
	case e.Type == v1.EventProgress && e.Pods != nil:
		return wording.Pods(e.Pods)
	case e.Type == v1.EventProblemAppeared && e.Problem != nil:
		return wording.ProblemLabel(*e.Problem) + ": " + wording.Problem(*e.Problem)
	case e.Type == v1.EventUnhealthy && e.Problem != nil:
		return "unhealthy: " + wording.Problem(*e.Problem)
	case e.Type == v1.EventProblemCleared && e.Problem != nil:
		return "cleared: " + e.Problem.Reason
	case e.Type == v1.EventDegraded && e.Problem != nil:
		return "degraded: " + wording.Problem(*e.Problem)
	case e.Type == v1.EventClaimed:
		return "its actor claimed " + joinList(describeClaims(e.Claims))
	case e.Type == v1.EventRecovered:
		return "recovered: " + e.Message
	case e.Reason == v1.ReasonResumed:
		return "no longer held"
	case e.Type == v1.EventStateChanged:
		return fmt.Sprintf("%s: %s", e.State, e.Message)
	}
	return e.Message
}

func describeJoin(e v1.Event) (text string) {
	if e.Replicas != nil {
		text = fmt.Sprint(", and scaled it to ", *e.Replicas)
	}
	if e.Reason != "" {
		text += ", and " + strings.ToLower(e.Reason) + " it"
	}
	return text
}
