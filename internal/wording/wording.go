// Package wording formats records, times and problems in the same way for the CLI, the client and the servers.
package wording

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

// WorkloadName is a record's workload as kubectl takes it, such as deployment/web.
func WorkloadName(r *v1.RolloutRecord) string {
	if w := r.Spec.Workload; w.Name == "" {
		return Unknown
	} else if r.Spec.Cause.IsGitOps() {
		return strings.ToLower(w.Kind) + "/" + w.Name
	}
	return Workload(r.Spec.Workload)
}

// Workload is [WorkloadName] for a reference. A custom kind is given with its group, as in service.serving.knative.dev/web.
func Workload(w v1.WorkloadReference) string {
	if _, custom := verdict.KnownKinds.Of(w); custom != nil && w.Group != "" {
		return strings.ToLower(w.Kind) + "." + w.Group + "/" + w.Name
	}
	return strings.ToLower(w.Kind) + "/" + w.Name
}

// StateLabel returns the state and any later outcome, as in "Failed,Recovered".
// It has no space, so that tools can split a table by columns.
func StateLabel(r *v1.RolloutRecord) string {
	label := string(r.Status.State)
	if r.Status.RecoveredAt != nil {
		label += ",Recovered"
	}
	if r.Status.DegradedAt != nil {
		label += ",Degraded"
	}
	return label
}

// Unknown stands for an actor, a rollout or a digest that is not known.
const Unknown = "<unknown>"

// ActorName returns an actor's user name, or "<unknown>" if there is no actor.
func ActorName(actor *v1.Actor) string {
	if actor == nil || actor.Username+actor.FieldManager == "" {
		return Unknown
	}
	return cmp.Or(actor.Username, actor.FieldManager)
}

// Images lists the images of a rollout. For a kind that has none, it names the generation, and for a sync the commit.
func Images(r *v1.RolloutRecord) string {
	if r.Spec.Cause.IsGitOps() {
		return Commit(commits.Shown(r).Commit)
	}
	if len(r.Spec.Images) == 0 && r.Spec.Workload.Group != "" {
		return fmt.Sprint("generation ", r.Spec.Generation)
	}
	return strings.Join(r.Spec.Images, ", ")
}

// Commit names a commit by the start of its SHA, as in "commit 4e1a9c2".
func Commit(sha string) string {
	if sha == "" {
		return "an unknown commit"
	}
	return "commit " + commits.Short(sha)
}

// MicroTime is [Time] for a field of a record.
func MicroTime(t *metav1.MicroTime) string { return Time(t.Time) }

// Time gives a time in the local zone, to the second.
func Time(t time.Time) string { return t.Local().Format(time.DateTime + " MST") }

// Count gives a number with its noun, as in "1 pod" or "3 pods".
func Count[N int | uint64](n N, one, many string) string {
	if n == 1 {
		return "1 " + one
	}
	return fmt.Sprintf("%d %s", n, many)
}

// Pods gives pod counts, as in "2 of 3 updated, 1 available".
func Pods(n *v1.PodCounts) string {
	text := fmt.Sprintf("%d of %d updated, %d available", n.Updated, n.Wanted, n.Available)
	if n.Old > 0 {
		text += fmt.Sprintf(", %d old", n.Old)
	}
	if n.Terminating > 0 {
		text += fmt.Sprintf(", %d terminating", n.Terminating)
	}
	return text
}

// Problem gives a problem's reason, message and pod.
func Problem(p v1.Problem) string {
	text := p.Reason + ": " + p.Message
	if p.Pod != "" && !strings.Contains(p.Message, p.Pod) {
		text += " (pod " + p.Pod + ")"
	}
	return text
}

// ProblemLabel is "waiting" or "problem".
func ProblemLabel(p v1.Problem) string {
	if verdict.MerelyWaiting(p) {
		return "waiting"
	}
	return "problem"
}

// BriefFailure is a failure's message without the problems that it repeats.
func BriefFailure(reason, message string) string {
	if reason == v1.ReasonInvalidImageName {
		return "an image name is malformed"
	}
	brief, _, _ := strings.Cut(message, "; ")
	return brief
}

// Details is the part of a sentence after its subject: a message, the problems that it does not name, and remarks.
// If brief, a problem is given only by its reason.
func Details(message string, problems []v1.Problem, remarks []string, brief bool) string {
	details := []string{message}
	for _, problem := range problems {
		switch {
		case strings.Contains(message, problem.Message) && problem.Message != "":
		case !brief:
			details = append(details, ProblemLabel(problem)+": "+Problem(problem))
		case problem.Type == v1.ProblemCrash:
			details = append(details, "a container crashes") // its reason is mostly just Error
		default:
			details = append(details, problem.Reason)
		}
	}
	return strings.TrimRight(strings.Join(append(details, remarks...), "; "), ".")
}

// HowToInstall ends a sentence about something that needs the server.
const HowToInstall = "to get the server, install Rollstamp's Helm chart: helm install rollstamp charts/rollstamp -n rollstamp --create-namespace (see docs/install.md for its image)"
