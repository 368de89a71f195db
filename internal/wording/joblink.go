package wording

import (
	"net/url"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

// JobLink returns the job's URL among some claims, or nil unless it is plain HTTP or HTTPS. Anyone can claim anything, so show its host.
func JobLink(claims v1.Claims) *url.URL {
	text := claims[v1.ClaimJobURL]
	link, err := url.Parse(text)
	odd := func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`<>|"\`+"`", r) }
	if err != nil || (link.Scheme != "http" && link.Scheme != "https") || link.Host == "" || link.User != nil || strings.ContainsFunc(text, odd) {
		return nil
	}
	return link
}
