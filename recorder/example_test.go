package recorder_test

import (
	"context"
	"log"
	"os"
	"os/signal"
	"time"

	"github.com/rollstamp/rollstamp/recorder"
)

func ExampleRun() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	err := recorder.Run(ctx, recorder.Options{
		Installation: recorder.Installation{
			Kubeconfig: os.Getenv("KUBECONFIG"), Namespace: "rollstamp", Name: "rollstamp",
			Listen: ":10250", MetricsListen: ":8081", Certificates: "self-managed",
		},
		File:          "history.db",
		RetentionAge:  400 * 24 * time.Hour,
		Events:        true,
		RotationDelay: time.Minute,
	})
	if stop(); err != nil {
		log.Fatal(err)
	}
}
