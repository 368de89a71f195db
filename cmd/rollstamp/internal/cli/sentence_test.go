package cli

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/query"
)

func failedOn(name string, problem v1.Problem) query.Result {
	return query.ResultOf(&v1.RolloutRecord{
		Spec:   v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: name}},
		Status: v1.RolloutRecordStatus{State: v1.StateFailed, Problems: []v1.Problem{problem}},
	})
}

func TestWhichProblemsAreOneCause(t *testing.T) {
	for _, c := range []struct {
		kind     v1.ProblemType
		web, api string
		same     bool
	}{
		{v1.ProblemImagePull, `failed to pull image "shop:1": not found`, `Back-off pulling image "shop:1"`, true},
		{v1.ProblemImagePull, `failed to pull image "shop:1": not found`, `failed to pull image "shop:2": not found`, false},
		{v1.ProblemPodCreation, `pods "web-7d-x1" is forbidden: exceeded quota`, `pods "api-5c-y2" is forbidden: exceeded quota`, true},
		{v1.ProblemCrash, `container web exited with code 1`, `container api exited with code 1`, true},
		{v1.ProblemProbe, `dial tcp 10.0.0.1:80: refused`, `dial tcp 10.0.0.2:80: refused`, true},
		{v1.ProblemConfig, `configmap "web" not found`, `configmap "api" not found`, false},
	} {
		web, api := failedOn("web", v1.Problem{Type: c.kind, Message: c.web}), failedOn("api", v1.Problem{Type: c.kind, Message: c.api})
		require.Equal(t, c.same, len(sentences(query.Results{web, api}, nil)) == 1, c.web)
	}
}

func TestTheLastLineFitsATerminal(t *testing.T) {
	for length := 1; length < 254; length += 7 {
		a := failedOn(strings.Repeat("w", length), v1.Problem{Reason: "ErrImagePull", Message: strings.Repeat("\x1b", length)})
		for _, deciding := range []query.Results{{a}, {a, a}} {
			line := lastLine(deciding, query.ExitFailed)
			require.LessOrEqual(t, len(line), lineWidth, line)
			require.Regexp(t, `^Failed: deployment/w.* \(exit 10\)$`, line)
		}
	}
	a := failedOn("web", v1.Problem{Reason: "ErrImagePull", Message: fmt.Sprintf("%100s", "x")})
	require.Equal(t, "Failed: deployment/web and 1 more: ErrImagePull (exit 10)", lastLine(query.Results{a, a}, query.ExitFailed))
}
