package wording

import (
	"net/url"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// JobLink returns the job's URL from a record's claims, or nil unless it is a plain HTTP or HTTPS URL.
// Claims are not verified, so callers should show the link's host.
func JobLink(claims v1.Claims) *url.URL {
	text := claims[v1.ClaimJobURL]
	link, err := url.Parse(text)
	odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`<>|"\`+"`", r) }
	if err != nil || (link.Scheme != "http" && link.Scheme != "https") || link.Host == "" || link.User != nil || strings.ContainsFunc(text, odd) {
		return nil
	}
	return link
}
