package webhook_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/rollstamp/rollstamp/webhook"
)

func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := webhook.Run(ctx, webhook.Options{
		Installation: webhook.Installation{
			Kubeconfig: os.Getenv("KUBECONFIG"), Namespace: "rollstamp", Name: "rollstamp",
			Listen: ":10250", MetricsListen: ":8081", Certificates: "self-managed",
		},
		MaxWaiters:    1000,
		ShutdownDelay: 5 * time.Second,
	})
	if stop(); err != nil {
		log.Fatal(err)
	}
}
