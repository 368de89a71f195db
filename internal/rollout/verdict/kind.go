package verdict

import (
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// kind is all that differs between kinds of workload. Each is implemented in kind_NAME.go, as a [countedKind] or a [reportingKind].
type kind interface {
	workload.Kind
	// readRevision fills in a revision's number, hash and state from its object.
	readRevision(revision *Revision, object *workload.Object) error
	// isCurrent reports whether the controller treats a revision as the workload's current template.
	// That can be true though their digests differ, as when a webhook has altered the revision.
	isCurrent(c *podSummary, revision *Revision) bool
}

// countedKind is a kind that is judged by counting its pods, such as a Deployment.
type countedKind interface {
	kind
	// countPods sorts the pods into new and old, and says whether the rollout is complete or held.
	countPods(c *podSummary)
	// terminatingInTheWay returns the terminating pods that have to go before the next new one can start.
	terminatingInTheWay(c *podSummary) []*Pod
	// findLeftovers names old pods that the controller should have removed by now.
	findLeftovers(c *podSummary)
	// statusLags reports whether the controller has yet to notice, or act on, what the pods have done.
	statusLags(c *podSummary) bool
	// statusProvesSuccess reports whether a status can be believed without a look at the pods.
	statusProvesSuccess() bool
	// standingAtRest is what a stamp notes of a status that counts all pods as updated and available.
	standingAtRest(status workload.Status) stamp.Standing
	// statusShowsOldPods reports whether a status proves that pods of an earlier template are left.
	statusShowsOldPods(status workload.Status) bool
}

// reportingKind is a kind whose controller says how a rollout ends, such as a Job. Its pods only give the causes.
type reportingKind interface {
	kind
	// report says how the rollout stands, and adds its problems to the summary.
	report(c *podSummary) report
}

// The kinds that Rollstamp has rules for.
var (
	Deployment  workload.Kind = countedKind(deployment{})
	StatefulSet workload.Kind = countedKind(statefulSet{})
	DaemonSet   workload.Kind = countedKind(daemonSet{})
	Job         workload.Kind = reportingKind(&job{})
	CronJob     workload.Kind = reportingKind(cronJob{})
	ArgoRollout workload.Kind = reportingKind(argoRollout{})
)

func rulesOf(w *workload.Workload) countedKind { return w.Kind.(countedKind) }
