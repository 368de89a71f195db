package eventloop

import (
	"context"
	"time"
)

// A judgement goes through all of a workload's pods. So a large workload is judged once for
// several events, which gives each the same cost at any size, and soon after the last of them.
const (
	podsPerEvent = 10
	maxPutOff    = 250 * time.Millisecond
)

// pace is how long a workload's judgement has been put off.
type pace struct {
	// pods is how many it had at the last one, and events how many have come since.
	pods, events int
	timer        *time.Timer
}

// judgeSoon has a workload judged at the end of this turn, or a little later if it is large.
func (r *Recorder) judgeSoon(ctx context.Context, t *tracker) {
	switch t.pace.events++; {
	case t.pace.events*podsPerEvent >= t.pace.pods:
		r.dirty[t.Workload.UID] = true
	case t.pace.timer == nil:
		// A tenth of a millisecond a pod keeps the delay from being felt in all but the largest.
		t.pace.timer = time.AfterFunc(min(maxPutOff, time.Duration(t.pace.pods)*time.Millisecond/10), func() {
			r.post(ctx, func(context.Context) { r.dirty[t.Workload.UID] = true })
		})
	}
}

func (p *pace) restart(pods int) {
	if p.timer != nil {
		p.timer.Stop()
	}
	*p = pace{pods: pods}
}
