package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/proxy"
	"github.com/rollstamp/rollstamp/internal/rollout/kinds"
	"github.com/rollstamp/rollstamp/query"
)

// beforeUpdateTimeout bounds how long a write waits for its watches to start.
const beforeUpdateTimeout = 5 * time.Second

var standaloneModes = map[string]query.StandaloneMode{"auto": query.StandaloneAuto, "always": query.StandaloneAlways, "never": query.StandaloneNever}

// standaloneFlags are those of the commands that can judge with no server.
type standaloneFlags struct {
	when, kindsFile string

	mode  query.StandaloneMode
	kinds string
}

func (s *standaloneFlags) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&s.when, "standalone", "auto", "judge with no server: always, never, or auto to do so if the cluster has no Rollstamp")
	flags.Lookup("standalone").NoOptDefVal = "always"
	flags.StringVar(&s.kindsFile, "kinds", "", "with no server, a `FILE` with the chart's value kinds (default: both presets)")
	completeFlag(cmd, "standalone", "auto", "always", "never")
}

// read checks the flags and reads the file, before anything is asked of the cluster.
func (s *standaloneFlags) read(cmd *cobra.Command, db string) (err error) {
	var known bool
	if s.mode, known = standaloneModes[strings.ToLower(strings.TrimSpace(s.when))]; !known {
		return fmt.Errorf("--standalone takes auto, always or never, not %q", s.when)
	} else if s.mode == query.StandaloneAlways && db != "" {
		return errors.New("--standalone watches a cluster, and --db reads a history; pass one of them")
	} else if !cmd.Flags().Changed("kinds") {
		return nil
	}
	if s.kinds, err = readSmall(s.kindsFile); err != nil {
		return err
	} else if strings.TrimSpace(s.kinds) == "" {
		return fmt.Errorf("%s is empty; it takes the chart's value kinds, or the chart's values", s.kindsFile)
	}
	if _, err = kinds.ParseValues(s.kinds); err != nil {
		return fmt.Errorf("cannot use %s: %w", s.kindsFile, err)
	}
	return nil
}

// requireServer refuses to run the command if --standalone=never is given and the current context's cluster has no Rollstamp.
func (o *runOptions) requireServer(ctx context.Context) error {
	if o.standalone.mode != query.StandaloneNever {
		return nil
	}
	c, err := o.connect(ctx)
	if err != nil {
		return nil //nolint:nilerr // the command may pick a context itself
	}
	if _, err := c.IsStandalone(ctx); err != nil {
		return fmt.Errorf("the command was not run, because of --standalone=never: %w", err)
	}
	return nil
}

// watchBeforeUpdate has a standalone client see a workload as it was. It ignores errors, since the wait after the command meets and reports them.
func (o *runOptions) watchBeforeUpdate(ctx context.Context, s proxy.Reply) {
	ctx, cancel := context.WithTimeout(ctx, beforeUpdateTimeout)
	defer cancel()
	if client, err := o.clientOf(s); err == nil {
		_ = client.BeforeWrite(ctx, s.Kind.Resource().GroupResource(), s.Namespace, s.Name)
	}
}

// judgesAlone reports whether the CLI is standalone in a reply's cluster.
func (o *runOptions) judgesAlone(ctx context.Context, s proxy.Reply) bool {
	client, err := o.clientOf(s)
	if err != nil || o.standalone.mode == query.StandaloneNever {
		return false
	}
	alone, _ := client.IsStandalone(ctx) // it is asked again when the answer is needed
	return alone
}
