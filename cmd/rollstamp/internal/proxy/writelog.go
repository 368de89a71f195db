package proxy

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/configs"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/query"
)

// writeLog builds the [Summary] from concurrent requests.
type writeLog struct {
	// writes is held for reading by each write in flight.
	writes  sync.RWMutex
	options Options

	mu        sync.Mutex
	order     []*Touched
	workloads map[object]*Touched
	// released has the workloads of a release that Helm has stored, and has not yet compared with the cluster.
	released map[manifestObject]bool
	// rollingBack has the workloads of a Helm release that is a rollback.
	rollingBack map[manifestObject]bool
	// watches has the command's open watches.
	watches   map[*call]bool
	releases  map[object][]string
	versions  map[object]string
	configs   map[object]*configData
	others    []string
	podOwners []Reply
	// tasks are the Jobs and the hooks' pods that the command created.
	tasks       map[object]Reply
	closed      bool
	unconfirmed map[object]unconfirmedWrite
}

// unconfirmedWrite is a write that is not known to have been made.
type unconfirmedWrite struct {
	Unconfirmed
	// tool is the tool that clears this entry by applying the workload later. Empty means any tool.
	tool string
}

func newWriteLog(options Options) *writeLog {
	return &writeLog{
		options: options, tasks: map[object]Reply{}, workloads: map[object]*Touched{}, released: map[manifestObject]bool{}, rollingBack: map[manifestObject]bool{}, watches: map[*call]bool{},
		releases: map[object][]string{}, versions: map[object]string{}, configs: map[object]*configData{}, unconfirmed: map[object]unconfirmedWrite{},
	}
}

func workloadObject(cluster string, kind workload.Kind, namespace, name string) object {
	return object{cluster: cluster, group: kind.Resource().Group, resource: kind.Resource().Resource, namespace: namespace, name: name}
}

func (l *writeLog) touch(s Reply) (object, *Touched) {
	key := workloadObject(s.cluster, s.Kind, s.Namespace, s.Name)
	if l.workloads[key] == nil {
		l.workloads[key] = &Touched{}
		l.order = append(l.order, l.workloads[key])
	}
	return key, l.workloads[key]
}

func (l *writeLog) readWorkload(c call, s Reply, applies bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, t := l.touch(s)
	if applies || l.released[s.inManifest()] {
		l.apply(key, t, s, c.tool)
		if strings.HasSuffix(c.tool, " apply") && !l.closed {
			l.options.OnUnchanged(s)
		}
	} else if !t.Applied {
		t.Latest = s
	}
}

// writeWorkload records a successful write. A new spec clears any earlier unconfirmed write to the workload.
func (l *writeLog) writeWorkload(c call, s Reply, newSpec bool, scale *query.Scale) {
	l.mu.Lock()
	defer l.mu.Unlock()
	key, t := l.touch(s)
	if t.Scale = cmp.Or(scale, t.Scale); s.Changed {
		s.RollsBack, s.AfterWait = undoingTool().MatchString(c.tool) || l.rollingBack[s.inManifest()], l.waitedOn(t, c.tool)
		t.waits = waits{changedAt: time.Now(), labels: s.Labels}
	}
	delete(l.rollingBack, s.inManifest())
	l.apply(key, t, s, c.tool)
	if newSpec {
		delete(l.unconfirmed, key)
	}
	if s.Changed {
		t.Changes = append(t.Changes, s)
	}
	if s.Changed && !l.closed {
		l.options.OnChange(s)
	}
}

// apply marks a workload as applied. A later read never replaces the command's own change in Latest, since it may show someone else's.
func (l *writeLog) apply(key object, t *Touched, s Reply, tool string) {
	if s.Changed || len(t.Changes) == 0 {
		t.Latest, t.Deleted = s, false
	}
	t.Applied = true
	delete(l.released, s.inManifest())
	if d := l.unconfirmed[key]; d.tool == "" || d.tool == tool {
		delete(l.unconfirmed, key)
	}
}

func (l *writeLog) delete(c call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if t := l.workloads[c.object]; t != nil && !t.Deleted {
		t.Deleted, t.DeletedAfterWait, t.Scale = true, l.waitedOn(t, c.tool), nil
	}
}

