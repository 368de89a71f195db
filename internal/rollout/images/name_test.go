package images

import (
	_ "crypto/sha256" // for the library to accept such a digest
	"strings"
	"testing"

	"github.com/distribution/reference"
	"github.com/stretchr/testify/require"
)

func TestANameIsReadAsContainerRuntimesReadIt(t *testing.T) {
	for _, registry := range []string{"", "docker.io/", "index.docker.io/", "localhost/", "localhost:5000/", "Example/", "example.com/", "10.0.0.1:443/", "[::1]:5000/"} {
		for _, path := range []string{"web", "web.app", "localhost", "library/web", "shop/web", "shop/team/web"} {
			for _, version := range []string{"", ":1.2", ":5000", "@DIGEST", ":v1@DIGEST"} {
				text := registry + path + strings.Replace(version, "DIGEST", "sha256:"+strings.Repeat("a", 64), 1)
				named, err := reference.ParseNormalizedNamed(text)
				require.NoError(t, err, text)
				want := name{repository: named.Name()}
				if tagged, is := reference.TagNameOnly(named).(reference.Tagged); is {
					want.tag = tagged.Tag()
				}
				if digested, is := named.(reference.Digested); is {
					want.digest = digested.Digest().String()
				}
				got := parseName(text)
				got.tag = got.tagOrDefault()
				require.Equal(t, want, got, text)
			}
		}
	}
}
