//go:build integration

package bench

import (
	"testing"

	"github.com/rollstamp/rollstamp/internal/testhelpers/measure"
	"github.com/rollstamp/rollstamp/test/internal/harness"
)

const commands = 100

func BenchmarkStatus(b *testing.B) {
	r := newRig(b).install()
	id := r.Roll(harness.App{Image: r.Image(1)}).Name
	var ours, kubectl measure.Series
	for range commands {
		ours.Time(func() { r.Must(r.Rollstamp("status", id)) })
		kubectl.Time(func() { r.Kubectl("get", "deployment", "web") })
	}
	measure.Ratio("rollstamp status ID against kubectl get deployment", ours, kubectl, 50, 1)
}

// BenchmarkRun pauses the Deployment, so that no time goes to waiting for pods.
func BenchmarkRun(b *testing.B) {
	r := newRig(b).install()
	r.Apply(harness.App{Image: r.Image(0), Paused: true})
	var wrapped, plain measure.Series
	for n := range commands {
		plain.Time(func() { r.Kubectl("set", "image", "deploy/web", "app="+r.Image(2*n+1)) })
		wrapped.Time(func() {
			r.Must(r.Rollstamp("run", "--ok=held", "--", r.Env.Kubectl, "set", "image", "deploy/web", "app="+r.Image(2*n+2)))
		})
	}
	measure.Ratio("kubectl set image under rollstamp run, against it alone", wrapped, plain, 50, 0)
}
