// Package images compares the names of container images as a container runtime reads them.
package images

import (
	"slices"
	"strings"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/lazyregexp"
)

var bareDigest = lazyregexp.New(`^[0-9a-f]{12,64}$`)

// Same reports whether two names refer to the same image. If asked has a digest, the digests are compared and the tags ignored.
func Same(asked, recorded string) bool {
	want, have := parseName(asked), parseName(recorded)
	if want.digest != "" {
		return want.repository == have.repository && want.digest == have.digest
	}
	return want.repository == have.repository && want.tagOrDefault() == have.tagOrDefault()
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
	want := parseName(sought)
	return func(i v1.RunningImage) bool {
		have := parseName(i.Image)
		return have.repository == want.repository && (want.tag == "" || want.tag == have.tagOrDefault())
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

// Compare returns the images that only one of two lists has, in that list's order. It goes by their spelling.
func Compare(before, after []string) (removed, added []string) {
	without := func(all, others []string) []string {
		return slices.DeleteFunc(slices.Clone(all), func(image string) bool { return slices.Contains(others, image) })
	}
	return without(before, after), without(after, before)
}
