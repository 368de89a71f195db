package images

import "strings"

const defaultRegistry = "docker.io"

// name is an image's name in its parts, of which the tag and the digest may be empty.
// github.com/distribution/reference reads names too, and compiles its expressions at each start of the CLI. A test compares the two.
type name struct{ repository, tag, digest string }

func parseName(text string) (n name) {
	// An empty tag or digest, as from a variable that is not set, must not pass for the default.
	if strings.HasSuffix(text, ":") || strings.HasSuffix(text, "@") || strings.Contains(text, ":@") {
		return name{repository: text}
	}
	text, n.digest, _ = strings.Cut(text, "@")
	if colon := strings.LastIndex(text, ":"); colon > strings.LastIndex(text, "/") {
		text, n.tag = text[:colon], text[colon+1:]
	}
	registry, path, nested := strings.Cut(text, "/")
	if isHost := strings.ContainsAny(registry, ".:") || registry == "localhost" || registry != strings.ToLower(registry); !nested || !isHost {
		registry, path = defaultRegistry, text
	}
	if registry == "index."+defaultRegistry {
		registry = defaultRegistry
	}
	if registry == defaultRegistry && !strings.Contains(path, "/") {
		path = "library/" + path
	}
	n.repository = registry + "/" + path
	return n
}

// tagOrDefault is the tag that a runtime pulls. A name with only a digest has none.
func (n name) tagOrDefault() string {
	if n.tag == "" && n.digest == "" {
		return "latest"
	}
	return n.tag
}
