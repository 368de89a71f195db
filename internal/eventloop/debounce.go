package eventloop

import (
	"context"
	"time"
)

// A judgement goes through all of a workload's pods. So a large workload is judged once for several events, which
// keeps the cost per event constant, and at most maxDebounce after the last event.
const (
	podsPerEvent = 10
	maxDebounce  = 250 * time.Millisecond
)

// debounce tracks a workload's postponed judgement.
type debounce struct {
	// pods is the workload's pod count at the last judgement, and events is how many events have arrived since.
	pods, events int
	timer        *time.Timer
}

// judgeSoon has a workload judged at the end of this turn, or a little later if it is large.
func (r *Recorder) judgeSoon(ctx context.Context, t *tracker) {
	switch t.debounce.events++; {
	case t.debounce.events*podsPerEvent >= t.debounce.pods:
		r.dirty[t.Workload.UID] = true
	case t.debounce.timer == nil:
		// Wait 0.1 ms per pod, so that the delay is noticeable only for the largest workloads.
		t.debounce.timer = time.AfterFunc(min(maxDebounce, time.Duration(t.debounce.pods)*time.Millisecond/10), func() {
			r.post(ctx, func(context.Context) { r.dirty[t.Workload.UID] = true })
		})
	}
}

func (p *debounce) restart(pods int) {
	if p.timer != nil {
		p.timer.Stop()
	}
	*p = debounce{pods: pods}
}
