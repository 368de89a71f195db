package backend

import (
	"context"
	"errors"
	"fmt"
	"maps"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
)

func (s service) Claim(ctx context.Context, namespace, id, username string, claims v1.Claims) error {
	record, err := s.Get(ctx, namespace, id)
	if err != nil {
		return err
	}
	resource := v1.GroupVersion.WithResource(v1.ResourceRecords).GroupResource()
	if actor := record.Spec.Actor; record.Name != id || actor == nil || actor.Username != username {
		return apierrors.NewForbidden(resource, id, errors.New("only the actor who started a rollout may attach claims to it"))
	}
	added := maps.Clone(claims)
	maps.DeleteFunc(added, func(key, value string) bool { return record.Status.Claims[key] == value })
	if len(added) == 0 {
		return nil
	}
	event := v1.Event{Type: v1.EventClaimed, Time: metav1.NowMicro(), Claims: added}
	refused, err := s.store.Append(store.Batch{Entries: []store.Entry{{Record: id, Event: event}}})
	switch {
	case err != nil:
		return apierrors.NewServiceUnavailable(fmt.Sprintf("the recorder cannot write: %v", err))
	case len(refused) > 0:
		return apierrors.NewConflict(resource, id, refused[0])
	}
	return nil
}
