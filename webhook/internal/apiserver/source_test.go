package apiserver

import (
	"context"
	"crypto/ed25519"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/endpoints/request"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/protocol"
	"github.com/rollstamp/rollstamp/internal/protocol/backend"
	"github.com/rollstamp/rollstamp/internal/rollout/stamp"
	"github.com/rollstamp/rollstamp/store"
)

// history is a real store, behind the recorder's side of the API.
type history struct {
	protocol.Source
	t    *testing.T
	file *store.File
}

func newHistory(t *testing.T) history {
	file, err := store.Open(filepath.Join(t.TempDir(), "history.db"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, file.Close()) })
	file.SignWith(func() ed25519.PrivateKey { return ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)) })
	return history{Source: backend.Offline(&file.History), t: t, file: file}
}

func (h history) add(entry store.Entry) {
	refused, err := h.file.Append(store.Batch{Entries: []store.Entry{entry}})
	require.NoError(h.t, errors.Join(append(refused, err)...))
}

// start records a rollout by ann, and returns its ID. That is an hour old, so that no lookup waits for it.
func (h history) start(namespace string, uid types.UID) string {
	id := stamp.NewID(time.Now().Add(-time.Hour))
	h.add(store.Entry{
		Record: id, Namespace: namespace, Event: v1.Event{Type: v1.EventStarted, State: v1.StateProgressing},
		Spec: &v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: "web", NamespaceUID: uid}, Actor: &v1.Actor{Username: "ann"}},
	})
	return id
}

// requestBy is the context of a request that a user makes in a namespace.
func requestBy(ctx context.Context, name, namespace string) context.Context {
	return request.WithNamespace(request.WithUser(ctx, &user.DefaultInfo{Name: name}), namespace)
}
