package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
)

const questionUsage = "(ID... | TYPE/NAME... [--image REF | --generation N] | -f FILE)"

// question is the part of the command line that wait and status share: which rollouts.
type question struct {
	*app
	files      []string
	image      string
	generation int64

	targets []target
	replies []*workload.Workload
}

func (q *question) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&q.files, "filename", "f", nil, "the API server's reply to a write, as JSON or YAML; - for standard input")
	flags.StringVar(&q.image, "image", "", "the workload's rollout that has this image")
	flags.Int64Var(&q.generation, "generation", 0, "the workload's rollout that this generation belongs to")
	cmd.ValidArgsFunction = q.completeTargets
}

// read checks the command line and reads the files, before anything is asked of the cluster.
func (q *question) read(cmd *cobra.Command, args []string) (err error) {
	if q.targets, err = parseTargets(args); err != nil {
		return err
	}
	byImage, byGeneration := cmd.Flags().Changed("image"), cmd.Flags().Changed("generation")
	q.image = strings.TrimSpace(q.image)
	switch {
	case len(args) == 0 && len(q.files) == 0:
		return fmt.Errorf("name a rollout ID, a workload such as deploy/web, or a reply with -f; see %s --help", cmd.CommandPath())
	case byImage && byGeneration:
		return errors.New("--image and --generation each pick a rollout; pass one of them")
	case (byImage || byGeneration) && (len(q.files) > 0 || slices.ContainsFunc(q.targets, func(t target) bool { return t.id != "" })):
		return errors.New("--image and --generation go with a workload such as deploy/web; an ID or a reply already names its rollout")
	case byImage && q.image == "":
		return errors.New("--image is empty; check the variable that it came from")
	case byGeneration && (q.generation < 1 || len(q.targets) > 1):
		return errors.New("--generation takes a number from 1, and one workload")
	}
	for _, path := range q.files {
		replies, err := readReplies(path, q.In)
		if err != nil {
			return err
		}
		q.replies = append(q.replies, replies...)
	}
	return nil
}

func parseWord[W ~string](name string, among []W) (W, bool) {
	i := slices.IndexFunc(among, func(word W) bool { return strings.EqualFold(string(word), strings.TrimSpace(name)) })
	if i < 0 {
		return "", false
	}
	return among[i], true
}

// resolve finds every rollout that was asked about, each once.
func (q *question) resolve(ctx context.Context, c *cluster) (answers, error) {
	known := make([]provenance, len(q.replies))
	var vouching errgroup.Group
	vouching.SetLimit(concurrentLookups)
	for i, w := range q.replies {
		vouching.Go(func() error {
			known[i] = c.vouchFor(ctx, w)
			return nil
		})
	}
	_ = vouching.Wait() // none fails

	var all answers
	for _, t := range q.targets {
		record, err := q.find(ctx, c, t)
		if err == nil {
			record, err = c.confirm(ctx, t, record)
		}
		if err != nil {
			return nil, err
		}
		a := &answer{record: record, cluster: c, byID: t.id != ""}
		if !a.byID && q.generation == 0 && a.completed() && record.Status.WorkloadDeletedAt != nil {
			return nil, fmt.Errorf("%s has been deleted; for how its last rollout went, run: rollstamp status %s", t, record.Name)
		}
		if a.byID && t.id != record.Name {
			q.display.say("%s started no rollout of its own; it joined %s", t.id, record.Name)
		}
		all.add(a)
	}
	for i, w := range q.replies {
		if err := c.requireOne(targetOf(w)); err != nil {
			return nil, err
		}
		record, err := c.byReply(ctx, w, known[i])
		// A reply that shows no change may be from just before a rollback that is not recorded yet.
		if err == nil && record.Name != "" && (!record.Status.State.Final() || w.Observed()) {
			err = c.requireHeardOf(record)
		}
		if err != nil {
			return nil, err
		}
		if w.Observed() && record.Name != "" {
			q.display.say("%s: the input shows no new change, so this is about the rollout that it already had", targetOf(w))
		}
		all.add(&answer{record: record, cluster: c, own: !w.Observed() && startedBy(record, w)})
	}
	return all, nil
}

func (q *question) find(ctx context.Context, c *cluster, t target) (*v1.RolloutRecord, error) {
	if t.id != "" {
		return c.byID(ctx, t.id)
	}
	if err := c.requireOne(t); err != nil {
		return nil, err
	}
	if q.image != "" {
		return c.byImage(ctx, t, q.image, q.now)
	}
	return c.byWorkload(ctx, t, q.generation)
}
