package apiserver

import (
	"context"
	"net/http"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/rollout/timeline"
)

// firstCLI downgrades records for the first release's CLI, which would misread two things.
// Its --fail-fast gives up on a problem that is merely waiting, and it takes any actor as proof of a stamp.
type firstCLI struct{ protocol.Source }

type firstCLIKey struct{}

func noteFirstCLI(r *http.Request) *http.Request {
	return r.WithContext(context.WithValue(r.Context(), firstCLIKey{}, protocol.IsFirstCLI(r.UserAgent())))
}

func isFirstCLI(ctx context.Context) bool {
	is, _ := ctx.Value(firstCLIKey{}).(bool)
	return is
}

// downgrade returns a record as the first CLI should see it. It makes a copy, since waiters share a record.
func downgrade(r *v1.RolloutRecord) *v1.RolloutRecord {
	copied := *r
	if !r.Status.State.Final() {
		copied.Status.Problems = slices.DeleteFunc(slices.Clone(r.Status.Problems), func(p v1.Problem) bool { return p.Waiting })
	}
	if !timeline.Stamped(r) {
		copied.Spec.Actor = nil
	}
	return &copied
}

func (f firstCLI) Get(ctx context.Context, namespace, id string) (*v1.RolloutRecord, error) {
	record, err := f.Source.Get(ctx, namespace, id)
	if err == nil && isFirstCLI(ctx) {
		record = downgrade(record)
	}
	return record, err
}

func (f firstCLI) List(ctx context.Context, namespace string, options metav1.ListOptions) (*v1.RolloutRecordList, error) {
	list, err := f.Source.List(ctx, namespace, options)
	if err != nil || !isFirstCLI(ctx) {
		return list, err
	}
	copied := *list
	copied.Items = slices.Clone(list.Items)
	for i := range copied.Items {
		copied.Items[i] = *downgrade(&copied.Items[i])
	}
	return &copied, nil
}

func (f firstCLI) Watch(ctx context.Context, namespace string, options metav1.ListOptions) (watch.Interface, error) {
	watcher, err := f.Source.Watch(ctx, namespace, options)
	if err != nil || !isFirstCLI(ctx) {
		return watcher, err
	}
	return mapWatch(ctx, watcher, func(r *v1.RolloutRecord) (*v1.RolloutRecord, error) { return downgrade(r), nil }), nil
}
