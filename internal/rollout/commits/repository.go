package commits

import (
	"net/url"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

var (
	// credentials matches the user and the password of a URL. It goes up to the last @, since people leave a password unescaped.
	credentials = lazyregexp.New(`(?i)\b([a-z][a-z0-9+.-]*://)[^\s"']*@`)
	// parameters matches a URL's query, which may hold a token.
	parameters = lazyregexp.New(`(?i)\b(https?://[^\s"'?]*)\?[^\s"']*`)
	// scpLike matches git@example.com:shop/deploy.git.
	scpLike = lazyregexp.New(`^(?:[^/]*@)?([^/:@]+):([^/].*|/[^/].*)$`)
	// jobPage matches the path of a job of GitHub Actions or GitLab CI, after its repository.
	jobPage = lazyregexp.New(`^(https?://.+?)/(actions/runs|-/jobs)/\d`)
)

// WithoutCredentials removes the user, the password and the query from each URL in a text.
func WithoutCredentials(text string) string {
	return parameters().ReplaceAllString(credentials().ReplaceAllString(text, "$1"), "$1")
}

// NewRevision returns a commit of a repository, with no credential from its URL.
func NewRevision(repository, ref, commit string) v1.Revision {
	repository = WithoutCredentials(strings.TrimSpace(repository))
	if parts := scpLike().FindStringSubmatch(repository); parts != nil && !strings.HasPrefix(repository, "git@") {
		repository = parts[1] + ":" + parts[2]
	}
	return v1.Revision{Repository: repository, Ref: ref, Commit: commit, URL: pageOf(repository, commit)}
}

func parse(repository string) *url.URL {
	if parts := scpLike().FindStringSubmatch(repository); parts != nil {
		repository = "ssh://" + parts[1] + "/" + strings.TrimPrefix(parts[2], "/")
	}
	at, err := url.Parse(WithoutCredentials(repository))
	if err != nil {
		return &url.URL{Path: repository}
	}
	at.Path = strings.TrimSuffix(strings.TrimRight(at.Path, "/"), ".git")
	return at
}

// SameRepository reports whether two URLs spell one repository, as over HTTPS and over SSH.
func SameRepository(a, b string) bool {
	first, second := parse(a), parse(b)
	return a != "" && strings.EqualFold(first.Hostname()+first.Path, second.Hostname()+second.Path)
}

// pageOf returns a commit's web page, or "" for a repository that can have none.
func pageOf(repository, commit string) string {
	at := parse(repository)
	page := url.URL{Scheme: at.Scheme, Host: at.Host, Path: at.Path + "/commit/" + commit}
	switch {
	case commit == "" || at.Host == "":
		return ""
	case at.Scheme == "ssh":
		page.Scheme, page.Host = "https", at.Hostname()
	case at.Scheme != "https" && at.Scheme != "http":
		return ""
	}
	if page.Host == "bitbucket.org" {
		page.Path = at.Path + "/commits/" + commit
	}
	return page.String()
}

// Shown returns the commit to show for a record: that of its source, or else the one that it claims. It is zero if there is neither.
func Shown(r *v1.RolloutRecord) v1.Revision {
	if source := r.Status.Source; source != nil {
		return source.Revision
	}
	claim := Claimed(r)
	if parts := jobPage().FindStringSubmatch(r.Status.Claims[v1.ClaimJobURL]); parts != nil && claim != "" {
		return NewRevision(parts[1], "", claim)
	}
	return v1.Revision{Commit: claim}
}
