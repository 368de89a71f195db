package ci

import (
	"cmp"
	"errors"
	"fmt"
	"html"
	"io"
	"os"
	"strings"
	"time"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

var (
	escapeMessage  = strings.NewReplacer("%", "%25")
	escapeProperty = strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C")
	// markup is what Markdown acts on, even between HTML tags. GitHub makes no link or mention inside <code>.
	markup = lazyregexp.New("[\\\\`*_|~\\[\\]$]")
)

// TellGitHub writes annotations, the step's summary and its outputs. Outside GitHub Actions it does nothing.
func TellGitHub(getenv func(string) string, log io.Writer, report Report) error {
	if getenv("GITHUB_ACTIONS") != "true" {
		return nil
	}
	var ids []string
	var commit string
	for _, r := range report.Rollouts {
		if !r.Aside && r.ID != "" {
			ids = append(ids, r.ID)
		}
		commit = cmp.Or(commit, r.Commit)
		if !r.Passed {
			fmt.Fprintf(log, "::error title=%s::%s\n", escapeProperty.Replace(r.Workload+": "+r.State), escapeMessage.Replace(cmp.Or(r.Brief, r.Sentence)))
		}
	}
	if report.Error != "" {
		fmt.Fprintf(log, "::error title=Rollstamp::%s\n", escapeMessage.Replace(report.Error))
	}
	outputs := fmt.Sprintf("state=%s\nexit-code=%d\nids=%s\n", report.State, report.ExitCode, strings.Join(ids, " "))
	if commit != "" {
		outputs += "commit=" + commit + "\n"
	}
	return errors.Join(appendTo(getenv("GITHUB_OUTPUT"), outputs), appendTo(getenv("GITHUB_STEP_SUMMARY"), summary(report)))
}

func summary(report Report) string {
	var out strings.Builder
	fmt.Fprintf(&out, "### Rollstamp: %s\n\n", report.State)
	if len(report.Rollouts) > 0 {
		out.WriteString("| workload | state | images | actor | took | rollout |\n| --- | --- | --- | --- | --- | --- |\n")
		for _, r := range report.Rollouts {
			fmt.Fprintf(&out, "| %s | %s | %s | %s | %s | %s |\n",
				code(r.Namespace+"/"+r.Workload), r.State, code(r.Images), code(r.Actor), r.Took.Round(time.Second), r.ID)
		}
		out.WriteString("\n")
	}
	told := map[string]bool{"": true}
	for _, r := range report.Rollouts {
		if !told[r.Commit] && r.CommitURL != "" {
			fmt.Fprintf(&out, "Commit <a href=\"%s\">%s</a>\n\n", html.EscapeString(r.CommitURL), code(r.Commit))
		} else if !told[r.Commit] {
			fmt.Fprintf(&out, "Commit %s\n\n", code(r.Commit))
		}
		told[r.Commit] = true
	}
	for _, r := range report.Rollouts {
		if !r.Passed {
			fmt.Fprintf(&out, "- %s\n\n", code(r.Sentence))
		}
	}
	if report.Error != "" {
		fmt.Fprintf(&out, "- %s\n\n", code(report.Error))
	}
	return out.String()
}

func code(text string) string {
	return "<code>" + markup().ReplaceAllStringFunc(html.EscapeString(text), func(c string) string { return fmt.Sprintf("&#%d;", c[0]) }) + "</code>"
}

func appendTo(path, text string) error {
	if path == "" {
		return nil
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
