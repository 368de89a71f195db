// Command wait takes a rollout ID, and exits as `rollstamp wait ID` does. It uses the current context of the kubeconfig.
package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"os"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollstamp/rollstamp/query"
)

func main() {
	kubeconfig := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(clientcmd.NewDefaultClientConfigLoadingRules(), nil)
	config, errConfig := kubeconfig.ClientConfig()
	namespace, _, errNamespace := kubeconfig.Namespace()
	targets, errArgs := query.ParseTargets(os.Args[1:]...)
	check(cmp.Or(errArgs, errConfig, errNamespace))

	client, err := query.New(config, query.Options{Namespace: namespace})
	check(err)
	results, err := client.Wait(context.Background(), query.WaitOptions{OnUpdate: func(r query.Result) { log.Println(r) }}, targets...)
	check(err)
	for _, result := range results {
		fmt.Println(result)
	}
	os.Exit(int(results.ExitCode()))
}

// check exits with 1, which means no answer and is never a verdict.
func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
