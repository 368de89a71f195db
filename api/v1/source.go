package v1

// Two causes mark the records that are about a GitOps application, and not about a workload.
// A list or a watch has them only if its field selector asks for that cause.
const (
	// CauseSync marks what an application did with a commit in one namespace. Its state is that of the tool's work, and not of the pods.
	CauseSync Cause = "Sync"
	// CauseApplication marks a record that stays open for as long as an application deploys to the namespace. It is Held while that is suspended.
	CauseApplication Cause = "Application"
)

// IsGitOps reports whether the cause is [CauseSync] or [CauseApplication].
func (c Cause) IsGitOps() bool { return c == CauseSync || c == CauseApplication }

// The reasons for a sync's state.
const (
	// ReasonApplied is a sync that wrote to workloads, and ReasonUnchanged one that had no need to.
	ReasonApplied   = "Applied"
	ReasonUnchanged = "Unchanged"
	// ReasonSyncFailed is a commit that could not be rendered or applied, or whose hook failed.
	ReasonSyncFailed = "SyncFailed"
	// ReasonRenderFailed is a failure to render for which the tool names no commit.
	ReasonRenderFailed = "RenderFailed"
	// ReasonSkipped is a commit that the tool gave up for a later one.
	ReasonSkipped = "Skipped"
	// ReasonAwaitingSync is a commit that waits for a manual sync or a sync window.
	ReasonAwaitingSync = "AwaitingSync"
)

// Source is the GitOps application that made a rollout, and the commit that it made it for.
type Source struct {
	// Tool is "Argo CD" or "Flux".
	Tool string `json:"tool"`
	// Kind is Application, Kustomization or HelmRelease.
	Kind string `json:"kind"`
	// Application is that object's namespace and name, as in argocd/shop.
	Application string `json:"application"`
	// Parent is the Kustomization that applies a HelmRelease, in the same form.
	Parent string `json:"parent,omitempty"`
	// Revision is the commit. Of several sources, it is the first that changed.
	Revision `json:",inline"`
	// Others are the commits of the application's other Git sources.
	// +listType=atomic
	Others []Revision `json:"others,omitempty"`
	// Sync is the ID of the sync's record.
	Sync string `json:"sync,omitempty"`
	// AfterGap is true for a sync if the recorder may have missed others just before it.
	AfterGap bool `json:"afterGap,omitempty"`
}

// Revisions returns the commits of all Git sources.
func (s *Source) Revisions() []Revision {
	if s == nil || s.Revision == (Revision{}) {
		return nil
	}
	return append([]Revision{s.Revision}, s.Others...)
}

// Revision is a commit of a Git repository.
type Revision struct {
	// Repository is the URL that the tool reads, without any credential.
	Repository string `json:"repository,omitempty"`
	// Ref is the branch, tag or commit that the application follows.
	Ref string `json:"ref,omitempty"`
	// Commit is the whole SHA.
	Commit string `json:"commit,omitempty"`
	// URL is the commit's web page, as the common Git hosts would have it.
	URL string `json:"url,omitempty"`
	// Unchanged is true if the sync before had this commit too, so that this sync is for another source's.
	Unchanged bool `json:"unchanged,omitempty"`
}
