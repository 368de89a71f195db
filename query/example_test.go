package query_test

import (
	"context"
	"fmt"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/rollstamp/rollstamp/query"
	"github.com/rollstamp/rollstamp/store"
)

// This changes an image, and waits for that very write, whoever else writes meanwhile.
func ExampleClient_Wait() {
	ctx := context.Background()
	config, err := rest.InClusterConfig()
	check(err)
	patch := `{"spec": {"template": {"spec": {"containers": [{"name": "app", "image": "shop/web:2.1"}]}}}}`
	reply, err := kubernetes.NewForConfigOrDie(config).AppsV1().Deployments("shop").Patch(ctx, "web", types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{})
	check(err)

	client, err := query.New(config, query.Options{})
	check(err)
	target, err := query.ReplyOf("Deployment", reply)
	check(err)
	results, err := client.Wait(ctx, query.WaitOptions{Timeout: 10 * time.Minute, Settle: 30 * time.Second}, target)
	check(err)
	fmt.Println(results[0], results.ExitCode())
}

// A backup answers the same questions as a cluster.
func ExampleFromFile() {
	backup, err := store.OpenReadOnly("../store/testdata/format-1.db")
	check(err)
	defer backup.Close()

	client := query.FromFile(backup, query.Options{Namespace: "shop"})
	results, err := client.Status(context.Background(), query.Target{Kind: "Deployment", Name: "web"})
	check(err)
	fmt.Println(results[0].Record.Spec.Images, results.ExitCode())
	// Output:
	// [localhost/app:v3] Held
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
