package eventloop

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollstamp/rollstamp/internal/rollout/engine"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

const (
	nodeInterval = 3 * time.Second
	// maxNodesPerPoll keeps a large DaemonSet from reading every node.
	maxNodesPerPoll = 20
)

// podSource also notes which nodes are down, as far as the pods tell. The view role does not cover nodes, and a DaemonSet's verdict depends on them.
func (s *Standalone) podSource() source[*corev1.Pod, engine.Owned[*verdict.Pod]] {
	pods, nodes := ownedSource(s.Recorder, "pods", s.cluster.Pods, infallible(s.reducePod)), s.nodeSource()
	put, replace := pods.put, pods.replace
	note := func(ctx context.Context, pod *verdict.Pod, listed bool) {
		if pod == nil {
			return
		}
		// Only a fresh status shows that a kubelet is alive.
		_, was := s.cluster.DownNodes[pod.Node()]
		if down, known := pod.NodeIsDown(); known && down != was && (down || !listed) {
			nodes.put(ctx, node{name: pod.Node(), down: down})
		}
	}
	pods.put = func(ctx context.Context, pod engine.Owned[*verdict.Pod]) {
		put(ctx, pod)
		note(ctx, pod.Value, false)
	}
	pods.replace = func(ctx context.Context, listed []engine.Owned[*verdict.Pod]) {
		replace(ctx, listed)
		for _, pod := range listed {
			note(ctx, pod.Value, true)
		}
	}
	return pods
}

// pollNodes reads the nodes of the pods that hold a rollout up, until the context ends or the API server refuses.
func (s *Standalone) pollNodes(ctx context.Context) {
	for ticks := time.Tick(nodeInterval); tick(ctx, ticks); {
		names := make(chan []string, 1)
		s.post(ctx, func(context.Context) { names <- s.suspectNodes() })
		select {
		case <-ctx.Done():
		case names := <-names:
			for _, name := range names {
				object, err := s.typed.Nodes().Get(ctx, name, metav1.GetOptions{})
				if apierrors.IsForbidden(err) {
					return
				} else if err == nil {
					s.post(ctx, func(ctx context.Context) { s.nodeSource().put(ctx, reduceNode(object)) })
				}
			}
		}
	}
}

func (s *Standalone) suspectNodes() []string {
	names := sets.New[string]()
	for _, t := range s.trackers {
		if t.Last == nil || !t.CanComplete() {
			continue
		}
		for _, pod := range s.cluster.View(t.Last).Pods {
			if pod.Node() != "" && !pod.Serves() && !pod.Finished() && len(names) < maxNodesPerPoll {
				names.Insert(pod.Node())
			}
		}
	}
	return names.UnsortedList()
}
