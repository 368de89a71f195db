package gitops

import (
	"cmp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
)

const (
	kindGitRepository = "GitRepository"
	kindOCIRepository = "OCIRepository"
	kindHelmChart     = "HelmChart"
)

var fluxSources = schema.GroupVersion{Group: "source.toolkit.fluxcd.io", Version: "v1"}

// SourceResources are those of Flux's sources that can lead to a commit, by kind.
var SourceResources = map[string]schema.GroupVersionResource{
	kindGitRepository: fluxSources.WithResource("gitrepositories"),
	kindOCIRepository: fluxSources.WithResource("ocirepositories"),
	kindHelmChart:     fluxSources.WithResource("helmcharts"),
}

// FluxSource is one version of a GitRepository, an OCIRepository or a HelmChart.
type FluxSource struct {
	key                objectKey
	suspended          bool
	repository, branch string
	// artifact is the revision of its artifact, which for a HelmChart is the chart's version. commit is what that was built from.
	artifact, commit string
	// from is where a HelmChart has its chart from. built is true once the artifact is that of the commit, and failure is why it never will be.
	from    objectKey
	built   bool
	failure string
	// waiting is why it is not ready.
	waiting string
}

// ReadFluxSource reduces an object of one of the kinds in [SourceResources].
func ReadFluxSource(kind string, object *unstructured.Unstructured) (*FluxSource, error) {
	var f struct {
		Spec struct {
			URL       string            `json:"url"`
			Suspend   bool              `json:"suspend"`
			Ref       map[string]string `json:"ref"`
			SourceRef fluxReference     `json:"sourceRef"`
		} `json:"spec"`
		Status struct {
			Conditions conditions `json:"conditions"`
			Artifact   struct {
				Revision string            `json:"revision"`
				Metadata map[string]string `json:"metadata"`
			} `json:"artifact"`
			ObservedSourceArtifactRevision string `json:"observedSourceArtifactRevision"`
		} `json:"status"`
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &f)
	artifact, ready, ref := f.Status.Artifact, f.Status.Conditions.named("Ready"), f.Spec.Ref
	s := &FluxSource{key: objectKey{kind, object.GetNamespace() + "/" + object.GetName()}, suspended: f.Spec.Suspend, artifact: artifact.Revision}
	if ready.Status == metav1.ConditionFalse {
		s.waiting = ready.Message
	}
	switch kind {
	case kindGitRepository:
		if s.repository = f.Spec.URL; ref["semver"] == "" || ref["commit"] != "" || ref["name"] != "" {
			s.branch = cmp.Or(ref["commit"], ref["name"], ref["tag"], ref["branch"], "master")
		}
	case kindOCIRepository:
		s.repository, s.commit = artifact.Metadata["org.opencontainers.image.source"], commitIn(artifact.Metadata["org.opencontainers.image.revision"])
	case kindHelmChart:
		s.from, s.commit = f.Spec.SourceRef.key(object.GetNamespace()), commitIn(f.Status.ObservedSourceArtifactRevision)
		agrees := !strings.Contains(ready.Message, "version '") || strings.Contains(ready.Message, "version '"+artifact.Revision+"'")
		s.built = ready.Status == metav1.ConditionTrue && f.Status.Conditions.named("Reconciling").Status != metav1.ConditionTrue && agrees
		if stalled := f.Status.Conditions.named("Stalled"); stalled.Status == metav1.ConditionTrue {
			s.failure = stalled.Message
		}
	}
	return s, err
}

var trailingCommit = lazyregexp.New(`(?:^|[:/])([0-9a-f]{40}|[0-9a-f]{64})$`)

// commitIn returns the SHA in a revision such as main@sha1:SHA, or "".
func commitIn(revision string) string {
	if parts := trailingCommit().FindStringSubmatch(revision); parts != nil {
		return parts[1]
	}
	return ""
}

// revision is a commit of this source's repository. The source may be nil.
func (s *FluxSource) revision(commit string) v1.Revision {
	if s == nil {
		return v1.Revision{Commit: commit}
	}
	return commits.NewRevision(s.repository, s.branch, commit)
}
