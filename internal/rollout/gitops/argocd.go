package gitops

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
)

// Comparison is what Argo CD last found when it compared Git with the cluster. It can be ahead of the latest operation, or behind it.
type Comparison struct {
	// Revisions are empty if it names no commit, as after a failure to render.
	Revisions []v1.Revision
	Synced    bool
	// Error is why the manifests could not be rendered or compared, unless that may pass by itself.
	Error string
	// Refusal is why automated sync has declined to start.
	Refusal string
	// At is when it last looked at Git, in whole seconds.
	At time.Time
	// Automated is true if it syncs by itself, Queued if an operation is asked for, and Refreshing if someone has asked it to look at Git.
	Automated, Queued, Refreshing bool
	// History has its last successful operations, oldest first.
	History []Attempt
}

// argoApplication is what is needed of an Application.
type argoApplication struct {
	Spec struct {
		argoSources `json:",inline"`
		Destination struct {
			Server    string `json:"server"`
			Name      string `json:"name"`
			Namespace string `json:"namespace"`
		} `json:"destination"`
		SyncPolicy struct {
			Automated *struct {
				Enabled *bool `json:"enabled"`
				Prune   bool  `json:"prune"`
			} `json:"automated"`
		} `json:"syncPolicy"`
	} `json:"spec"`
	Operation *argoRequest `json:"operation"`
	Status    struct {
		ReconciledAt metav1.Time `json:"reconciledAt"`
		Conditions   []struct {
			Type    string `json:"type"`
			Message string `json:"message"`
		} `json:"conditions"`
		Sync struct {
			argoRevisions `json:",inline"`
			Status        string      `json:"status"`
			ComparedTo    argoSources `json:"comparedTo"`
		} `json:"sync"`
		Resources      []argoResource `json:"resources"`
		OperationState *argoOperation `json:"operationState"`
		History        []struct {
			argoRevisions   `json:",inline"`
			DeployStartedAt metav1.Time `json:"deployStartedAt"`
			DeployedAt      metav1.Time `json:"deployedAt"`
		} `json:"history"`
	} `json:"status"`
}

type (
	argoSource struct {
		RepoURL        string `json:"repoURL"`
		TargetRevision string `json:"targetRevision"`
		Chart          string `json:"chart"`
	}
	argoSources struct {
		Source  argoSource   `json:"source"`
		Sources []argoSource `json:"sources"`
	}
	argoRevisions struct {
		argoSources `json:",inline"`
		Revision    string   `json:"revision"`
		Revisions   []string `json:"revisions"`
	}
	argoResource struct {
		Group     string `json:"group"`
		Kind      string `json:"kind"`
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
		Status    string `json:"status"`
		// The resources of a comparison have these.
		Hook            bool `json:"hook"`
		RequiresPruning bool `json:"requiresPruning"`
		// Those of an operation have these.
		HookType  string `json:"hookType"`
		HookPhase string `json:"hookPhase"`
		Message   string `json:"message"`
	}
	argoRequest struct {
		Sync struct {
			argoRevisions         `json:",inline"`
			DryRun                bool           `json:"dryRun"`
			Resources             []argoResource `json:"resources"`
			Manifests             []string       `json:"manifests"`
			AutoHealAttemptsCount int64          `json:"autoHealAttemptsCount"`
		} `json:"sync"`
		Retry struct {
			Refresh bool `json:"refresh"`
		} `json:"retry"`
	}
	argoOperation struct {
		Phase      string      `json:"phase"`
		Message    string      `json:"message"`
		StartedAt  metav1.Time `json:"startedAt"`
		FinishedAt metav1.Time `json:"finishedAt"`
		RetryCount int64       `json:"retryCount"`
		Operation  argoRequest `json:"operation"`
		SyncResult struct {
			argoRevisions `json:",inline"`
			Resources     []argoResource `json:"resources"`
		} `json:"syncResult"`
	}
)

func readArgoCD(object *unstructured.Unstructured, app *Application) error {
	var a argoApplication
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &a); err != nil {
		return err
	}
	to := a.Spec.Destination
	app.Local = strings.HasPrefix(to.Server, "https://kubernetes.default.svc") || to.Name == "in-cluster"
	app.Destination = to.Namespace
	for _, source := range a.Spec.all() {
		if source.isGit() {
			app.Sources = append(app.Sources, commits.NewRevision(source.RepoURL, source.TargetRevision, ""))
		}
	}
	resources := a.Status.Resources
	if state := a.Status.OperationState; state != nil {
		// A hook whose name is generated is listed only there.
		resources = slices.Concat(resources, slices.DeleteFunc(slices.Clone(state.SyncResult.Resources), func(r argoResource) bool { return r.Status == "Pruned" }))
	}
	seen := map[Resource]bool{}
	for _, r := range resources {
		if resource := (Resource{r.Group, r.Kind, r.Namespace, r.Name, r.Hook || r.HookType != ""}); !seen[resource] {
			seen[resource], app.Resources = true, append(app.Resources, resource)
		}
	}
	app.Comparison, app.Waiting = a.comparison()
	_, app.Comparison.Refreshing = object.GetAnnotations()["argocd.argoproj.io/refresh"]
	app.Attempt = a.attempt(app.Comparison.History)
	return nil
}

