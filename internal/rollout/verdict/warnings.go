package verdict

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Warning is a Kubernetes Event that explains what an object's status does not.
type Warning struct {
	Object    types.UID
	Container string
	Reason    string
	Message   string
	Time      time.Time
}

const (
	warningFailedCreate = "FailedCreate"
	warningFailedDelete = "FailedDelete"
	warningFailedAttach = "FailedAttachVolume"
	warningUnhealthy    = "Unhealthy"

	// maxWarnings is how many reasons one problem names.
	maxWarnings = 3
)

var (
	// ignoredWarnings repeat what a pod's status says, or keep no pod from starting.
	ignoredWarnings = []string{"Failed", "BackOff", "InspectFailed", "ErrImageNeverPull", "FailedScheduling", "ProbeWarning", "MissingClusterDNS", "DNSConfigForming"}
	// privateWarnings quote a command line or its output, which may hold anything.
	privateWarnings = []string{"FailedPostStartHook", "FailedPreStopHook"}
)

// ReduceEvent keeps what the rules need of a warning event. It returns nil for one that explains no rollout.
func ReduceEvent(event *corev1.Event) *Warning {
	about := event.InvolvedObject
	if (about.Kind != "Pod" && !BuiltinKinds.HasGroupOf(about.APIVersion) && about.APIVersion != Canaries.GroupVersion().String()) ||
		event.Source.Component == "rollstamp" || slices.Contains(ignoredWarnings, event.Reason) {
		return nil
	}
	// A container is named as in "spec.containers{app}".
	_, container, _ := strings.Cut(strings.TrimSuffix(about.FieldPath, "}"), "{")
	w := &Warning{Object: about.UID, Container: container, Reason: Shorten(event.Reason), Message: Shorten(event.Message)}
	if w.Time = cmp.Or(event.LastTimestamp.Time, event.EventTime.Time, event.CreationTimestamp.Time); event.Series != nil {
		w.Time = event.Series.LastObservedTime.Time
	}
	if slices.Contains(privateWarnings, event.Reason) {
		w.Message = "a lifecycle hook of container " + container + " failed"
	}
	return w
}

// blocksSetup reports whether a warning keeps a pod's containers from being created.
// The kubelet starts such reasons with "Failed", as in FailedMount.
// A missing pull Secret does not count, since the pull may succeed without it.
func (w *Warning) blocksSetup() bool {
	return w.Reason == "NetworkNotReady" || (strings.HasPrefix(w.Reason, "Failed") && w.Reason != "FailedToRetrieveImagePullSecret")
}

// supersedes reports whether w is newer than other. Ties are broken by message, so that map order does not affect the result.
func (w *Warning) supersedes(other *Warning) bool {
	return other == nil || cmp.Or(w.Time.Compare(other.Time), strings.Compare(w.Message, other.Message)) > 0
}

// latestWarning returns the newest warning about an object that matches, or nil.
func (o Observation) latestWarning(object types.UID, matches func(*Warning) bool) *Warning {
	var latest *Warning
	for _, w := range o.Warnings {
		if w.Object == object && matches(w) && w.supersedes(latest) {
			latest = w
		}
	}
	return latest
}

// withKiller adds to a crash the failed probe or hook for which the kubelet killed the container, if any.
// The exit code does not show that.
func (c *podSummary) withKiller(p *Pod, crash v1.Problem) v1.Problem {
	killer := func(w *Warning) string {
		probe, _, _ := strings.Cut(w.Message, " failed")
		switch {
		case w.Container != crash.Container || crash.Since.Sub(w.Time) > 2*time.Minute:
		case w.Reason == "FailedPostStartHook":
			return "postStart hook"
		case w.Reason == warningUnhealthy && (probe == "Liveness probe" || probe == "Startup probe"):
			return strings.ToLower(probe)
		}
		return ""
	}
	if w := c.latestWarning(p.UID, func(w *Warning) bool { return killer(w) != "" }); w != nil {
		crash.Message += ", and its " + killer(w) + " had failed"
	}
	return crash
}

// workloadWarning returns the workload's latest warning of some reason, unless a new pod has been created since.
func (c *podSummary) workloadWarning(reason string) *Warning {
	since := c.lastCreation()
	return c.latestWarning(c.Workload.UID, func(w *Warning) bool { return w.Reason == reason && !w.Time.Before(since) })
}

// lastCreation is the second in which the rollout began, or last got a pod.
func (c *podSummary) lastCreation() time.Time {
	since := c.started()
	for _, p := range c.fresh {
		if p.created.After(since) {
			since = p.created
		}
	}
	return since
}

// findOtherWarnings reports the warnings that no rule handles, for the given pods, the workload and its revisions.
// They are not known to block the rollout, so they count as waiting.
func (c *podSummary) findOtherWarnings(pods []*Pod, since time.Time) {
	from := map[types.UID]time.Time{c.Workload.UID: c.started()}
	for _, revision := range c.Revisions {
		from[revision.UID] = c.started()
	}
	setUp := map[types.UID]bool{}
	for _, p := range pods {
		from[p.UID], setUp[p.UID] = time.Time{}, !p.settingUp && !p.terminating()
	}
	lastCreation, byReason := c.lastCreation(), map[string]*Warning{}
	for _, w := range c.Warnings {
		earliest, concerned := from[w.Object]
		if w.Reason == warningFailedCreate {
			earliest = lastCreation
		}
		past := w.Time.Before(earliest) || (setUp[w.Object] && w.blocksSetup() && w.Container == "")
		if concerned && !past && w.Reason != warningUnhealthy && w.supersedes(byReason[w.Reason]) {
			byReason[w.Reason] = w
		}
	}
	if len(byReason) == 0 {
		return
	}
	latest := slices.SortedFunc(maps.Values(byReason), func(a, b *Warning) int { return cmp.Or(b.Time.Compare(a.Time), strings.Compare(a.Reason, b.Reason)) })
	latest = latest[:min(len(latest), maxWarnings)]
	slices.SortFunc(latest, func(a, b *Warning) int { return strings.Compare(a.Reason, b.Reason) })
	message := ShortenTo(latest[0].Message, maxMessageBytes/len(latest))
	for _, w := range latest[1:] {
		message += "; " + ShortenTo(w.Reason+": "+w.Message, maxMessageBytes/len(latest))
	}
	c.reportWaiting(v1.Problem{Type: v1.ProblemWarning, Reason: latest[0].Reason, Message: message}, since)
}
