package eventloop

import (
	"context"
	"sync"

	"github.com/go-logr/logr"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/store"
)

// Standalone is the recorder's loop inside a client, for a cluster with no installation.
// It follows only the workloads that it is asked about, needs only the view role, and writes nothing to the cluster.
type Standalone struct {
	*Recorder
	// lifetime ends the loop and all watches.
	lifetime context.Context //nolint:containedctx // watches outlive the calls that start them
	// watches maps a key to a [sharedWatch], and followed an [engine.TargetKey] to a [followedWorkload].
	watches, followed sync.Map
}

// StartStandalone runs the loop until the context ends. It sends no request until it is asked about a workload.
func StartStandalone(ctx context.Context, cluster *rest.Config, history *store.History, judged kinds.Judged) (*Standalone, error) {
	r, err := newRecorder(Config{Cluster: cluster, Store: history, Judged: judged, Log: logr.Discard()})
	if err == nil {
		err = r.resume()
	}
	if err != nil {
		return nil, err
	}
	// Whatever runs a workload's canaries is read before the workload itself.
	r.standalone, r.canariesListed, r.rolloutsListed = true, true, true
	r.caughtUp.Store(true)
	r.healthState.update(func() { r.healthState.steadyAt = r.clock.Now() })
	ctx = klog.NewContext(ctx, r.log)
	s := &Standalone{Recorder: r, lifetime: ctx}
	go r.loop(ctx)
	go r.takeWatermark(ctx)
	go s.pollNodes(ctx)
	return s, nil
}

// Subject names a workload, which need not exist yet.
type Subject struct {
	Kind            workload.Kind
	Namespace, Name string
}

func (w Subject) reference() v1.WorkloadReference {
	return v1.WorkloadReference{Kind: w.Kind.String(), Group: workload.GroupOf(w.Kind), Name: w.Name}
}

// Follow watches a workload, and returns once it has been judged as it stands.
// If written is the resource version of a write, it starts just before that write, provided that the API server still has those versions.
// A workload that is already followed stays as it is.
func (s *Standalone) Follow(ctx context.Context, w Subject, written string) error {
	_, err := s.follow(ctx, w, written)
	return err
}

func (s *Standalone) follow(ctx context.Context, w Subject, written string) (*followedWorkload, error) {
	key := engine.TargetKey(w.Namespace, w.reference())
	if err := s.once(string(key), func() error {
		f := &followedWorkload{Subject: w, standalone: s}
		s.followed.Store(key, f)
		return f.start(ctx, written)
	}); err != nil {
		return nil, err
	}
	stored, _ := s.followed.Load(key)
	f := stored.(*followedWorkload)
	return f, f.await(ctx, f.isJudged)
}

// Sync follows a workload, and returns once every write to it that was committed before the call is in the history.
func (s *Standalone) Sync(ctx context.Context, w Subject) error {
	f, err := s.follow(ctx, w, "")
	if err != nil {
		return err
	}
	object, err := s.dynamic.Resource(w.Kind.Resource()).Namespace(w.Namespace).Get(ctx, w.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return f.await(ctx, func() bool { return f.tracker() == nil })
	} else if err != nil {
		return &live.Error{Verb: "get", Resource: w.Kind.Resource().Resource, Err: err}
	}
	if _, unreadable := workload.ParseObject(w.Kind, object); unreadable != nil {
		return apierrors.NewBadRequest(unreadable.Error())
	}
	return f.await(ctx, func() bool { return atLeast(f.version, object.GetResourceVersion()) })
}

// sharedWatch is a watch that several callers may need, and only one starts.
type sharedWatch struct {
	// turn is held by the caller that is starting it.
	turn    chan struct{}
	started bool
}

// once calls start, unless a call with the same key has succeeded.
func (s *Standalone) once(key string, start func() error) error {
	stored, _ := s.watches.LoadOrStore(key, &sharedWatch{turn: make(chan struct{}, 1)})
	w := stored.(*sharedWatch)
	w.turn <- struct{}{}
	defer func() { <-w.turn }()
	if w.started {
		return nil
	}
	err := start()
	w.started = err == nil
	return err
}
