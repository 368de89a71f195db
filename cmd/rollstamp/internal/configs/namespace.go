package configs

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/fastjson"
	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// namespace has the workloads of a namespace as they were at the first change there, and the restarts that they have had since.
type namespace struct {
	// listed is closed once workloads and unlisted are set.
	listed    chan struct{}
	workloads []*user
	// unlisted says why some of the workloads may be missing.
	unlisted error

	mu sync.Mutex
	// restarts has the versions that each workload's restarts wrote, in order.
	restarts map[types.UID][]*workload.Workload
	// unwatched says why the watch of a kind has ended early.
	unwatched map[workload.Kind]error
}

// user is a workload with a pod template.
type user struct {
	*workload.Workload
	annotations map[string]string
	template    corev1.PodTemplateSpec
}

// list reads the workloads as of a change, since a reloader may have restarted one by now.
func (n *namespace) list(ctx context.Context, first Change, kinds []workload.Kind) {
	client, err := listwatch.NewCustomJSON(first.Config)
	if n.unlisted = err; err != nil {
		return
	}
	found, errs := make([][]*user, len(kinds)), make([]error, len(kinds))
	var lists sync.WaitGroup
	for i, kind := range kinds {
		lists.Go(func() {
			found[i], errs[i] = n.listKind(ctx, client.Resource(kind.Resource()).Namespace(first.Namespace), kind, first.ResourceVersion)
		})
	}
	lists.Wait()
	for i, kind := range kinds {
		switch n.workloads = append(n.workloads, found[i]...); {
		case errs[i] == nil || n.unlisted != nil || workload.IsCustomGroup(kind.Resource().Group):
		case apierrors.IsForbidden(errs[i]):
			n.unlisted = fmt.Errorf("you have no permission to list %s", kind.Resource().Resource)
		default:
			n.unlisted = fmt.Errorf("%s cannot be listed: %w", kind.Resource().Resource, protocol.Cause(errs[i]))
		}
	}
}

func (n *namespace) listKind(ctx context.Context, client listwatch.JSON, kind workload.Kind, version string) (users []*user, err error) {
	options := metav1.ListOptions{ResourceVersion: version}
	if version != "" {
		options.ResourceVersionMatch = metav1.ResourceVersionMatchExact
	}
	limited, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	list, err := client.List(limited, options)
	if err != nil {
		return nil, err
	}
	reloadable := map[types.UID]*workload.Workload{}
	for _, item := range list.Items {
		if u := readUser(kind, item); u != nil {
			if users = append(users, u); mayReload(u.annotations) || mayReload(u.template.Annotations) {
				reloadable[u.UID] = u.Workload
			}
		}
	}
	if len(reloadable) > 0 {
		go func() {
			err := n.watch(ctx, client, kind, list.GetResourceVersion(), reloadable)
			n.mu.Lock()
			defer n.mu.Unlock()
			n.unwatched[kind] = fmt.Errorf("%s cannot be watched: %w", kind.Resource().Resource, err)
		}()
	}
	return users, nil
}

// readUser returns nil for an object with no pod template that can be read.
func readUser(kind workload.Kind, object *listwatch.Object) *user {
	w, err := object.Content.Parse(kind)
	if err != nil || object.GetDeletionTimestamp() != nil {
		return nil
	}
	// A CronJob has its pod template in a Job's, and a custom kind may have it anywhere in its spec.
	var holder struct {
		Template *corev1.PodTemplateSpec `json:"template"`
		Spec     struct {
			Template *corev1.PodTemplateSpec `json:"template"`
		} `json:"spec"`
	}
	u := &user{Workload: w, annotations: object.GetAnnotations()}
	raw, err := w.Spec.TemplateJSON()
	if err != nil || fastjson.Unmarshal(raw, &holder) != nil {
		return nil
	} else if inner := cmp.Or(holder.Template, holder.Spec.Template); inner != nil {
		u.template = *inner
	} else if fastjson.Unmarshal(raw, &u.template) != nil {
		return nil
	}
	return u
}

// watch notes each write to the given workloads that only restarts one. Any other write is somebody's own push.
// It returns why the watch has ended.
func (n *namespace) watch(ctx context.Context, client listwatch.JSON, kind workload.Kind, version string, latest map[types.UID]*workload.Workload) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &cache.ListWatch{WatchFuncWithContext: client.Watch})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		if event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		object, isObject := event.Object.(*listwatch.Object)
		if !isObject || event.Type != watch.Modified || latest[object.GetUID()] == nil || latest[object.GetUID()].Generation == object.GetGeneration() {
			continue
		}
		w, err := object.Content.Parse(kind)
		if err != nil {
			continue
		}
		paths := w.Spec.ChangedPaths(&latest[w.UID].Spec)
		if latest[w.UID] = w; workload.OnlyRestarts(&v1.RolloutRecordSpec{Cause: v1.CauseTemplate, ChangedPaths: paths}) {
			n.mu.Lock()
			n.restarts[w.UID] = append(n.restarts[w.UID], w)
			n.mu.Unlock()
		}
	}
	return cmp.Or(ctx.Err(), io.EOF)
}

// restartAfter returns a workload's first restart after a change. A later one may be for someone else's change.
// With none so far, it fails if none can be seen any more.
func (n *namespace) restartAfter(change Change, w *workload.Workload) (*workload.Workload, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, restart := range n.restarts[w.UID] {
		if change.Precedes(restart.ResourceVersion) {
			return restart, nil
		}
	}
	return nil, n.unwatched[w.Kind]
}
