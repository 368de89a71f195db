package store_test

import (
	"context"
	"crypto/ed25519"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/store"
)

// This records one rollout in a new file, reads it back, and verifies the file.
func Example() {
	folder, err := os.MkdirTemp("", "history")
	check(err)
	defer os.RemoveAll(folder)
	path := filepath.Join(folder, "history.db")

	history, err := store.Open(path)
	check(err)
	public, private, err := ed25519.GenerateKey(nil)
	check(err)
	history.SignWith(func() ed25519.PrivateKey { return private })

	const id = "01kd9x3v7q8m2n4p6r8t0w2y4z"
	spec := &v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: "web"}, StartedAt: metav1.NowMicro()}
	refused, err := history.Append(store.Batch{Entries: []store.Entry{
		{Record: id, Namespace: "shop", Spec: spec, Event: v1.Event{Time: metav1.NowMicro(), Type: v1.EventStarted, State: v1.StateProgressing}},
		{Record: id, Event: v1.Event{Time: metav1.NowMicro(), Type: v1.EventStateChanged, State: v1.StateSucceeded}},
	}})
	check(errors.Join(append(refused, err)...))

	record, err := history.Get(id)
	check(err)
	fmt.Println(record.Spec.Workload.Name, record.Status.State)
	check(history.Close())

	verifier := store.NewVerifier([]store.Key{store.KeyOf(public)}, nil)
	check(verifier.ReadFile(context.Background(), path, func(int32) {}))
	fmt.Println("signed by", len(verifier.Report().Keys), "key")
	// Output:
	// web Succeeded
	// signed by 1 key
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
