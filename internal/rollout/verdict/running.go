package verdict

import (
	"cmp"
	"slices"
	"unique"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/images"
)

// Started is the image that a container was started from.
type Started struct {
	// Asked is the image name in the pod's spec, which can be edited while the container keeps running.
	// Reported is the runtime's name for the running image, which can be any of that image's tags.
	Asked, Reported, Digest string
}

// readImage notes the image of a container that has started.
// A container between two crashes counts too, so that a crash loop does not record the image starting and stopping each time.
func (p *Pod) readImage(asked string, status *corev1.ContainerStatus) {
	if cmp.Or(status.State.Terminated, status.LastTerminationState.Terminated) == nil && status.State.Running == nil {
		return
	}
	started := Started{Asked: Shorten(asked), Reported: Shorten(status.Image), Digest: Shorten(images.DigestIn(status.ImageID))}
	if started.Reported == "" || started.Reported == images.DigestIn(started.Reported) {
		started.Reported = started.Asked
	}
	// Intern the value, since many pods run the same image.
	if image := unique.Make(started); !slices.Contains(p.images, image) {
		p.images = append(p.images, image)
	}
}

// readDebuggers reads the containers of `kubectl debug`, which stay in the status for good.
func (p *Pod) readDebuggers(pod *corev1.Pod) {
	for _, status := range pod.Status.EphemeralContainerStatuses {
		if status.State.Running != nil {
			p.readImage("", &status)
		}
	}
}

// Under returns the image as it is recorded, given the images of the pod's template.
// An image that is not in the template is marked Added.
func (s Started) Under(template []string) v1.RunningImage {
	if s.Asked != "" && (len(template) == 0 || slices.Contains(template, s.Asked)) {
		return v1.RunningImage{Image: s.Asked, Digest: s.Digest}
	}
	if i := slices.IndexFunc(template, func(name string) bool { return images.Same(name, s.Reported) }); i >= 0 && s.Asked != "" {
		return v1.RunningImage{Image: template[i], Digest: s.Digest}
	}
	return v1.RunningImage{Image: s.Reported, Digest: s.Digest, Added: true}
}

// Run is what the pods of one revision run.
type Run struct {
	// Template is the digest of the revision's template or, if the controller treats
	// the revision as current, of the workload's template.
	Template string
	// Revision is the controller's number for it.
	Revision int64
	// Hash identifies the revision of a kind outside apps, whose Template is known only while it is current.
	Hash   string
	Images []Started
	// Ended is true if the pod no longer runs them. Only a Job has such runs.
	Ended bool
}

// Runs returns the images that a workload's pods run, including terminating pods.
// It leaves out pods whose revision has yet to be seen.
func Runs(o Observation) []Run {
	if o.Workload.Kind.RevisionResource().Empty() {
		return runsByImages(o)
	}
	byRevision := map[*Revision][]unique.Handle[Started]{}
	for _, p := range o.Pods {
		if p.finished || len(p.images) == 0 {
			continue
		}
		if i := slices.IndexFunc(o.Revisions, func(r *Revision) bool { return r.UID == p.Owner || (r.Hash != "" && r.Hash == p.hash) }); i >= 0 {
			known := byRevision[o.Revisions[i]]
			for _, image := range p.images {
				if !slices.Contains(known, image) {
					known = append(known, image)
				}
			}
			byRevision[o.Revisions[i]] = known
		}
	}
	var runs []Run
	c := podSummary{Observation: o}
	for revision, all := range byRevision {
		run := Run{Template: revision.Template, Revision: revision.Number}
		if revision.Template == "" {
			run.Hash, run.Revision = revision.Hash, 0
		}
		if o.Workload.Kind.(kind).isCurrent(&c, revision) {
			run.Template = o.Workload.Spec.Template
		}
		for _, image := range all {
			run.Images = append(run.Images, image.Value())
		}
		runs = append(runs, run)
	}
	return runs
}

// runsByImages is [Runs] for a kind with no revisions. A pod has the current template if it asks for that template's images.
func runsByImages(o Observation) (runs []Run) {
	for _, p := range o.Pods {
		if p.finished && o.Workload.Kind.Resource() != Job.Resource() {
			continue
		}
		run := Run{Ended: p.finished}
		for _, image := range p.asked {
			run.Hash += image.Value() + " "
		}
		if p.asked == nil || runsImages(p, o.Workload.Spec.Images) {
			run.Template = o.Workload.Spec.Template
		}
		for _, image := range p.images {
			run.Images = append(run.Images, image.Value())
		}
		runs = append(runs, run)
	}
	return runs
}
