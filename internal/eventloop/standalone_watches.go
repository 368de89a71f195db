package eventloop

import (
	"context"
	"fmt"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollstamp/rollstamp/internal/kube/listwatch"
	"github.com/rollstamp/rollstamp/internal/kube/live"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

// listedOnce gives a reflector a first list that has already been read. A reflector would retry a refusal for ever, and tell nobody.
type listedOnce[L runtime.Object] struct {
	listwatch.Source[L]
	resource, fields, labels string
	// onWatch, if set, gets the outcome of each attempt to open a watch.
	onWatch func(error)

	first L
	taken atomic.Bool
}

func (l *listedOnce[L]) list(ctx context.Context) (err error) {
	if l.first, err = l.Source.List(ctx, metav1.ListOptions{FieldSelector: l.fields, LabelSelector: l.labels}); err != nil {
		return &live.Error{Verb: "list", Resource: l.resource, Err: err}
	}
	return nil
}

func (l *listedOnce[L]) List(ctx context.Context, options metav1.ListOptions) (L, error) {
	if !l.taken.Swap(true) {
		return l.first, nil
	}
	options.FieldSelector, options.LabelSelector = l.fields, l.labels
	return l.Source.List(ctx, options)
}

func (l *listedOnce[L]) Watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	if options.SendInitialEvents != nil {
		return nil, apierrors.NewBadRequest("the reflector has to call List")
	}
	options.FieldSelector, options.LabelSelector = l.fields, l.labels
	w, err := l.Source.Watch(ctx, options)
	if l.onWatch != nil && err != nil && !apierrors.IsResourceExpired(err) {
		l.onWatch(&live.Error{Verb: "watch", Resource: l.resource, Err: err})
	} else if l.onWatch != nil {
		l.onWatch(nil)
	}
	return w, err
}

// watchOnce starts a watch in a namespace, unless the same one is running. It returns once the first list has been posted to the loop.
func watchOnce[O object, T any, L runtime.Object](ctx context.Context, s *Standalone, namespace string, from *listedOnce[L], example O, to source[O, T]) error {
	from.resource = to.name
	return s.once(path.Join(namespace, to.name)+"?"+from.labels, func() error {
		if err := from.list(ctx); err != nil {
			return err
		}
		var listed sync.WaitGroup
		follow(s.lifetime, s.Recorder, &listed, from, example, to)
		listed.Wait()
		return nil
	})
}

// watchOwned watches the pods and revisions that a workload selects. For one with no selector, such as a CronJob, that is its whole namespace.
func (s *Standalone) watchOwned(ctx context.Context, w *workload.Workload) error {
	selector, err := metav1.LabelSelectorAsSelector(w.Spec.Selector)
	if err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	var both errgroup.Group
	both.Go(func() error {
		from := &listedOnce[*corev1.PodList]{Source: s.typed.Pods(w.Namespace), labels: selector.String()}
		return watchOnce(ctx, s, w.Namespace, from, &corev1.Pod{}, s.podSource())
	})
	if resource := w.Kind.RevisionResource(); !resource.Empty() {
		both.Go(func() error {
			from := &listedOnce[*unstructured.UnstructuredList]{Source: s.dynamic.Resource(resource).Namespace(w.Namespace), labels: selector.String()}
			return watchOnce(ctx, s, w.Namespace, from, object(&unstructured.Unstructured{}), s.revisionSource(s.lifetime, resource, w.Namespace))
		})
	}
	return both.Wait()
}

// watchWarnings watches a whole namespace, since an Event has no labels to select it by. Events only explain, so a refusal is no error.
func (s *Standalone) watchWarnings(ctx context.Context, namespace string) error {
	from := &listedOnce[*corev1.EventList]{Source: s.typed.Events(namespace), fields: "type=" + corev1.EventTypeWarning}
	warnings := ownedSource(s.Recorder, "events", s.cluster.Warnings, infallible(reduceEvent))
	warnings.custom, warnings.unread = corev1.SchemeGroupVersion.WithResource("events"), func() {}
	if err := watchOnce(ctx, s, namespace, from, &corev1.Event{}, warnings); !apierrors.IsForbidden(err) {
		return err
	}
	return nil
}

// followDelegates follows whatever may run a workload's canaries. The workload's own pods would otherwise decide.
func (s *Standalone) followDelegates(ctx context.Context, w Subject) error {
	var both errgroup.Group
	if w.Kind == verdict.Deployment && s.judged.Has(verdict.PresetArgoRollouts) {
		both.Go(func() error { return s.followReferrers(ctx, w) })
	}
	if (w.Kind == verdict.Deployment || w.Kind == verdict.DaemonSet) && s.judged.Has(verdict.PresetFlagger) && !strings.HasSuffix(w.Name, verdict.PrimarySuffix) {
		both.Go(func() error { return s.followCanary(ctx, w) })
	}
	return both.Wait()
}

// followReferrers follows the Argo Rollouts that take their template from a Deployment.
func (s *Standalone) followReferrers(ctx context.Context, w Subject) error {
	resource := verdict.ArgoRollout.Resource()
	rollouts, err := s.dynamic.Resource(resource).Namespace(w.Namespace).List(ctx, metav1.ListOptions{})
	// Argo Rollouts adds its kinds to the view role, and a resource that is not served is forbidden too.
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return nil
	} else if err != nil {
		return &live.Error{Verb: "list", Resource: resource.Resource, Err: err}
	}
	for _, object := range rollouts.Items {
		if rollout, unreadable := workload.ParseObject(verdict.ArgoRollout, &object); unreadable == nil && rollout.Spec.WorkloadRef == w.Name {
			if err := s.Follow(ctx, Subject{verdict.ArgoRollout, w.Namespace, rollout.Name}, ""); err != nil {
				return err
			}
		}
	}
	return nil
}

// followCanary watches the namespace's Canaries, and the workload that Flagger would promote to.
func (s *Standalone) followCanary(ctx context.Context, w Subject) error {
	from := &listedOnce[*unstructured.UnstructuredList]{Source: s.dynamic.Resource(verdict.Canaries).Namespace(w.Namespace)}
	primary := Subject{w.Kind, w.Namespace, w.Name + verdict.PrimarySuffix}
	switch err := watchOnce(ctx, s, w.Namespace, from, &unstructured.Unstructured{}, s.canarySource()); {
	case err == nil:
		return s.Follow(ctx, primary, "")
	case apierrors.IsNotFound(err):
		return nil
	case !apierrors.IsForbidden(err):
		return err
	default:
		// The view role does not cover Canaries. That matters only for a workload that has one.
		object, unread := s.dynamic.Resource(w.Kind.Resource()).Namespace(w.Namespace).Get(ctx, primary.Name, metav1.GetOptions{})
		if unread != nil && protocol.Transient(unread) {
			return &live.Error{Verb: "get", Resource: w.Kind.Resource().Resource, Err: unread}
		} else if unread == nil && len(object.GetOwnerReferences()) > 0 && strings.HasPrefix(object.GetOwnerReferences()[0].APIVersion, verdict.Canaries.Group+"/") {
			return fmt.Errorf("the canaries of %s are run by Flagger: %w", w.Name, err)
		}
		return nil
	}
}
