//go:build integration

package integration

import (
	"encoding/xml"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func read(t testing.TB, path ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(path...))
	require.NoError(t, err)
	return string(content)
}

// snippets returns the blocks of docs/ci.md in a language. Their number is fixed, so that a new one gets a test.
func snippets(t *testing.T, language string, count int) []string {
	t.Helper()
	var found []string
	for _, match := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(read(t, root, "docs", "ci.md"), -1) {
		found = append(found, match[1])
	}
	require.Len(t, found, count)
	return found
}

func TestTheShellSnippets(t *testing.T) {
	s := parallel(t)
	blocks := snippets(t, "sh", 3)
	s.Roll(app{Image: s.Image(1)})
	for i, block := range blocks {
		s.Must(s.With("IMAGE="+s.Image(i+2)).Script(".", block))
		require.Equal(t, []string{s.Image(i + 2)}, wait(s, "deploy/web").Ends(v1.StateSucceeded).Spec.Images)
	}
	require.Equal(t, 10, s.With("IMAGE="+malformed).Script(".", blocks[1]).Code)
	require.Equal(t, s.Image(4), imageOf(s, "deploy/web"))
	require.Equal(t, 10, s.With("IMAGE="+malformed).Script(".", blocks[2]).Code)
}

func TestTheGitLabExample(t *testing.T) {
	s := parallel(t)
	var pipeline struct{ Deploy struct{ Script []string } }
	require.NoError(t, yaml.Unmarshal([]byte(snippets(t, "yaml", 2)[1]), &pipeline))
	s.Roll(app{Image: s.Image(1)})

	for image, want := range map[string]struct{ code, failures, errors int }{s.Image(2): {}, malformed: {10, 1, 0}, "": {20, 0, 1}} {
		folder := t.TempDir()
		require.Equal(t, want.code, s.With("IMAGE="+image).Script(folder, strings.Join(pipeline.Deploy.Script, "\n")).Code)
		var report struct {
			Cases []struct {
				Failure []string `xml:"failure"`
				Error   []string `xml:"error"`
			} `xml:"testsuite>testcase"`
		}
		require.NoError(t, xml.Unmarshal([]byte(read(t, folder, "rollouts.xml")), &report))
		require.Len(t, report.Cases, 1)
		require.Len(t, report.Cases[0].Failure, want.failures)
		require.Len(t, report.Cases[0].Error, want.errors)
	}
}

func TestActionlintPassesTheActionAndTheWorkflows(t *testing.T) {
	s := parallel(t)
	repository := s.WriteFiles(map[string]string{
		".git/HEAD":                    "",
		"action.yml":                   read(t, root, "action.yml"),
		".github/workflows/deploy.yml": strings.Replace(snippets(t, "yaml", 2)[0], "rollstamp/rollstamp@main", "./", 1),
		".github/workflows/gitops.yml": strings.Replace(regexp.MustCompile("(?s)```yaml\n(.*?)```").FindStringSubmatch(read(t, root, "docs", "gitops.md"))[1], "rollstamp/rollstamp@main", "./", 1),
	})
	lint := exec.CommandContext(t.Context(), "go", "tool", "-C", filepath.Join(root, "tools"), "actionlint",
		filepath.Join(repository, ".github/workflows/deploy.yml"), filepath.Join(repository, ".github/workflows/gitops.yml"), filepath.Join(root, ".github/workflows/ci.yaml"))
	output, err := lint.CombinedOutput()
	require.NoError(t, err, string(output))
}

func TestTheActionsScript(t *testing.T) {
	s := parallel(t)
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	var workflow struct {
		Jobs struct {
			Deploy struct {
				Steps []struct{ With struct{ Flags, Run string } }
			}
		}
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, root, "action.yml")), &action))
	require.NoError(t, yaml.Unmarshal([]byte(snippets(t, "yaml", 2)[0]), &workflow))
	inputs := workflow.Jobs.Deploy.Steps[1].With

	step := func(commit string) (code int, log, outputs, summary string) {
		folder := s.WriteFiles(map[string]string{
			"chart/Chart.yaml":         "{apiVersion: v2, name: web, version: 1.0.0}",
			"chart/templates/web.yaml": app{Image: "localhost/app:{{ .Values.image.tag }}"}.JSON(),
		})
		result := s.With("ROLLSTAMP_RUN="+inputs.Run, "ROLLSTAMP_FLAGS="+inputs.Flags, "GITHUB_ACTIONS=true", "GITHUB_ACTION_PATH="+root,
			"RUNNER_TEMP="+folder, "GITHUB_OUTPUT=outputs", "GITHUB_STEP_SUMMARY=summary", "GITHUB_SHA="+commit,
			"GITHUB_RUN_ID=7", "GITHUB_SERVER_URL=https://github.example.com", "GITHUB_REPOSITORY=shop/web",
		).Script(folder, action.Runs.Steps[0].Run)
		return result.Code, result.Stderr, read(t, folder, "outputs"), read(t, folder, "summary")
	}

	code, log, outputs, summary := step("v1")
	require.Zero(t, code, log)
	r := s.Status(v1.StateSucceeded, "deploy/web")
	require.Equal(t, "state=Succeeded\nexit-code=0\nids="+r.Name+"\n", outputs)
	require.Contains(t, summary, r.Name)
	require.Equal(t, v1.Claims{"commit": "v1", "run-id": "7", "job-url": "https://github.example.com/shop/web/actions/runs/7"}, r.Status.Claims)

	code, log, outputs, summary = step("a|<b>%0A")
	require.Equal(t, 10, code, log)
	require.Regexp(t, `(?m)^::error title=deployment/web%3A Failed::.*a\|<b>%250A`, log)
	require.Contains(t, outputs, "state=Failed\nexit-code=10\n")
	require.Contains(t, summary, "a&#124;&lt;b&gt;")
}

func TestTheActionWaitsForACommit(t *testing.T) {
	s := parallel(t)
	var action struct {
		Runs struct{ Steps []struct{ Run string } }
	}
	require.NoError(t, yaml.Unmarshal([]byte(read(t, root, "action.yml")), &action))
	a, sha := newRepository(s).newFollowedApp("web", automated)
	folder := t.TempDir()
	s.Must(s.With("ROLLSTAMP_RUN=", "ROLLSTAMP_FLAGS=--timeout 1m", "ROLLSTAMP_COMMIT="+sha, "GITHUB_ACTIONS=true",
		"GITHUB_OUTPUT="+folder+"/outputs", "GITHUB_STEP_SUMMARY="+folder+"/summary").Script(a.checkout, action.Runs.Steps[0].Run))
	require.Equal(t, "state=Succeeded\nexit-code=0\nids="+s.Status(v1.StateSucceeded, "deploy/web").Name+"\ncommit="+sha+"\n", read(t, folder, "outputs"))
	require.Contains(t, read(t, folder, "summary"), `<a href="https://git.example.com/shop/deploy/commit/`+sha+`">`)
}
