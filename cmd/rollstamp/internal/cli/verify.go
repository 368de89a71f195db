package cli

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync/atomic"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/coverage"
	"github.com/rollstamp/rollstamp/internal/dburl"
	"github.com/rollstamp/rollstamp/internal/files"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
	"github.com/rollstamp/rollstamp/store"
)

// sniffedBytes covers both of bbolt's first pages.
const sniffedBytes = 128 << 10

const listedGaps = 10

type verifyOptions struct {
	*app
	allNamespaces     bool
	keys, checkpoints []string
	save              string

	pinned   []store.Key
	saved    []*store.Checkpoint
	verifier *store.Verifier
	// gaps are those of the cluster, which the journal of one namespace does not state.
	gaps  []v1.Gap
	meter *meter
	// recordsChecked is false for a journal export, which has no records.
	recordsChecked bool
}

func newVerifyCommand(a *app) *cobra.Command {
	o := &verifyOptions{app: a}
	cmd := &cobra.Command{
		Use:   "verify [FILE]",
		Short: "Check that the history is whole",
		Long: "Check the hash chains and signatures of a journal export or a backup. With no file, check the\n" +
			"cluster's: that of the namespace that -n names, else all that you may read.\n\n" +
			"Exit codes:\n   0  whole        10  not whole        1  it could not be checked",
		Example: `  rollstamp verify --key rollstamp.pem --checkpoint last.json --save-checkpoint last.json
  rollstamp verify journal.jsonl
  rollstamp verify backup.db
  rollstamp verify --db postgres://auditor@db.example.com/rollstamp`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if a.db != "" {
				args = append(args, a.db)
			}
			if cmd.Flags().Changed("save-checkpoint") && !mayHoldCheckpoint(o.save) {
				return fmt.Errorf("--save-checkpoint takes a new file or an earlier checkpoint, and %q is neither", o.save)
			}
			if len(args) > 1 {
				return errors.New("verify takes one file, or none for the cluster's journal")
			}
			return o.run(cmd.Context(), args)
		},
	}
	flags := cmd.Flags()
	flags.BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "insist on the whole journal")
	flags.StringArrayVar(&o.keys, "key", nil, "trust only this public key, or those in this file; can be repeated")
	flags.StringArrayVar(&o.checkpoints, "checkpoint", nil, "require that the journal goes on from this saved checkpoint; can be repeated")
	flags.StringVar(&o.save, "save-checkpoint", "", "if it is whole, save its last checkpoint in this file")
	a.addDBFlag(cmd)
	return cmd
}

func (o *verifyOptions) run(ctx context.Context, paths []string) (err error) {
	if o.pinned, err = readKeys(o.keys); err != nil {
		return err
	}
	if o.saved, err = readCheckpoints(o.checkpoints); err != nil {
		return err
	}
	o.meter, o.verifier = o.newMeter(false), store.NewVerifier(o.pinned, o.saved)
	if len(paths) > 0 && !dburl.Is(paths[0]) {
		return o.conclude(paths[0], o.verifyFile(ctx, paths[0]))
	} else if len(paths) > 0 {
		o.db = paths[0]
	}
	c, err := o.connect(ctx)
	if err != nil {
		return err
	} else if c.Clusters() != nil {
		return o.verifyFleet(ctx, c)
	}
	return o.conclude("the cluster", o.verifyCluster(ctx, c))
}

// verifyFleet verifies each cluster of a database, and continues after one fails.
func (o *verifyOptions) verifyFleet(ctx context.Context, c *cluster) (worst error) {
	if len(c.Clusters()) > 1 && (o.save != "" || len(o.checkpoints) > 0) {
		return fmt.Errorf("each cluster has its own checkpoints; pick one with --cluster: %s", joinList(c.Clusters()))
	}
	var skipped error
	verified := false
	for _, name := range c.Clusters() {
		o.verifier, o.gaps = store.NewVerifier(o.pinned, o.saved), nil
		one, err := o.openDatabase(ctx, []string{name})
		if err == nil {
			err = o.verifyCluster(ctx, one)
		}
		if o.meter.clear(); errors.Is(err, store.ErrNoJournal) && o.kube.Context.Namespace != "" && !o.allNamespaces {
			skipped = err
			continue
		} else if ctx.Err() != nil {
			return ctx.Err()
		}
		verified = true
		fmt.Fprintf(o.Out, "Cluster %s\n", name)
		if err := o.conclude("the database", err); errors.Is(err, exit(query.ExitFailed)) {
			worst = err
		} else if err != nil {
			o.printError(err)
			worst = cmp.Or[error](worst, exit(query.ExitNoAnswer))
		}
	}
	if !verified {
		return skipped
	}
	return worst
}

// conclude says what came of reading one journal.
func (o *verifyOptions) conclude(source string, err error) error {
	v := o.verifier.Report()
	o.meter.clear()
	if err == nil && o.allNamespaces && v.End.Chain() != "" {
		err = store.Fault("it has only " + describeScope(v.End.Chain()))
	}
	if namespace := o.kube.Context.Namespace; err == nil && namespace != "" && !o.allNamespaces && !o.verifier.Covers(namespace) {
		return fmt.Errorf("%s has %s, with nothing of namespace %q", source, describeScope(v.End.Chain()), namespace)
	}
	if fault := store.Fault(""); errors.As(err, &fault) {
		fmt.Fprintf(o.Out, "Not whole: %s.\n", printable(string(fault)))
		return exit(query.ExitFailed)
	} else if err != nil {
		return err
	}
	if o.save != "" {
		err = saveCheckpoint(o.save, v.End)
	}
	o.report(source)
	return err
}

