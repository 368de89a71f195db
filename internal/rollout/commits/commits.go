// Package commits compares Git commits and the URLs of their repositories, and finds those of a record.
package commits

import (
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

// ShortLength is how many digits of a SHA are shown.
const ShortLength = 7

var sha = lazyregexp.New(`^[0-9a-f]{4,64}$`)

// IsSHA reports whether a text is a SHA in lower case, or as much of its start as Git would take.
func IsSHA(text string) bool { return sha().MatchString(text) }

// IsWhole reports whether a text is a whole SHA-1 or SHA-256.
func IsWhole(text string) bool { return (len(text) == 40 || len(text) == 64) && IsSHA(text) }

// Short returns the start of a SHA.
func Short(commit string) string { return commit[:min(len(commit), ShortLength)] }

// Same reports whether two SHAs, either of which may be cut short, can be one commit.
func Same(a, b string) bool {
	return a != "" && b != "" && (strings.HasPrefix(a, b) || strings.HasPrefix(b, a))
}

// Claimed returns the SHA in a record's claim commit, or "" if it has none that is long enough to tell commits apart.
func Claimed(r *v1.RolloutRecord) string {
	if claim := strings.ToLower(r.Status.Claims[v1.ClaimCommit]); len(claim) >= ShortLength && IsSHA(claim) {
		return claim
	}
	return ""
}

// Of returns the commits that a record was made for: those of its source that are new, and the one that it claims.
func Of(r *v1.RolloutRecord) (all []string) {
	for _, revision := range r.Status.Source.Revisions() {
		if revision.Commit != "" && !revision.Unchanged {
			all = append(all, revision.Commit)
		}
	}
	if claim := Claimed(r); claim != "" {
		all = append(all, claim)
	}
	return all
}

// Has reports whether a record was made for a commit.
func Has(r *v1.RolloutRecord, commit string) bool {
	return slices.ContainsFunc(Of(r), func(own string) bool { return Same(own, commit) })
}
