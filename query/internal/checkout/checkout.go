// Package checkout asks Git which commits contain which. It may fetch commits, and changes no branch, tag or file.
package checkout

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
)

const (
	gitTimeout = 2 * time.Minute
	// askAgainAfter is how long what a remote has said is believed.
	askAgainAfter = 15 * time.Second
)

// Checkout is a Git repository on this machine. It is not safe for concurrent use.
type Checkout struct {
	folder string
	// remotes are the names of its remotes, and urls their URLs.
	remotes, urls []string
	present       map[string]bool
	fetchedAt     map[string]time.Time
	contains      map[[2]string]bool
	tips          map[v1.Revision]tip
}

type tip struct {
	commit string
	at     time.Time
}

// Open returns the repository that a folder is in.
func Open(ctx context.Context, folder string) (*Checkout, error) {
	c := &Checkout{folder: folder, present: map[string]bool{}, fetchedAt: map[string]time.Time{}, contains: map[[2]string]bool{}, tips: map[v1.Revision]tip{}}
	names, err := c.git(ctx, "remote")
	for name := range strings.FieldsSeq(names) {
		url, _ := c.git(ctx, "remote", "get-url", "--", name) // a remote may have no URL
		c.remotes, c.urls = append(c.remotes, name), append(c.urls, url)
	}
	return c, err
}

func (c *Checkout) git(ctx context.Context, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, gitTimeout)
	defer cancel()
	// A URL can come from the cluster, so it must not start a program, and nobody is there to type a password.
	cmd := exec.CommandContext(ctx, "git", append([]string{"-C", c.folder, "-c", "protocol.ext.allow=never", "-c", "gc.auto=0", "-c", "maintenance.auto=false"}, args...)...)
	var said bytes.Buffer
	cmd.Env, cmd.Stderr, cmd.WaitDelay = append(os.Environ(), "GIT_TERMINAL_PROMPT=0", "LC_ALL=C"), &said, time.Second
	out, err := cmd.Output()
	if first, _, _ := strings.Cut(said.String(), "\n"); err != nil && first != "" {
		err = fmt.Errorf("git says: %s", commits.WithoutCredentials(first))
	}
	return strings.TrimSpace(string(out)), err
}

// ErrAmbiguous means that the start of a SHA fits several commits.
var ErrAmbiguous = errors.New("several commits begin with it")

// Resolve returns the whole SHA of a commit, or "" if neither the checkout nor its remotes have it.
func (c *Checkout) Resolve(ctx context.Context, sha string) (string, error) {
	find := func() (string, error) {
		whole, err := c.git(ctx, "rev-parse", "--verify", sha+"^{commit}")
		if err != nil && strings.Contains(err.Error(), "ambiguous") {
			return "", ErrAmbiguous
		} else if err != nil || !strings.HasPrefix(whole, sha) {
			return "", nil //nolint:nilerr // it is not there
		}
		return whole, nil
	}
	if whole, err := find(); whole != "" || err != nil {
		return whole, err
	}
	if commits.IsWhole(sha) {
		c.Has(ctx, v1.Revision{Commit: sha})
	} else {
		c.deepen(ctx, v1.Revision{})
	}
	return find()
}

// IsRemote reports whether a repository is one of the checkout's remotes, however either is spelled.
func (c *Checkout) IsRemote(repository string) bool {
	return slices.ContainsFunc(c.urls, func(url string) bool { return commits.SameRepository(url, repository) })
}

// remotesFor returns where to ask about a revision. Its own URL is used only if the checkout names none, so that no stranger's repository is fetched.
func (c *Checkout) remotesFor(r v1.Revision) []string {
	if i := slices.IndexFunc(c.urls, func(url string) bool { return commits.SameRepository(url, r.Repository) }); i >= 0 {
		return c.remotes[i : i+1]
	} else if len(c.remotes) == 0 && r.Repository != "" {
		return []string{r.Repository}
	}
	return c.remotes
}

func (c *Checkout) fetch(ctx context.Context, remote, what string, flags ...string) bool {
	_, err := c.git(ctx, slices.Concat([]string{"fetch", "--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap="}, flags, []string{"--", remote, what})...)
	return err == nil
}

// branchOf returns what to ask a remote for. A name from the cluster must not be a refspec that writes to a branch.
func branchOf(r v1.Revision) string {
	if strings.ContainsAny(r.Ref, ":*^+ ") {
		return ""
	}
	return cmp.Or(r.Ref, "HEAD")
}

// Has reports whether the checkout has a revision's commit, after fetching that if need be.
func (c *Checkout) Has(ctx context.Context, r v1.Revision) bool {
	look := func() bool {
		_, err := c.git(ctx, "cat-file", "-e", r.Commit+"^{commit}")
		c.present[r.Commit] = err == nil
		return err == nil
	}
	if !commits.IsWhole(r.Commit) {
		return false
	} else if c.present[r.Commit] || time.Since(c.fetchedAt[r.Commit]) < askAgainAfter || look() {
		return c.present[r.Commit]
	}
	defer func() { c.fetchedAt[r.Commit] = time.Now() }()
	for _, remote := range c.remotesFor(r) {
		// Not every server gives out a commit by its SHA.
		if (c.fetch(ctx, remote, r.Commit) && look()) || (branchOf(r) != "" && c.fetch(ctx, remote, branchOf(r)) && look()) {
			return true
		}
	}
	return false
}