func (o *verifyOptions) verifyCluster(ctx context.Context, c *cluster) error {
	o.recordsChecked = true
	return o.inScope(c, o.allNamespaces, func(namespace string) error {
		// The recorder checks its records and indexes meanwhile. A fault in the journal itself is the one to report.
		ctx, stop := context.WithCancel(ctx)
		var checking errgroup.Group
		defer func() {
			stop()
			_ = checking.Wait() // its error has been returned, or another has
		}()
		var checked atomic.Int32
		var journalRead atomic.Bool
		checking.Go(func() error {
			return c.Journal(ctx, namespace, v1.SubresourceCheck, func(page *v1.RolloutJournal) error {
				if checked.Store(page.Percent); journalRead.Load() {
					o.meter.show("Checking records and indexes, %d%%", page.Percent)
				}
				return nil
			})
		})
		if err := c.Journal(ctx, namespace, "", func(page *v1.RolloutJournal) error {
			o.meter.show("Verifying the journal, %d%%; checking records and indexes, %d%%", page.Percent, checked.Load())
			return o.verifier.ReadExport(strings.NewReader(page.Lines))
		}); err != nil {
			return err
		}
		if err := o.verifier.Finish(); err != nil {
			return err
		}
		// A namespace's chain does not list gaps, but the cluster's gaps apply to it too.
		if status, err := c.Installation(ctx); namespace != "" && err == nil && status.Recorder != nil {
			o.gaps = status.Recorder.Gaps
		}
		journalRead.Store(true)
		return checking.Wait()
	})
}

func (o *verifyOptions) verifyFile(ctx context.Context, path string) error {
	in := o.In
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return files.CannotRead(path, err)
		}
		defer file.Close()
		in = file
	}
	buffered := bufio.NewReaderSize(in, sniffedBytes)
	start, err := buffered.Peek(sniffedBytes)
	switch {
	case err != nil && !errors.Is(err, io.EOF):
		return files.CannotRead(path, err)
	case store.IsFile(start) && path == "-":
		return errors.New("a backup cannot be read from standard input; name its file")
	case store.IsFile(start):
		o.recordsChecked = true
		return o.verifier.ReadFile(ctx, path, func(percent int32) { o.meter.show("Verifying, %d%%", percent) })
	}
	err = o.verifier.ReadExport(files.DecodeText(readerFunc(func(p []byte) (int, error) {
		if o.meter.show("Verified %d entries", o.verifier.Report().Entries); ctx.Err() != nil {
			return 0, ctx.Err()
		}
		return buffered.Read(p)
	})))
	switch {
	case errors.Is(err, store.ErrNoExport), err == nil && o.verifier.Report().Entries == 0 && o.verifier.Report().End == nil:
		return fmt.Errorf("%s is empty, or comes from neither `rollstamp export --journal` nor `rollstamp backup`", path)
	case err != nil:
		return err
	}
	return o.verifier.Finish()
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

func (o *verifyOptions) report(source string) {
	v := o.verifier.Report()
	if o.gaps != nil {
		v.Gaps = o.gaps
	}
	say := func(format string, args ...any) { fmt.Fprintln(o.Out, printable(fmt.Sprintf(format, args...))) }
	entries := wording.Count(v.Entries, "entry", "entries")
	if v.Pruned > 0 {
		entries += fmt.Sprintf(", %d of them pruned", v.Pruned)
	}
	say("Whole: %s has %s, and was last signed at %s.", describeScope(v.End.Chain()), entries, wording.Time(v.End.Time()))
	if o.recordsChecked {
		say("Its records and indexes agree with it.")
	}
	for _, saved := range o.saved {
		say("It goes on from your checkpoint of %s.", wording.Time(saved.Time()))
	}
	if source == "-" {
		source = "the export"
	}
	for _, key := range v.Keys {
		if len(o.pinned) > 0 {
			say("It is signed by %s, which you pinned.", key)
		} else {
			say("Trusted the key %s, only because %s names it. Pin it with --key.", key, source)
		}
	}
	if v.End.Chain() != "" && !o.recordsChecked {
		say("One namespace's export does not tell when nothing was being recorded; verify the cluster for that.")
	} else if len(v.Gaps) > 0 {
		say("It has %s, in which changes may not have been recorded:", wording.Count(len(v.Gaps), "gap", "gaps"))
	}
	if earlier := len(v.Gaps) - listedGaps; earlier > 0 {
		say("  %d until %s, which `rollstamp history --since DATE -o json` lists", earlier, wording.Time(v.Gaps[earlier-1].To.Time))
	}
	for _, gap := range v.Gaps[max(0, len(v.Gaps)-listedGaps):] {
		say("  %s", coverage.DescribeGap(gap))
	}
}
