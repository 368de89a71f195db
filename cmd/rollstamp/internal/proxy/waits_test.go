package proxy

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

func TestWhatCountsAsWaitingOnAWorkload(t *testing.T) {
	const deployments, pods = "/apis/apps/v1/namespaces/shop/deployments", "/api/v1/namespaces/shop/pods"
	type read struct {
		// second is counted from the first write. The next write comes at the end of the last read's second.
		second    int
		tool, url string
	}
	for name, c := range map[string]struct {
		reads []read
		want  bool
	}{
		"nothing":                      {nil, false},
		"rollout status":               {[]read{{0, "kubectl rollout status", deployments + "/web"}}, true},
		"a watch of the namespace":     {[]read{{0, "Helm/4", deployments + "?watch=true"}}, true},
		"a watch of another":           {[]read{{0, "kubectl wait", deployments + "?watch=true&fieldSelector=metadata.name%3Dapi"}}, false},
		"a wait for a Job":             {[]read{{0, "kubectl wait", "/apis/batch/v1/namespaces/shop/jobs?watch=true"}}, false},
		"a wait for its pods":          {[]read{{0, "kubectl wait", pods + "?labelSelector=app%3Dweb"}}, true},
		"a wait for other pods":        {[]read{{0, "kubectl wait", pods + "?labelSelector=app%3Dwebhook"}}, false},
		"a look straight away":         {[]read{{0, "kubectl get", deployments + "/web"}}, false},
		"a look after a pause":         {[]read{{10, "kubectl get", deployments + "/web"}}, true},
		"polling":                      {[]read{{0, "kubectl get", deployments + "/web"}, {1, "kubectl get", deployments + "/web"}}, true},
		"the writer's own read":        {[]read{{10, "program", deployments + "/web"}}, false},
		"the writer's own polling":     {[]read{{5, "program", deployments + "/web"}, {10, "program", deployments + "/web"}}, true},
		"a kubectl that writes":        {[]read{{10, "kubectl annotate", deployments + "/web"}}, false},
		"a watch from before the push": {[]read{{-1, "program", deployments + "?watch=true"}, {10, "program", "/version"}}, true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				defer cancel()
				l, began := newWriteLog(Options{OnChange: func(Reply) {}}), time.Now()
				write := func() {
					l.writeWorkload(call{tool: "program"}, Reply{Kind: verdict.Deployment, Namespace: "shop", Name: "web", Changed: true}, true, nil)
				}
				defer time.AfterFunc(time.Second, write).Stop()
				for _, r := range c.reads {
					time.Sleep(time.Until(began.Add(time.Duration(r.second+1)*time.Second + time.Millisecond)))
					request := httptest.NewRequestWithContext(ctx, http.MethodGet, r.url, nil)
					request.Header.Set("User-Agent", r.tool)
					l.noteRead(ctx, classify(request))
				}
				time.Sleep(max(100*time.Millisecond, time.Until(began.Add(1100*time.Millisecond))))
				write()
				require.Equal(t, c.want, l.summary().Workloads[0].Changes[1].AfterWait)
			})
		})
	}
}
