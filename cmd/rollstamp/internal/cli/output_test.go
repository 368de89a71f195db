package cli

import (
	"bytes"
	"flag"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"sigs.k8s.io/yaml"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/query"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func TestMain(m *testing.M) {
	time.Local = time.UTC
	m.Run()
}

func testApp() *app {
	var out bytes.Buffer
	return &app{
		IOStreams: genericiooptions.IOStreams{Out: &out, ErrOut: &out},
		now:       func() time.Time { return time.Date(2026, 1, 1, 1, 0, 0, 0, time.UTC) },
	}
}

// One record holds text that would clear the screen, start a line and reverse another.
func TestWhatPeopleRead(t *testing.T) {
	text, err := os.ReadFile("testdata/records.yaml")
	require.NoError(t, err)
	var list v1.RolloutRecordList
	require.NoError(t, yaml.UnmarshalStrict(text, &list))

	q := reporter{app: testApp(), printer: printer{format: formatWide}}
	var all query.Results
	for i := range list.Items {
		all = append(all, query.ResultOf(&list.Items[i]))
	}
	require.Equal(t, exit(query.ExitSuperseded), q.finish(t.Context(), outcome{results: all}))
	for i := range list.Items {
		require.NoError(t, describe(q.Out, &list.Items[i], nil, nil))
	}

	got := q.Out.(*bytes.Buffer).String()
	requireGolden(t, "testdata/output.golden", got)
	require.NotContains(t, got, "\x1b")
	require.NotContains(t, got, "\u202e")
}

func requireGolden(t *testing.T, path, got string) {
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(got), 0o644))
	}
	want, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, string(want), got)
}

func TestTextGivesNoOrdersToACISystem(t *testing.T) {
	for text, want := range map[string]string{
		"::error file=a::b":          ": :error file=a::b",
		"x\n  ::my-token::":          "x   : :my-token::",
		"a::add-mask::b":             "a: :add-mask::b",
		"###[error]a ##vso[task.x]b": "## #[error]a # #vso[task.x]b",
		"std::string at [::1]:80":    "std::string at [::1]:80",
	} {
		require.Equal(t, want, printable(text))
	}
}

func TestAPipeGetsAHeartbeat(t *testing.T) {
	var out bytes.Buffer
	now := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	d := &display{out: &out, now: func() time.Time { return now }}
	d.update(&v1.RolloutRecord{
		Spec:   v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: "web"}},
		Status: v1.RolloutRecordStatus{State: v1.StateProgressing, Pods: &v1.PodCounts{Wanted: 2, Updated: 1}},
	})
	out.Reset()
	for range 3 {
		now = now.Add(heartbeatAfter / 2)
		d.tick()
	}
	require.Equal(t, "00:00:30 still waiting for deployment/web (1 of 2 updated, 0 available)\n", out.String())
}

func TestTheLiveViewFitsTheTerminal(t *testing.T) {
	r := &v1.RolloutRecord{
		Spec:   v1.RolloutRecordSpec{Workload: v1.WorkloadReference{Kind: "Deployment", Name: "web"}},
		Status: v1.RolloutRecordStatus{State: v1.StateProgressing, Pods: &v1.PodCounts{Wanted: 4, Updated: 2, Available: 1}},
	}
	const row = "deployment/web  █████▒▒▒▒▒··········  1/4"
	require.Equal(t, []string{row, row, "and 3 more"}, liveView([]*v1.RolloutRecord{r, r, r, r, r}, time.Time{}, 42, 5))
}
