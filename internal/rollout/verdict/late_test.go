package verdict

import (
	"testing"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestALateClientFailsAStatefulSetAtOnceOnlyIfItNeverCompleted(t *testing.T) {
	const mixed, uniform = `"currentRevision": "old"`, `"currentRevision": "new"`
	for name, c := range map[string]struct {
		spec, status string
		others       []*Pod
		want         v1.State
	}{
		"an old pod is left":             {`"replicas": 2`, mixed, []*Pod{ready("web-0", "old")}, v1.StateFailed},
		"the last pod never started":     {`"replicas": 2`, mixed, []*Pod{ready("web-0", "new")}, v1.StateFailed},
		"it completed":                   {`"replicas": 2`, uniform, []*Pod{ready("web-0", "new")}, v1.StateProgressing},
		"a partition keeps an old pod":   {`"replicas": 2, "updateStrategy": {"rollingUpdate": {"partition": 1}}`, mixed, []*Pod{ready("web-0", "old")}, v1.StateProgressing},
		"OnDelete keeps an old revision": {`"replicas": 2, "updateStrategy": {"type": "OnDelete"}`, mixed, []*Pod{ready("web-0", "new")}, v1.StateProgressing},
		"a scale down is held up":        {`"replicas": 2`, uniform, []*Pod{ready("web-0", "new"), ready("web-2", "new")}, v1.StateProgressing},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, StatefulSet, v1.CauseAdopted, c.spec)
			w.status(`{"observedGeneration": 2, "updateRevision": "new", ` + c.status + `}`)
			w.Pods = append([]*Pod{failing(pending("web-1", "new"), v1.ProblemImagePull)}, c.others...)
			w.now = epoch.Add(24 * time.Hour)
			w.rollout = Begin(v1.CauseAdopted, false, w.now)
			w.rollout.JoinLate(w.Workload, w.Revisions, epoch)
			w.after(0, c.want)
		})
	}
}
