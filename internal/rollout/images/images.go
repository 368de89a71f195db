// Package images compares the names of container images as a container runtime reads them.
package images

import (
	"strings"

	"github.com/distribution/reference"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

var bareDigest = lazyregexp.New(`^[0-9a-f]{12,64}$`)

// Same reports whether two names refer to the same image. If asked has a digest, the digests are compared and the tags ignored.
func Same(asked, recorded string) bool {
	want, errWant := reference.ParseNormalizedNamed(asked)
	have, errHave := reference.ParseNormalizedNamed(recorded)
	if errWant != nil || errHave != nil || want.Name() != have.Name() {
		return asked == recorded
	}
	if wantDigest, ok := want.(reference.Digested); ok {
		haveDigest, ok := have.(reference.Digested)
		return ok && wantDigest.Digest() == haveDigest.Digest()
	}
	wantTag, _ := reference.TagNameOnly(want).(reference.Tagged)
	haveTag, ok := reference.TagNameOnly(have).(reference.Tagged)
	return ok && wantTag.Tag() == haveTag.Tag()
}

// Search returns a predicate that matches running images against a search term.
// Unlike with [Same], a name with no tag matches every tag, and a digest or digest prefix matches under any name.
func Search(sought string) func(v1.RunningImage) bool {
	if bareDigest().MatchString(sought) {
		sought = "sha256:" + sought
	}
	if digest := DigestIn(sought); digest != "" {
		return func(i v1.RunningImage) bool {
			return strings.HasPrefix(i.Digest, digest) || strings.HasPrefix(DigestIn(i.Image), digest)
		}
	}
	want, err := reference.ParseNormalizedNamed(sought)
	if err != nil {
		return func(i v1.RunningImage) bool { return i.Image == sought }
	}
	// Parsing is slow, so first rule out images that lack the last part of the name.
	last := want.Name()[strings.LastIndex(want.Name(), "/")+1:]
	return func(i v1.RunningImage) bool {
		if !strings.Contains(i.Image, last) {
			return false
		}
		have, err := reference.ParseNormalizedNamed(i.Image)
		return err == nil && have.Name() == want.Name() && (reference.IsNameOnly(want) || Same(sought, i.Image))
	}
}

// DigestIn returns the digest in an image's name or in a kubelet's image ID, or nothing.
func DigestIn(name string) string {
	if _, digest, found := strings.Cut(name, "@"); found {
		return digest
	}
	if _, id, found := strings.Cut(name, "://"); found {
		name = id
	}
	if strings.HasPrefix(name, "sha256:") || strings.HasPrefix(name, "sha512:") {
		return name
	}
	return ""
}

// Pinned spells a running image as IMAGE@DIGEST, or as it is if its digest is not known.
func Pinned(image v1.RunningImage) string {
	if image.Digest == "" {
		return image.Image
	}
	name, _, _ := strings.Cut(image.Image, "@")
	return name + "@" + image.Digest
}
