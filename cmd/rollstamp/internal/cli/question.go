package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/query"
)

const questionUsage = "(ID... | TYPE/NAME... [--image REF | --generation N] | -f FILE | --commit SHA)"

// question is the part of the command line that wait and status share: which rollouts.
type question struct {
	*app
	files      []string
	image      string
	generation int64
	commitFlags

	targets []query.Target
}

func (q *question) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringArrayVarP(&q.files, "filename", "f", nil, "the API server's reply to a write, as JSON or YAML; - for standard input")
	flags.StringVar(&q.image, "image", "", "the workload's rollout that has this image")
	flags.Int64Var(&q.generation, "generation", 0, "the workload's rollout that this generation belongs to")
	q.commitFlags.addFlags(cmd)
	q.standalone.addFlags(cmd)
	cmd.ValidArgsFunction = q.completeTargets
}

// read checks the command line and reads the files, before anything is asked of the cluster.
func (q *question) read(cmd *cobra.Command, args []string) (err error) {
	if q.targets, err = query.ParseTargets(args...); err != nil {
		return err
	}
	if err := q.standalone.read(cmd, q.db); err != nil {
		return err
	}
	byImage, byGeneration := cmd.Flags().Changed("image"), cmd.Flags().Changed("generation")
	q.image = strings.TrimSpace(q.image)
	if err := q.readCommit(cmd, len(args)+len(q.files) > 0 || byImage || byGeneration); err != nil || q.commit.SHA != "" {
		return err
	}
	switch {
	case len(args) == 0 && len(q.files) == 0:
		return fmt.Errorf("name a rollout ID, a workload such as deploy/web, or a reply with -f, or pass --commit; see %s --help", cmd.CommandPath())
	case byImage && byGeneration:
		return errors.New("--image and --generation each pick a rollout; pass one of them")
	case (byImage || byGeneration) && (len(q.files) > 0 || slices.ContainsFunc(q.targets, func(t query.Target) bool { return t.ID != "" })):
		return errors.New("--image and --generation go with a workload such as deploy/web; an ID or a reply already names its rollout")
	case byImage && q.image == "":
		return errors.New("--image is empty; check the variable that it came from")
	case byGeneration && (q.generation < 1 || len(q.targets) > 1):
		return errors.New("--generation takes a number from 1, and one workload")
	}
	for i := range q.targets {
		q.targets[i].Image, q.targets[i].Generation = q.image, q.generation
	}
	for _, path := range q.files {
		replies, err := readReplies(path, q.In)
		if err != nil {
			return err
		}
		q.targets = append(q.targets, replies...)
	}
	return nil
}

// readReplies reads standard input for "-".
func readReplies(path string, stdin io.Reader) ([]query.Target, error) {
	if path == "-" {
		return query.ReadReplies("standard input", stdin)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, files.CannotRead(path, err)
	}
	defer file.Close()
	return query.ReadReplies(path, file)
}

func parseWord[W ~string](name string, among []W) (W, bool) {
	i := slices.IndexFunc(among, func(word W) bool { return strings.EqualFold(string(word), strings.TrimSpace(name)) })
	if i < 0 {
		return "", false
	}
	return among[i], true
}
