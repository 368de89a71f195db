package verdict

import (
	"cmp"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	argoHashLabel = "rollouts-pod-template-hash"
	// argoDeadlineGrace lets Argo Rollouts miss its own deadline first. Ours is for when it does not say so.
	argoDeadlineGrace = time.Minute
	// argoStatusLag is how long a status with the write's generation may still be about the former template.
	argoStatusLag = 10 * time.Second
)

type argoRollout struct{}

func (argoRollout) String() string    { return "Rollout" }
func (argoRollout) ShortName() string { return "ro" }
func (argoRollout) HasReplicas() bool { return true }

func (argoRollout) Resource() schema.GroupVersionResource {
	return schema.GroupVersionResource{Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"}
}

func (argoRollout) RevisionResource() schema.GroupVersionResource {
	return Deployment.RevisionResource()
}
func (argoRollout) RevisionTemplatePath() []string { return nil }

func (argoRollout) Read(w *workload.Workload, object *workload.Object) (err error) {
	var spec argoSpec
	var status argoStatus
	if err := object.Decode(&spec, &status); err != nil {
		return err
	}
	// The controller writes the template back from these same Go types, and restarts pods by a field outside it.
	template := spec.Template
	if ref := spec.WorkloadRef; ref != nil {
		template = corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Name: ref.Kind + "/" + ref.Name}}
	}
	if spec.RestartAt != nil {
		metav1.SetMetaDataAnnotation(&template.ObjectMeta, workload.RestartedAt, template.Annotations[workload.RestartedAt]+spec.RestartAt.UTC().String())
	}
	w.Spec, err = object.SpecWith(template)
	w.Spec.Selector, w.Spec.Replicas, w.Spec.Suspended = spec.Selector, ptr.Deref(spec.Replicas, 1), spec.Paused
	w.Spec.MinReady = time.Duration(spec.MinReadySeconds) * time.Second
	w.Spec.ProgressDeadline = cmp.Or(time.Duration(spec.ProgressDeadlineSeconds)*time.Second, defaultDeadline) + argoDeadlineGrace
	if ref := spec.WorkloadRef; ref != nil && ref.Kind == Deployment.String() {
		w.Spec.WorkloadRef = ref.Name
	}
	for _, container := range template.Spec.Containers {
		if container.ReadinessProbe == nil {
			w.Spec.WithoutProbe = append(w.Spec.WithoutProbe, Shorten(container.Name))
		}
	}
	w.Status = workload.Status{Wanted: w.Spec.Replicas, Available: status.AvailableReplicas, Report: status.report(&spec, fmt.Sprintf("%s -n %s", w.Name, w.Namespace))}
	// A Rollout that is restored from a backup can have a status from a higher generation.
	if observed, _ := strconv.ParseInt(status.ObservedGeneration, 10, 64); observed <= w.Generation {
		w.Status.ObservedGeneration = observed
	}
	return err
}

func (argoRollout) readRevision(revision *Revision, object *workload.Object) error {
	revision.Hash = object.Metadata.Labels[argoHashLabel]
	return deployment{}.readRevision(revision, object)
}

func (argoRollout) isCurrent(c *podSummary, revision *Revision) bool {
	return c.Workload.Observed() && revision.Hash == c.Workload.Status.Report.PodHash
}

func (argoRollout) report(c *podSummary) report { return c.reportArgo(c.Workload.Observed()) }

// reportWorkloadRef judges a Deployment by the Argo Rollout that takes its template from it.
func reportWorkloadRef(c *podSummary) report {
	deployment, rollout := c.Workload, c.Referrer.Workload
	c.lookAt(*c.Referrer)
	// A later generation may have another template, whose write the watch has yet to deliver.
	rep := c.reportArgo(rollout.Observed() && rollout.Status.Report.RefGeneration == deployment.Generation)
	// Only the Deployment is read live, and that cannot confirm the Rollout's pods.
	c.Workload, rep.deadlineRuns = deployment, false
	return rep
}

func (c *podSummary) reportArgo(observed bool) report {
	r, w := c.rollout, c.Workload
	rep := report{Report: *w.Status.Report, counted: true, serves: true}
	switch {
	// A scale or a restart leaves the template as it was, and so its failure too.
	case r.Cause == v1.CauseScale || r.Cause == v1.CauseRestart:
	case !r.ActedOn && c.hasFormerHash(rep.PodHash, observed):
		observed = false
	case !observed && !r.ActedOn && rep.State == v1.StateFailed:
		r.StaleStatus = rep.Evidence
	case observed && rep.State != v1.StateFailed:
		r.StaleStatus = ""
	}
	r.ActedOn = r.ActedOn || observed
	c.counts.Wanted = w.Spec.Replicas
	var current *Revision
	for _, revision := range c.Revisions {
		if r.ActedOn && revision.Hash == rep.PodHash {
			current = revision
		}
	}
	c.isNew = func(p *Pod) bool { return current != nil && p.Owner == current.UID }
	for _, p := range c.Pods {
		c.add(p, c.isNew(p))
	}
	if c.findNewPodProblems(); current != nil && current.CreateError != "" {
		c.report(v1.Problem{Type: v1.ProblemPodCreation, Reason: warningFailedCreate, Message: current.CreateError})
	}
	switch {
	case !observed && r.State == v1.StateHeld:
		rep.Report = workload.Report{State: r.State, Reason: r.Reason}
	case !observed:
		rep.Report = progressing
		c.awaitController("Argo Rollouts has not acted on the change")
	case rep.State == v1.StateFailed && rep.Evidence == r.StaleStatus:
		rep.Report = progressing
	case rep.State == v1.StateFailed && rep.Reason != v1.ReasonInvalidSpec:
		rep.Message += r.atStep()
	// Argo Rollouts counts a pod that is between two crashes as available.
	case rep.State == v1.StateSucceeded && c.crashing():
		rep.Report = progressing
	}
	rep.deadlineRuns = observed && (c.blocked() || c.crashing())
	return rep
}

// hasFormerHash reports whether a status that names the write's generation is still about the template before it.
// Argo Rollouts raises observedGeneration when it updates a condition, a moment before it resets the phase, the pause and the abort.
// A hash that lasts is believed, since a write can also return to a template that the controller never left.
func (c *podSummary) hasFormerHash(hash string, observed bool) bool {
	r := c.rollout
	if !observed {
		r.FormerHash, r.NamedAt = hash, time.Time{}
	}
	if !observed || hash == "" || hash != r.FormerHash {
		return false
	}
	r.NamedAt = cmp.Or(r.NamedAt, c.now)
	return !c.passed(r.NamedAt.Add(argoStatusLag))
}
