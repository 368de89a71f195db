// Package ci reads from and reports to the CI system that the CLI runs in.
package ci

import (
	"maps"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// Report is how a command ended. Its texts are single lines with no control characters.
type Report struct {
	ExitCode int
	// State is the exit code in a word.
	State string
	// Error is why there is no answer, or how the wrapped command failed.
	Error    string
	Rollouts []Rollout
}

// Rollout is one verdict.
type Rollout struct {
	ID, Namespace, Workload, State, Images, Actor, Sentence string
	// Commit is the SHA that the rollout was made for, if that is known, and CommitURL its web page.
	Commit, CommitURL string
	// Brief is Sentence for the job log. It leaves out causes that were already reported for an earlier rollout.
	Brief  string
	Took   time.Duration
	Passed bool
	// Aside is true if the rollout is only reported, and does not decide the exit code.
	Aside bool
}

// Claims returns what the environment of GitHub Actions or GitLab CI says of the job.
func Claims(getenv func(string) string) v1.Claims {
	claims := v1.Claims{}
	switch {
	case getenv("GITHUB_RUN_ID") != "":
		claims[v1.ClaimRunID], claims[v1.ClaimCommit] = getenv("GITHUB_RUN_ID"), getenv("GITHUB_SHA")
		if server, repository := getenv("GITHUB_SERVER_URL"), getenv("GITHUB_REPOSITORY"); server != "" && repository != "" {
			claims[v1.ClaimJobURL] = server + "/" + repository + "/actions/runs/" + getenv("GITHUB_RUN_ID")
			if attempt := getenv("GITHUB_RUN_ATTEMPT"); attempt != "" && attempt != "1" {
				claims[v1.ClaimJobURL] += "/attempts/" + attempt
			}
		}
	case getenv("GITLAB_CI") != "" || getenv("CI_JOB_URL") != "":
		claims = v1.Claims{v1.ClaimJobURL: getenv("CI_JOB_URL"), v1.ClaimRunID: getenv("CI_PIPELINE_ID"), v1.ClaimCommit: getenv("CI_COMMIT_SHA")}
	}
	// Invalid claims from the environment are dropped: the user did not type them, so they must not stop a deploy.
	maps.DeleteFunc(claims, func(key, value string) bool { return v1.Claims{key: value}.Validate() != nil })
	return claims
}
