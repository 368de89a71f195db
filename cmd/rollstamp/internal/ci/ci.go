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
	// Brief is the sentence for a log, without causes that an earlier rollout's has told.
	Brief  string
	Took   time.Duration
	Passed bool
	// Aside is true if it is only shown, and another rollout decides in its place.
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
	// What the user did not type must not stop a deploy.
	maps.DeleteFunc(claims, func(key, value string) bool { return v1.Claims{key: value}.Validate() != nil })
	return claims
}
