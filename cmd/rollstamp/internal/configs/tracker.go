package configs

import (
	"context"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const (
	// restartTimeout is how long after a change a reloader may take to begin its rollout.
	restartTimeout = 30 * time.Second
	listTimeout    = 10 * time.Second
	checkInterval  = 20 * time.Millisecond
)

// Tracker follows the changes that one command makes. It is safe for concurrent use.
type Tracker struct {
	// Kinds returns the kinds of workload to look for in a cluster.
	Kinds func(context.Context, *rest.Config) []workload.Kind

	mu         sync.Mutex
	changes    []Change
	namespaces map[place]*namespace
}

type place struct {
	cluster   *rest.Config
	namespace string
}

func (c Change) place() place { return place{c.Config, c.Namespace} }

// Add takes a change, and does not block. The first one in a namespace has that listed and watched, until the context ends.
func (t *Tracker) Add(ctx context.Context, change Change) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if i := slices.IndexFunc(t.changes, func(c Change) bool { return c.place() == change.place() && c.is(change.Kind, change.Name) }); i >= 0 {
		t.changes[i] = t.changes[i].followedBy(change)
	} else {
		t.changes = append(t.changes, change)
	}
	if t.namespaces == nil {
		t.namespaces = map[place]*namespace{}
	}
	if t.namespaces[change.place()] == nil {
		n := &namespace{listed: make(chan struct{}), restarts: map[types.UID][]*workload.Workload{}, unwatched: map[workload.Kind]error{}}
		t.namespaces[change.place()] = n
		go func() {
			defer close(n.listed)
			n.list(ctx, change, t.Kinds(ctx, change.Config))
		}()
	}
}

// Impact is who uses an object that has changed.
type Impact struct {
	Change
	Users []*User
	// Unlisted, if set, says why some users may be missing.
	Unlisted error
}

// User is a workload that uses an object, or that a reloader restarts for it.
type User struct {
	// Workload is as it was at the command's first change in its namespace.
	*workload.Workload
	Use Use
	// Reloader is the tool that is set to restart it, or empty.
	Reloader string
	// Restart is the version that began a restart after the change. [Tracker.AwaitRestart] sets it.
	Restart *workload.Workload
	// Waited is the time that it gave the reloader, if no restart began.
	Waited time.Duration
}

// Impacts returns what each change so far means, in the order in which they were made.
func (t *Tracker) Impacts() (impacts []*Impact) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, change := range t.changes {
		n := t.namespaces[change.place()]
		<-n.listed
		impact := &Impact{Change: change, Unlisted: n.unlisted}
		for _, w := range n.workloads {
			u := &User{Workload: w.Workload, Use: useIn(&w.template.Spec, change)}
			if w.Kind != verdict.CronJob { // Reloader starts a Job for it, which is no rollout
				u.Reloader = reloaderOf(w.annotations, w.template.Annotations, change, u.Use)
			}
			if u.Use.Named || u.Reloader != "" {
				impact.Users = append(impact.Users, u)
			}
		}
		impacts = append(impacts, impact)
	}
	return impacts
}

// AwaitRestart waits until a user has begun a restart after the change, for up to 30 seconds from that change.
func (t *Tracker) AwaitRestart(ctx context.Context, change Change, u *User) (err error) {
	t.mu.Lock()
	n := t.namespaces[change.place()]
	t.mu.Unlock()
	ctx, cancel := context.WithDeadline(ctx, change.Time.Add(restartTimeout))
	defer cancel()
	for waiting := true; ; waiting = clock.Pause(ctx, checkInterval) {
		u.Restart, err = n.restartAfter(change, u.Workload)
		if u.Waited = min(time.Since(change.Time), restartTimeout); u.Restart != nil || err != nil || !waiting {
			return err
		}
	}
}

// Stands reports whether the objects that the command changed in a change's namespace are sure to be as it left them.
func (t *Tracker) Stands(ctx context.Context, change Change) bool {
	t.mu.Lock()
	changes := slices.Clone(t.changes)
	t.mu.Unlock()
	client, err := metadata.NewForConfig(change.Config)
	ctx, cancel := context.WithTimeout(ctx, listTimeout)
	defer cancel()
	return err == nil && !slices.ContainsFunc(changes, func(c Change) bool {
		if c.place() != change.place() || c.Deleted {
			return false
		}
		object, err := client.Resource(corev1.SchemeGroupVersion.WithResource(c.Kind.Resource())).Namespace(c.Namespace).Get(ctx, c.Name, metav1.GetOptions{})
		return err != nil || object.ResourceVersion != c.ResourceVersion
	})
}

// Precedes reports whether the change was made before another write, so that the pods of that write have it. One etcd numbers both.
func (c Change) Precedes(version string) bool {
	order, err := resourceversion.CompareResourceVersion(c.ResourceVersion, version)
	return err == nil && order < 0
}
