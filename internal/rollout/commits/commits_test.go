package commits

import (
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestARevisionHasNoCredentialAndLinksToItsCommit(t *testing.T) {
	for url, want := range map[string][2]string{
		"https://bot:p@ss/word@git.example.com/shop/deploy.git": {"https://git.example.com/shop/deploy.git", "https://git.example.com/shop/deploy/commit/abc"},
		"https://git.example.com/shop/deploy/?private_token=x":  {"https://git.example.com/shop/deploy/", "https://git.example.com/shop/deploy/commit/abc"},
		"ssh://git@git.example.com:2222/shop/deploy":            {"ssh://git.example.com:2222/shop/deploy", "https://git.example.com/shop/deploy/commit/abc"},
		"git@bitbucket.org:shop/deploy.git":                     {"git@bitbucket.org:shop/deploy.git", "https://bitbucket.org/shop/deploy/commits/abc"},
		"bot:token@git.example.com:shop/deploy":                 {"git.example.com:shop/deploy", "https://git.example.com/shop/deploy/commit/abc"},
		"file:///srv/deploy":                                    {"file:///srv/deploy", ""},
		"javascript://example.com/%0aalert(1)":                  {"javascript://example.com/%0aalert(1)", ""},
	} {
		r := NewRevision(url, "main", "abc")
		require.Equal(t, want, [2]string{r.Repository, r.URL}, url)
	}
}

func TestSpellingsOfOneRepository(t *testing.T) {
	const https = "https://git.example.com/shop/deploy"
	for other, same := range map[string]bool{
		"git@git.example.com:Shop/deploy.git":             true,
		"ssh://git@git.example.com:2222/shop/deploy.git/": true,
		"https://bot:x@git.example.com/shop/deploy.git":   true,
		"https://git.example.com/shop/deploy-staging":     false,
		"https://other.example.com/shop/deploy":           false,
		"":                                                false,
	} {
		require.Equal(t, same, SameRepository(https, other), other)
	}
	require.True(t, SameRepository("file:///srv/deploy.git", "/srv/deploy"))
	require.False(t, SameRepository("", ""))
}

func TestAClaimedCommitLinksThroughItsJob(t *testing.T) {
	for job, want := range map[string]string{
		"https://github.com/shop/web/actions/runs/7/attempts/2": "https://github.com/shop/web/commit/4e1a9c2",
		"https://gitlab.example.com/shop/group/web/-/jobs/7":    "https://gitlab.example.com/shop/group/web/commit/4e1a9c2",
		"https://ci.example.com/7":                              "",
	} {
		r := &v1.RolloutRecord{Status: v1.RolloutRecordStatus{Claims: v1.Claims{v1.ClaimCommit: "4E1A9C2", v1.ClaimJobURL: job}}}
		require.Equal(t, want, Shown(r).URL)
	}
}
