package images

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

func TestImagesMatchAsPeopleTypeThem(t *testing.T) {
	digest := "@sha256:" + strings.Repeat("a", 64)
	for _, c := range []struct {
		asked, recorded string
		want            bool
	}{
		{"nginx:1.27", "docker.io/library/nginx:1.27", true},
		{"nginx", "nginx:latest", true},
		{"nginx:1.27", "nginx:1.27" + digest, true},
		{"nginx" + digest, "nginx:1.27" + digest, true},
		{"Not:A:Name", "Not:A:Name", true},
		{"nginx", "nginx:1.27", false},
		{"nginx:", "nginx:latest", false},
		{"nginx@", "nginx", false},
		{"nginx:1.27@", "nginx:1.27", false},
		{"nginx:" + digest, "nginx" + digest, false},
		{":latest", "nginx:latest", false},
		{"nginx", "nginx" + digest, false},
		{"nginx:1.2", "nginx:1.27", false},
		{"nginx:1.27" + digest, "nginx:1.27", false},
		{"nginx:1.27", "example.com/nginx:1.27", false},
	} {
		require.Equal(t, c.want, Same(c.asked, c.recorded), "%+v", c)
	}
}

func TestASearchTakesANameATagOrADigest(t *testing.T) {
	digest := "sha256:" + strings.Repeat("ab", 32)
	ran := v1.RunningImage{Image: "docker.io/library/nginx:1.27", Digest: digest}
	for sought, want := range map[string]bool{
		"nginx": true, "nginx:1.27": true, digest: true, digest[:19]: true, digest[7:19]: true, "mirror.example/nginx@" + digest: true,
		"nginx:": false, "nginx@": false, "nginx:1.2": false, "nginx:latest": false, "ngin": false, "shop/nginx": false, "sha256:ba": false,
	} {
		require.Equal(t, want, Search(sought)(ran), sought)
	}
	for _, id := range []string{digest, "docker://" + digest, "docker-pullable://nginx@" + digest, "docker.io/library/nginx@" + digest} {
		require.Equal(t, digest, DigestIn(id))
	}
}
