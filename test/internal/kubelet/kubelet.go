// Package kubelet plays the kubelet of every node. It runs no container, and
// writes the status that a real kubelet would for these pods:
//
//   - an image with "broken" in its name cannot be pulled, and a malformed name is InvalidImageName;
//   - a container waits while a ConfigMap in its envFrom is missing;
//   - a readiness probe that runs `false` never passes, and any other passes after its initial delay;
//   - the annotations below stand in for what a container's program does.
//
// A node whose Ready condition is not True leaves its pods as they are.
package kubelet

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	listers "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
)

// Annotations on a pod.
const (
	// Crashes is how many times the program exits before it runs.
	Crashes = "simulate.rollstamp.dev/crashes"
	// IgnoresSIGTERM makes the pod use its whole grace period.
	IgnoresSIGTERM = "simulate.rollstamp.dev/ignores-sigterm"
	// Build changes the digest that the pod's images resolve to.
	Build = "simulate.rollstamp.dev/build"
	// Dead makes a running program exit, and go on exiting.
	Dead = "simulate.rollstamp.dev/dead"
	// Exit is the code with which a running program ends, in a pod that is never restarted.
	Exit = "simulate.rollstamp.dev/exit"
)

const (
	workers = 4
	recheck = 200 * time.Millisecond
)

type kubelet struct {
	client     kubernetes.Interface
	pods       listers.PodLister
	nodes      listers.NodeLister
	configMaps listers.ConfigMapLister
}

// NewNode returns a ready node to create.
func NewNode(name string) *corev1.Node {
	capacity := corev1.ResourceList{
		corev1.ResourceCPU: resource.MustParse("1000"), corev1.ResourceMemory: resource.MustParse("10Ti"), corev1.ResourcePods: resource.MustParse("5000"),
	}
	return &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{corev1.LabelHostname: name, corev1.LabelOSStable: "linux"}},
		Status: corev1.NodeStatus{
			Capacity: capacity, Allocatable: capacity,
			Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastHeartbeatTime: metav1.Now()}},
		},
	}
}

// Run looks after pods until the context ends.
func Run(ctx context.Context, client kubernetes.Interface) {
	factory := informers.NewSharedInformerFactory(client, 0)
	core := factory.Core().V1()
	k := kubelet{client: client, pods: core.Pods().Lister(), nodes: core.Nodes().Lister(), configMaps: core.ConfigMaps().Lister()}
	queue := workqueue.NewTypedDelayingQueue[cache.ObjectName]()
	defer queue.ShutDown()
	enqueue := func(pod any) { queue.Add(cache.MetaObjectToName(pod.(*corev1.Pod))) }
	// This fails only on an informer that has been stopped.
	_, _ = core.Pods().Informer().AddEventHandler(cache.ResourceEventHandlerFuncs{AddFunc: enqueue, UpdateFunc: func(_, pod any) { enqueue(pod) }})
	factory.Start(ctx.Done())

	for range workers {
		go func() {
			for name, stopped := queue.Get(); !stopped; name, stopped = queue.Get() {
				if again, err := k.sync(ctx, name); again || (err != nil && !apierrors.IsNotFound(err)) {
					queue.AddAfter(name, recheck)
				}
				queue.Done(name)
			}
		}()
	}
	<-ctx.Done()
}

// sync takes a pod one step on, and reports whether time alone may bring another.
func (k kubelet) sync(ctx context.Context, name cache.ObjectName) (bool, error) {
	pod, err := k.pods.Pods(name.Namespace).Get(name.Name)
	if err != nil || pod.Spec.NodeName == "" {
		return false, err
	}
	if node, _ := k.nodes.Get(pod.Spec.NodeName); node == nil || !slices.ContainsFunc(node.Status.Conditions, isReady) {
		return true, nil
	}
	pods := k.client.CoreV1().Pods(pod.Namespace)
	if pod.DeletionTimestamp != nil {
		if pod.Annotations[IgnoresSIGTERM] != "" && pod.DeletionTimestamp.After(time.Now()) {
			return true, nil
		}
		return false, pods.Delete(ctx, pod.Name, metav1.DeleteOptions{GracePeriodSeconds: ptr.To[int64](0), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))})
	}
	if pod.Status.Phase == corev1.PodFailed || pod.Status.Phase == corev1.PodSucceeded {
		return false, nil
	}
	next := pod.DeepCopy()
	ready := k.advance(next)
	if !equality.Semantic.DeepEqual(next.Status, pod.Status) {
		_, err = pods.UpdateStatus(ctx, next, metav1.UpdateOptions{})
	}
	return !ready, err
}

func isReady(c corev1.NodeCondition) bool {
	return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
}
