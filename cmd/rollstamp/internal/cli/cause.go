package cli

import (
	"regexp"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
	"github.com/rollstamp/rollstamp/query"
)

// cause identifies a problem regardless of its workload or pod, so that a shared problem is reported only once.
type cause struct {
	kind v1.ProblemType
	text string
}

var (
	quotedImage = lazyregexp.New(`image "[^"]+"`)
	// particulars matches the parts of a message that differ from pod to pod: addresses and IDs.
	particulars = lazyregexp.New(`\d+(\.\d+){3}(:\d+)?|[0-9a-f]{32,}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
)

func causeOf(r *v1.RolloutRecord, p v1.Problem) cause {
	// A pull error's message changes once the kubelet backs off, so only the image identifies it.
	if image := quotedImage().FindString(p.Message); p.Type == v1.ProblemImagePull && image != "" {
		return cause{p.Type, image}
	}
	ownNames := regexp.MustCompile(`(?i)(pods? "?|container |replicaset )` + regexp.QuoteMeta(r.Spec.Workload.Name) + `\b[-a-z0-9]*`)
	return cause{p.Type, particulars().ReplaceAllString(ownNames.ReplaceAllString(p.Message, "$1"), "")}
}

// mainProblem returns the first problem that blocks, or else the first that does not. It skips problems of type Setting.
func mainProblem(problems []v1.Problem) *v1.Problem {
	for _, blocking := range []bool{true, false} {
		for i, p := range problems {
			if verdict.Blocks(p) == blocking && p.Type != v1.ProblemSetting {
				return &problems[i]
			}
		}
	}
	return nil
}

// causesOf returns a key that is equal for results with the same causes.
func causesOf(a query.Result) (all string) {
	for _, problem := range a.Problems {
		all += causeOf(a.Record, problem).text + "\n"
	}
	return all
}