func (s argoSources) all() []argoSource {
	if len(s.Sources) == 0 && s.Source.RepoURL != "" {
		return []argoSource{s.Source}
	}
	return s.Sources
}

func (s argoSource) isGit() bool { return s.Chart == "" && !strings.HasPrefix(s.RepoURL, "oci://") }

// commits pairs revisions with their sources, and leaves out the versions of charts. It returns nil if a revision is still a branch's name.
func (r argoRevisions) commits(otherwise argoSources) (all []v1.Revision) {
	sources, revisions := r.all(), r.Revisions
	if len(sources) == 0 {
		sources = otherwise.all()
	}
	if len(revisions) == 0 {
		revisions = []string{r.Revision}
	}
	for i, source := range sources {
		if !source.isGit() {
			continue
		} else if i >= len(revisions) || !commits.IsWhole(revisions[i]) {
			return nil
		}
		all = append(all, commits.NewRevision(source.RepoURL, source.TargetRevision, revisions[i]))
	}
	return all
}

func (a *argoApplication) comparison() (c *Comparison, waiting string) {
	status, automated := a.Status, a.Spec.SyncPolicy.Automated
	status.Sync.argoSources = status.Sync.ComparedTo
	c = &Comparison{
		Revisions: status.Sync.commits(a.Spec.argoSources), Synced: status.Sync.Status == "Synced", At: status.ReconciledAt.Time,
		Automated: automated != nil && ptr.Deref(automated.Enabled, true), Queued: a.Operation != nil,
	}
	// Automated sync does not start for leftovers that it may not prune.
	needsSync := func(r argoResource) bool { return r.Status != "Synced" && !r.RequiresPruning && !r.Hook }
	if status.Sync.Status == "OutOfSync" && c.Automated && !automated.Prune && slices.ContainsFunc(status.Resources, func(r argoResource) bool { return r.RequiresPruning }) {
		c.Synced = !slices.ContainsFunc(status.Resources, needsSync)
	}
	for _, condition := range status.Conditions {
		switch {
		case condition.Type == "SyncError":
			c.Refusal = condition.Message
		case condition.Type == "ComparisonError" && !mayPass(condition.Message):
			c.Error = cmp.Or(c.Error, condition.Message)
		case strings.HasSuffix(condition.Type, "Error"):
			waiting = condition.Message
		}
	}
	if status.Sync.Status != "Synced" && status.Sync.Status != "OutOfSync" && c.Error == "" {
		c.Revisions = nil // nothing was compared
	}
	for _, past := range status.History {
		c.History = append(c.History, Attempt{Phase: Succeeded, Revisions: past.commits(a.Spec.argoSources), Began: past.DeployStartedAt.Time, Ended: past.DeployedAt.Time})
	}
	return c, waiting
}

// attempt reads the latest operation. status.sync.revision is no guide to that: behind a slow hook it already names the next commit.
func (a *argoApplication) attempt(history []Attempt) *Attempt {
	state := a.Status.OperationState
	if state == nil {
		return nil
	}
	// The controller merges a new operation's state into the last one's, so that can keep fields of both.
	request, ended := state.Operation, state.Phase != "Running" && state.Phase != "Terminating"
	if !ended && a.Operation != nil {
		request = *a.Operation
	}
	asked := request.Sync
	attempt := &Attempt{
		Key: state.StartedAt.UTC().Format(time.RFC3339), Phase: Running, Began: state.StartedAt.Time, Alone: state.StartedAt.Time,
		NoCommit: asked.AutoHealAttemptsCount > 0 || len(asked.Manifests) > 0 || asked.DryRun, Partial: len(asked.Resources) > 0,
	}
	if !request.Retry.Refresh || state.RetryCount == 0 {
		attempt.Revisions = asked.commits(a.Spec.argoSources)
	}
	if result := state.SyncResult.commits(a.Spec.argoSources); result != nil && (ended || attempt.Revisions == nil) {
		attempt.Revisions, attempt.MayBeFormer = result, !ended
	}
	if slices.ContainsFunc(history, func(past Attempt) bool {
		return !past.Ended.Before(attempt.Began) && commitsOf(past.Revisions) != commitsOf(attempt.Revisions)
	}) {
		attempt.Alone = attempt.Began.Add(time.Second)
	}
	switch {
	case state.Phase == "Succeeded":
		attempt.Phase, attempt.Ended = Succeeded, state.FinishedAt.Time
	case state.Phase == "Failed" || state.Phase == "Error":
		attempt.Phase, attempt.Ended, attempt.Failure = Failed, state.FinishedAt.Time, state.failure()
	case strings.Contains(state.Message, "blocked by sync window"):
		attempt.Phase = Blocked
	case !state.FinishedAt.IsZero():
		attempt.Phase, attempt.Failure = Retrying, state.failure()
	}
	return attempt
}

func (state *argoOperation) failure() Failure {
	f := newFailure(state.Message)
	for _, r := range state.SyncResult.Resources {
		if r.Status == "SyncFailed" || r.HookPhase == "Failed" || r.HookPhase == "Error" {
			f.add(r.Namespace, fmt.Sprintf("%s %s: %s", r.Kind, r.Name, r.Message))
		}
	}
	return f
}
