package apiserver

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func errorOf[T any](_ T, err error) error { return err }

// Each tenant here is both a user and a namespace, since some limits go by the one and some by the other.
func TestOneTenantAtItsLimitHoldsUpNoOther(t *testing.T) {
	const maxWatches = 3
	for name, c := range map[string]struct {
		limit int
		ask   func(ctx context.Context, l limited, tenant string) error
	}{
		"get": {maxReads, func(ctx context.Context, l limited, tenant string) error { return errorOf(l.Get(ctx, tenant, "id")) }},
		"list": {maxReads, func(ctx context.Context, l limited, tenant string) error {
			return errorOf(l.List(ctx, tenant, metav1.ListOptions{}))
		}},
		"watch": {maxWatches, func(ctx context.Context, l limited, tenant string) error {
			return errorOf(l.Watch(ctx, tenant, metav1.ListOptions{}))
		}},
		"journal": {maxPages, func(ctx context.Context, l limited, tenant string) error {
			return errorOf(l.Journal(ctx, tenant, v1.FirstPage, ""))
		}},
		"locate": {maxLookups, func(ctx context.Context, l limited, _ string) error { return errorOf(l.Locate(ctx, "id")) }},
		"status": {maxLookups, func(ctx context.Context, l limited, _ string) error { return errorOf(l.Status(ctx)) }},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source := limit(newHistory(t), maxWatches)
				refused := func(ctx context.Context, tenant string) bool {
					return apierrors.IsTooManyRequests(c.ask(requestBy(ctx, tenant, tenant), source, tenant))
				}
				underWay, end := context.WithCancel(t.Context())
				for range c.limit {
					require.False(t, refused(underWay, "noisy"))
				}
				require.True(t, refused(t.Context(), "noisy"))
				require.False(t, refused(t.Context(), "quiet"))
				end()
				synctest.Wait()
				require.False(t, refused(t.Context(), "noisy"))
			})
		})
	}
}
