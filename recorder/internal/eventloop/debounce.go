package eventloop

import (
	"context"
	"time"
)

// A judgement goes through all of a workload's pods. So a large workload is judged once for
// several events, which gives each the same cost at any size, and soon after the last of them.
const (
	podsPerEvent = 10
	maxDebounce  = 250 * time.Millisecond
)

// debounce is how long a workload's judgement has been put off.
type debounce struct {
	// pods is how many it had at the last one, and events how many have come since.
	pods, events int
	timer        *time.Timer
}

// judgeSoon has a workload judged at the end of this turn, or a little later if it is large.
func (r *Recorder) judgeSoon(ctx context.Context, t *tracker) {
	switch t.debounce.events++; {
	case t.debounce.events*podsPerEvent >= t.debounce.pods:
		r.dirty[t.Workload.UID] = true
	case t.debounce.timer == nil:
		// A tenth of a millisecond a pod keeps the delay from being felt in all but the largest.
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
