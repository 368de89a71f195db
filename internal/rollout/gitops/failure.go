package gitops

import (
	"slices"
	"strings"

	"github.com/rollstamp/rollstamp/internal/lazyregexp"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/verdict"
)

const (
	maxMessageBytes = 2 << 10
	maxFailedParts  = 20
)

// Failure is what a tool says went wrong.
type Failure struct {
	Message string `json:"message,omitempty"`
	// Parts are what it says of single objects.
	Parts []failedPart `json:"parts,omitempty"`
}

type failedPart struct {
	Namespace string `json:"namespace,omitempty"`
	Message   string `json:"message"`
}

func clean(message string) string {
	return verdict.ShortenTo(commits.WithoutCredentials(strings.Join(strings.Fields(message), " ")), maxMessageBytes)
}

func newFailure(message string) Failure { return Failure{Message: clean(message)} }

func (f *Failure) add(namespace, message string) {
	if len(f.Parts) < maxFailedParts {
		f.Parts = append(f.Parts, failedPart{namespace, clean(message)})
	}
}

var passing = lazyregexp.New(`(?i)connection (refused|reset|error)|code = (Unavailable|DeadlineExceeded|Canceled)|deadline exceeded|context canceled|i/o timeout|` +
	`no such host|TLS handshake|\bEOF$|too many requests|failed calling webhook|the object has been modified|etcdserver:|server is currently unable|` +
	`load live state|list refs|git fetch|repository not found|authentication required|unable to resolve`)

// mayPass reports whether an error is of the network or of a server, and so says nothing of the commit.
func mayPass(message string) bool { return passing().MatchString(message) }

var (
	// namedNamespace matches the ways in which Kubernetes and the tools spell out a namespace.
	namedNamespace = lazyregexp.New(`(?i:namespaces?):? \\?"([a-z0-9-]+)\\?"|\b[A-Z]\w+/([a-z0-9-]+)/[a-z0-9]|\bnamespace ([a-z0-9-]+) is|\.([a-z0-9-]+)\.svc\b`)
	// beforeSlash matches what may be a namespace before a name.
	beforeSlash = lazyregexp.New(`(?:^|[\s"'(\[:])([a-z0-9-]+)/[a-z0-9]`)
)

// Withheld stands for a message that may tell of other namespaces.
const Withheld = "the tool's message may be about other namespaces, so it is only on the application"

// Audience is who reads a message: the users of one namespace.
type Audience struct {
	Namespace   string
	Application *Application
	// Exists reports whether the cluster has a namespace of some name.
	Exists func(name string) bool
}

// Tell returns as much of a failure as the audience may learn.
// Of an application that also deploys elsewhere, that is only what the tool says of objects in their namespace.
func (a Audience) Tell(f Failure) string {
	var told []string
	elsewhere := slices.ContainsFunc(a.Application.Namespaces(), func(name string) bool { return name != a.Namespace }) ||
		slices.ContainsFunc(f.Parts, func(part failedPart) bool { return part.Namespace != "" && part.Namespace != a.Namespace })
	if !elsewhere && !a.namesOthers(f.Message) {
		told = append(told, f.Message)
	}
	for _, part := range f.Parts {
		_, detail, _ := strings.Cut(part.Message, ": ")
		if part.Namespace == a.Namespace && !a.namesOthers(part.Message) && (len(told) == 0 || !strings.Contains(told[0], detail)) {
			told = append(told, part.Message)
		}
	}
	if len(told) == 0 {
		return Withheld
	}
	return verdict.ShortenTo(strings.Join(told, "; "), maxMessageBytes)
}

func (a Audience) namesOthers(message string) bool {
	other := func(name string) bool { return name != "" && name != a.Namespace && name != a.Application.Namespace }
	for _, match := range namedNamespace().FindAllStringSubmatch(message, -1) {
		if slices.ContainsFunc(match[1:], other) {
			return true
		}
	}
	return slices.ContainsFunc(beforeSlash().FindAllStringSubmatch(message, -1), func(match []string) bool { return other(match[1]) && a.Exists(match[1]) })
}