// fail records an unconfirmed write to a workload.
// A routine failure is one that scripts expect and work around, such as a create that conflicts, so any tool's later apply clears it.
func (l *writeLog) fail(c call, s Reply, how string, routine bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	what := "a new " + c.kind.String()
	if c.name != "" {
		what = strings.ToLower(c.kind.String()) + "/" + c.name
	}
	if routine {
		if _, graver := l.unconfirmed[c.object]; graver {
			return
		}
		c.tool = ""
	}
	l.unconfirmed[c.object] = unconfirmedWrite{Unconfirmed: Unconfirmed{s, fmt.Sprintf("its write to %s %s", what, how)}, tool: c.tool}
}

func (l *writeLog) readOther(key object, version string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.versions[key] = version
}

// versionOf returns what the command last saw of an object that is no workload.
func (l *writeLog) versionOf(key object) (string, *configData) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.versions[key], l.configs[key]
}

func (l *writeLog) noteConfig(key object, data *configData) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.configs[key] = data
}

func (l *writeLog) tellConfig(change configs.Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.closed {
		l.options.OnConfig(change)
	}
}

func (l *writeLog) writeOther(key object, version string, changed bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.versions[key] = version
	if name := key.resource + "/" + key.name; changed && !slices.Contains(l.others, name) {
		l.others = append(l.others, name)
	}
}

// writePodOwner records a change to a pod, a ReplicaSet or a ReplicationController.
func (l *writeLog) writePodOwner(c call, s Reply, created bool) {
	if created && s.IsHook && c.resource == "pods" {
		l.createTask(c, s)
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.podOwners = append(l.podOwners, s)
}

func (l *writeLog) createTask(c call, s Reply) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.tasks[c.object] = s; !l.closed {
		l.options.OnTask(s)
	}
}

func (l *writeLog) task(key object) (Reply, bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	s, found := l.tasks[key]
	return s, found
}

// hasRelease reports whether this run created a Helm release.
func (l *writeLog) hasRelease(key object) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, known := l.releases[key]
	return known
}

func (l *writeLog) storeRelease(c call, r *release, unreadable error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if unreadable != nil {
		l.unconfirmed[c.object] = unconfirmedWrite{Unconfirmed: Unconfirmed{Reason: fmt.Sprintf("its Helm release %s cannot be read: %v", c.name, unreadable)}}
		return
	}
	l.releases[c.object] = r.failedHooks()
	for _, w := range r.workloads {
		key := Reply{cluster: c.cluster, Kind: w.Kind, Namespace: cmp.Or(w.Namespace, c.namespace), Name: w.Name}.inManifest()
		l.released[key], l.rollingBack[key] = true, r.isRollback()
	}
}

func (l *writeLog) awaitWrites(timeout time.Duration) {
	done := make(chan struct{})
	go func() {
		l.writes.Lock()
		defer l.writes.Unlock()
		close(done)
	}()
	select {
	case <-done:
	case <-time.After(timeout):
		l.mu.Lock()
		defer l.mu.Unlock()
		l.unconfirmed[object{}] = unconfirmedWrite{Unconfirmed: Unconfirmed{Reason: "it ended while a write was still under way"}}
	}
}

func (l *writeLog) summary() *Summary {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.closed = true
	a := &Summary{Others: slices.Clone(l.others), PodOwners: slices.Clone(l.podOwners)}
	slices.SortStableFunc(a.Others, func(a, b string) int { return cmp.Compare(plainness(a), plainness(b)) })
	for _, d := range l.unconfirmed {
		a.Unconfirmed = append(a.Unconfirmed, d.Unconfirmed)
	}
	slices.SortFunc(a.Unconfirmed, func(a, b Unconfirmed) int { return strings.Compare(a.Reason, b.Reason) })
	for _, t := range l.order {
		a.Workloads = append(a.Workloads, new(*t))
	}
	for _, hooks := range l.releases {
		a.FailedHooks = append(a.FailedHooks, hooks...)
	}
	slices.Sort(a.FailedHooks)
	return a
}

// plainness is a sort key that puts resources that may run pods, such as a Job or a custom resource, before those that only configure them.
func plainness(name string) int {
	resource, _, _ := strings.Cut(name, "/")
	return slices.Index([]string{
		"ingresses", "networkpolicies", "poddisruptionbudgets", "horizontalpodautoscalers", "persistentvolumeclaims", "clusterrolebindings", "clusterroles",
		"rolebindings", "roles", "serviceaccounts", "services", "configmaps", "secrets", "namespaces",
	}, resource)
}
