package doctor

import (
	"context"
	"fmt"
	"time"

	semver "k8s.io/apimachinery/pkg/util/version"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/version"
)

// MaxLag is how far the recorder may be behind the cluster and still count as healthy.
const MaxLag = 30 * time.Second

const recorderPods = "app.kubernetes.io/component=recorder"

var (
	unasked   = skipped.f("the API did not answer")
	unreached = skipped.f("the recorder did not answer")
)

func (e *checker) recorderLog() string {
	return fmt.Sprintf("kubectl logs -n %s -l %s", e.status.Installation.Namespace, recorderPods)
}

func (e *checker) recorder(context.Context) finding {
	if e.status == nil {
		return unasked
	}
	r, in := e.status.Recorder, e.status.Installation
	switch {
	case r == nil:
		return failure.f("the webhook gets no answer from it, so questions wait: %s", e.status.RecorderError).
			fixedBy("see why with: kubectl describe pod -n %s -l %s; %s", in.Namespace, recorderPods, e.recorderLog())
	case r.WriteError != "" && r.Storage.Database != "":
		return failure.f("it has stopped recording: %s", r.WriteError).fixedBy("mend the database, and it goes on by itself; see more with: %s", e.recorderLog())
	case r.WriteError != "":
		return failure.f("it has stopped recording: %s", r.WriteError).fixedBy("make room on its volume, or mend that; it goes on by itself")
	case r.ReadError != "":
		return failure.f("it %s, so verdicts wait", r.ReadError).fixedBy("if that is Forbidden, run helm upgrade to restore its role; see more with: %s", e.recorderLog())
	case !r.CaughtUp:
		return failure.f("it has been catching up with the cluster for %ds", r.LagSeconds).fixedBy("try again; if that lasts, see why with: %s", e.recorderLog())
	case time.Duration(r.LagSeconds)*time.Second > MaxLag:
		return failure.f("it is %ds behind the cluster", r.LagSeconds).
			fixedBy("look for failing watches with: %s; if there are none, raise recorder.resources", e.recorderLog())
	}
	for _, gap := range r.Gaps {
		if gap.Reason == v1.ReasonHistoryLost && time.Since(gap.To.Time) < 24*time.Hour {
			return warning.f("at %s it found its history lost, or an older copy of it, so earlier rollouts may be Unknown", gap.To.UTC().Format(time.RFC3339)).
				fixedBy("nothing, if you replaced the volume; otherwise check that its StorageClass keeps data when the pod moves")
		}
	}
	return fine.f("it is %ds behind the cluster", r.LagSeconds)
}

// controllers warns and never fails, since a slow controller manager or scheduler is not a fault of the installation.
func (e *checker) controllers(context.Context) finding {
	switch {
	case e.status == nil:
		return unasked
	case e.status.Recorder == nil:
		return unreached
	case e.status.Recorder.AwaitingController > 0:
		return warning.f("the controller manager or the scheduler has yet to act on %d of the open rollouts, whose deadlines wait", e.status.Recorder.AwaitingController).
			fixedBy("check that kube-controller-manager and kube-scheduler run, or let them work off their backlog")
	}
	return fine.f("no rollout is waiting for them")
}

func (e *checker) disk(context.Context) finding {
	if e.status == nil {
		return unasked
	} else if e.status.Recorder == nil {
		return unreached
	}
	s, in := e.status.Recorder.Storage, e.status.Installation
	if s.Database != "" {
		return fine.f("the history takes %s in %s, whose free room is not known here", size(s.HistoryBytes), s.Database)
	}
	f := fine.f("the history takes %s, and %s of %s are free", size(s.HistoryBytes), size(s.FreeBytes), size(s.VolumeBytes))
	// The file grows by 16 MiB at a time.
	switch {
	case s.FreeBytes < 16<<20:
		f.level = failure
	case s.FreeBytes < s.VolumeBytes/10:
		f.level = warning
	default:
		return f
	}
	return f.fixedBy("set recorder.retention.size, or raise spec.resources.requests.storage with: kubectl edit pvc -n %s data-%s-recorder-0", in.Namespace, in.Name)
}

func size(bytes int64) string {
	if bytes < 1<<30 {
		return fmt.Sprintf("%.1f MiB", float64(bytes)/(1<<20))
	}
	return fmt.Sprintf("%.1f GiB", float64(bytes)/(1<<30))
}

func (e *checker) versions(context.Context) finding {
	if e.status == nil {
		return unasked
	}
	own, servers := version.String(), e.status.Webhook.Version
	switch r := e.status.Recorder; {
	case r != nil && r.Version != servers:
		return warning.f("the webhook is %s and the recorder %s", servers, r.Version).fixedBy("let the upgrade finish, and watch it with: %s", findPods)
	case own == servers:
		return fine.f("this program and the servers are %s", own)
	case newer(own, servers):
		return warning.f("this program is %s, and may ask for more than the servers' %s has", own, servers).fixedBy("upgrade the Helm chart, or use the CLI of %s", servers)
	}
	// The servers are backward compatible with an older CLI.
	return fine.f("this program is %s and the servers are %s", own, servers)
}

// newer reports whether the CLI's minor version is later than the servers'. If either is not a release version, it assumes so.
func newer(own, servers string) bool {
	a, errA := semver.ParseSemantic(own)
	b, errB := semver.ParseSemantic(servers)
	return errA != nil || errB != nil || semver.MajorMinor(a.Major(), a.Minor()).GreaterThan(semver.MajorMinor(b.Major(), b.Minor()))
}