// boundaries returns the commits whose parents a shallow checkout lacks.
func (c *Checkout) boundaries(ctx context.Context) []string {
	path, _ := c.git(ctx, "rev-parse", "--git-path", "shallow") // then there is no such file
	if !filepath.IsAbs(path) {
		path = filepath.Join(c.folder, path)
	}
	listed, _ := os.ReadFile(path) // most checkouts are not shallow
	return strings.Fields(string(listed))
}

func (c *Checkout) deepen(ctx context.Context, r v1.Revision) {
	var flags []string
	if len(c.boundaries(ctx)) > 0 {
		flags = []string{"--unshallow"}
	}
	_ = slices.ContainsFunc(c.remotesFor(r), func(remote string) bool { return c.fetch(ctx, remote, cmp.Or(r.Commit, "HEAD"), flags...) })
}

// Since returns the commits that a revision has and an earlier commit lacks, newest first. It reports false if Git cannot say.
func (c *Checkout) Since(ctx context.Context, earlier string, r v1.Revision) (newer []string, known bool) {
	if !c.Has(ctx, r) || !c.Has(ctx, v1.Revision{Repository: r.Repository, Ref: r.Ref, Commit: earlier}) {
		return nil, false
	}
	for deepened := false; ; deepened = true {
		listed, err := c.git(ctx, "rev-list", r.Commit, "^"+earlier, "--")
		newer = strings.Fields(listed)
		// Past the boundary of a shallow checkout there may be more.
		if cut := slices.ContainsFunc(c.boundaries(ctx), func(boundary string) bool { return slices.Contains(newer, boundary) }); !cut || deepened {
			return newer, err == nil && !cut
		}
		c.deepen(ctx, r)
	}
}

// Contains reports whether a commit is a revision's own, or an ancestor of that. known is false if Git cannot say.
func (c *Checkout) Contains(ctx context.Context, r v1.Revision, commit string) (contains, known bool) {
	pair := [2]string{r.Commit, commit}
	if contains, known = c.contains[pair]; known || !c.Has(ctx, r) {
		return contains, known
	}
	isAncestor := func() bool {
		_, err := c.git(ctx, "merge-base", "--is-ancestor", commit, r.Commit)
		return err == nil
	}
	if contains, known = isAncestor(), true; !contains {
		_, known = c.Since(ctx, commit, r)
		contains = isAncestor()
	}
	if known = (known || contains) && ctx.Err() == nil; known {
		c.contains[pair] = contains
	}
	return contains, known
}

// Descendants returns the commits between one that a revision contains and that revision, which is one of them.
func (c *Checkout) Descendants(ctx context.Context, commit string, r v1.Revision) []string {
	listed, _ := c.git(ctx, "rev-list", "--ancestry-path", r.Commit, "^"+commit, "--") // the caller asks about the others one by one
	return strings.Fields(listed)
}

// Related reports whether a revision and a commit have any history in common.
func (c *Checkout) Related(ctx context.Context, r v1.Revision, commit string) bool {
	if !c.Has(ctx, r) {
		return false
	}
	// What a remote gave out is of this repository, though a shallow checkout may not show the common history.
	_, err := c.git(ctx, "merge-base", commit, r.Commit)
	return err == nil || (len(c.remotes) > 0 && len(c.boundaries(ctx)) > 0)
}

// Tip returns the commit that a revision's branch or tag has now, or "" if no remote says.
func (c *Checkout) Tip(ctx context.Context, r v1.Revision) string {
	r = v1.Revision{Repository: r.Repository, Ref: r.Ref}
	if commits.IsWhole(r.Ref) {
		return r.Ref
	} else if known := c.tips[r]; time.Since(known.at) < askAgainAfter || branchOf(r) == "" {
		return known.commit
	}
	found := tip{at: time.Now()}
	for _, remote := range c.remotesFor(r) {
		listed, _ := c.git(ctx, "ls-remote", "--", remote, branchOf(r), branchOf(r)+"^{}") // a remote that fails lists nothing
		for line := range strings.Lines(listed) {
			commit, name, _ := strings.Cut(strings.TrimSpace(line), "\t")
			if name = strings.TrimSuffix(name, "^{}"); slices.Contains([]string{"", "refs/heads/", "refs/tags/"}, strings.TrimSuffix(name, branchOf(r))) {
				found.commit = commit
			}
		}
		if found.commit != "" {
			break
		}
	}
	c.tips[r] = found
	return found.commit
}

// Time returns when a commit was made, by its committer's clock. It is zero if Git cannot say.
func (c *Checkout) Time(ctx context.Context, commit string) time.Time {
	text, _ := c.git(ctx, "log", "-1", "--format=%ct", "--no-show-signature", commit, "--") // the text is then no number
	if seconds, err := strconv.ParseInt(text, 10, 64); err == nil {
		return time.Unix(seconds, 0)
	}
	return time.Time{}
}
