package verdict

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const maxMessageBytes = 600

// Shorten makes a message one line of bounded length.
func Shorten(message string) string { return ShortenTo(message, maxMessageBytes) }

// ShortenTo makes a message one line of at most limit bytes.
func ShortenTo(message string, limit int) string {
	message = strings.Join(strings.Fields(strings.ToValidUTF8(message, "\uFFFD")), " ")
	if len(message) <= limit {
		return message
	}
	return strings.ToValidUTF8(message[:limit-len("...")], "") + "..."
}

func plural(n int32, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

func are(n int32, noun string) string {
	if n == 1 {
		return plural(n, noun) + " is"
	}
	return plural(n, noun) + " are"
}

func completeMessage(n v1.PodCounts) string {
	message := are(n.Wanted, "pod") + " updated and available"
	if n.Wanted == 0 {
		message = "no pods are wanted, so none was tried"
	}
	if n.Terminating > 0 {
		message += "; " + are(n.Terminating, "old pod") + " still terminating"
	}
	return message
}

func deadlineMessage(limit time.Duration, c *podSummary) string {
	message := fmt.Sprintf("no progress for %s, with %d of %s updated and available", limit, c.counts.Available, plural(c.counts.Wanted, "pod"))
	for _, problem := range c.causes() {
		message += "; " + problem.Message
	}
	return message
}

var scaledToZeroHold = &hold{reason: v1.ReasonScaledToZero, message: "it was scaled to zero before its pods were available"}

var untriedHold = &hold{
	reason: v1.ReasonUntried, certain: true,
	message: "it is untried, since the workload had been scaled to zero, and is judged once pods come; --ok untried lets that pass",
}

func onDeleteHold(old int32) *hold {
	return &hold{reason: v1.ReasonOnDelete, message: "its strategy is OnDelete, and " + are(old, "old pod") + " yet to be deleted"}
}

func (e Ending) clause() string {
	if e.Successor == "" {
		return "the workload was deleted"
	}
	return "rollout " + e.Successor + " replaced it"
}

func (e Ending) event(at time.Time) v1.Event {
	event := v1.Event{Type: v1.EventStateChanged, Time: metav1.NewMicroTime(at), ID: e.Successor}
	if e.Successor == "" {
		event.State, event.Reason, event.Message = v1.StateDeleted, v1.ReasonWorkloadDeleted, "the workload was deleted before the rollout ended"
		return event
	}
	who := "an unknown actor"
	if e.Actor != nil {
		who = cmp.Or(e.Actor.Username, e.Actor.FieldManager, who)
	}
	event.State, event.Reason = v1.StateSuperseded, v1.ReasonReplaced
	event.Message = fmt.Sprintf("%s replaced it with %s, in rollout %s", who, cmp.Or(strings.Join(e.Images, ", "), "another spec"), e.Successor)
	return event
}
