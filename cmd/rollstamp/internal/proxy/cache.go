package proxy

import (
	"cmp"
	"context"
	"fmt"
	"hash/crc32"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/client-go/tools/clientcmd"
)

// kubectl and Helm file what they cache by the server's address, which under the proxy is a port on loopback.
// With an empty cache they would fetch the cluster's discovery and OpenAPI documents again, which takes longer than all the rest of `run`.

const (
	cacheVariable = "KUBECACHEDIR"
	// These ports are for the system to hand out, so no program counts on one being free.
	firstPort, ports = 49152, 11000
)

// notInCacheName matches what kubectl leaves out of the folder that it names after a server.
var notInCacheName = regexp.MustCompile(`[^(\w/.)]`)

// cache is the command's temporary cache, whose parts are links into the user's. Where a link cannot be made, the command only starts with less.
type cache struct {
	dir, users string
	// unstable is true if some cluster did not get its usual port.
	unstable bool
}

func newCache(dir string) *cache {
	return &cache{dir: dir, users: cmp.Or(os.Getenv(cacheVariable), filepath.Join(clientcmd.RecommendedConfigDir, "cache"))}
}

// listen opens a port for a server. It is the same on each run if it can be, since HTTP responses are cached by their URL.
func (c *cache) listen(ctx context.Context, server string) (net.Listener, error) {
	var config net.ListenConfig
	config.SetMultipathTCP(false) // Go turns it on for listeners, and over loopback it only adds work
	listener, err := config.Listen(ctx, "tcp4", fmt.Sprint("127.0.0.1:", firstPort+crc32.ChecksumIEEE([]byte(server))%ports))
	if err != nil {
		c.unstable = true
		listener, err = config.Listen(ctx, "tcp4", "127.0.0.1:0")
	}
	if err == nil {
		c.link(discoveryFolder(listener.Addr().String()), discoveryFolder(server))
	}
	return listener, err
}

func discoveryFolder(server string) string {
	return filepath.Join("discovery", notInCacheName.ReplaceAllString(strings.TrimPrefix(strings.TrimPrefix(server, "https://"), "http://"), "_"))
}

// variable returns what points the command at the cache. Call it after the last [cache.listen].
func (c *cache) variable() string {
	if !c.unstable { // otherwise the user's cache would grow with each run
		c.link("http", "http")
	}
	return cacheVariable + "=" + c.dir
}

// link adds a folder of the user's cache, if that has it.
func (c *cache) link(name, users string) {
	target, err := filepath.Abs(filepath.Join(c.users, users))
	if info, missing := os.Stat(target); err == nil && missing == nil && info.IsDir() {
		_ = os.MkdirAll(filepath.Dir(filepath.Join(c.dir, name)), 0o700)
		_ = os.Symlink(target, filepath.Join(c.dir, name))
	}
}
