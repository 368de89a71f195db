package cli

import (
	"context"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/kube/clock"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/query"
)

const (
	// While the command runs, a rollout is shown once it has written no workload for lull, or else after maxShowDelay.
	lull, maxShowDelay = 300 * time.Millisecond, 5 * time.Second
	maxLookAheads      = 3
)

// show displays the progress of a write's rollout while the command runs.
// It ignores errors, since the wait after the command meets and reports them.
func (o *runOptions) show(ctx context.Context, s proxy.Reply) {
	// A standalone client must start to watch at once.
	if !o.judgesAlone(ctx, s) && !o.awaitLull(ctx) {
		return
	} else if s.Kind, _, _ = o.kindOf(ctx, s); s.Kind == nil {
		return
	}
	write, err := o.writeOf(s)
	if err != nil {
		return
	}
	var latest atomic.Pointer[query.Result]
	// Logs are read periodically, since a tool that rolls back by itself deletes the failed pods and their logs.
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if r := latest.Load(); r != nil {
			o.logs.keep(ctx, *r)
		}
	}, logInterval)
	_ = write.Follow(ctx, func(r query.Result) {
		latest.Store(&r)
		o.display.update(r.Record)
		o.logs.keep(ctx, r)
	})
}

// awaitLull waits until the command has stopped writing for a moment, and reports whether it is still running.
// Most commands end then, and are spared a second lookup of each rollout.
func (o *runOptions) awaitLull(ctx context.Context) bool {
	for latest := time.Now().Add(maxShowDelay); ; {
		remaining := time.Until(clock.Earlier(o.lastChange.Load().Add(lull), latest))
		if remaining <= 0 || !clock.Pause(ctx, remaining) {
			return ctx.Err() == nil
		}
	}
}

// lookAhead looks up a workload's rollout while the command ends. A command that goes on to many more would only be slowed down by that.
func (o *runOptions) lookAhead(ctx context.Context, s proxy.Reply) {
	if verdict.AppsKinds.Serving(s.Kind.Resource().GroupResource()) == nil || o.lookedAhead.Add(1) > maxLookAheads {
		return
	}
	if write, err := o.writeOf(s); err == nil {
		write.LookAhead(ctx)
	}
}
