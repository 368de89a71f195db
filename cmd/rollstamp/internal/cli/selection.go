package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/rollstamp/rollstamp/api/v1"
	"github.com/rollstamp/rollstamp/cmd/rollstamp/internal/coverage"
	"github.com/rollstamp/rollstamp/internal/readahead"
	"github.com/rollstamp/rollstamp/internal/rollout/commits"
	"github.com/rollstamp/rollstamp/internal/rollout/workload"
	"github.com/rollstamp/rollstamp/internal/when"
	"github.com/rollstamp/rollstamp/internal/wording"
	"github.com/rollstamp/rollstamp/query"
)

const listPage = 500

var (
	allStates = []v1.State{v1.StateProgressing, v1.StateHeld, v1.StateSucceeded, v1.StateFailed, v1.StateSuperseded, v1.StateDeleted, v1.StateUnknown}
	// laterStates are the labels that the STATE column can show beside a state.
	// No field selector matches them, so the CLI filters for them itself.
	laterStates = []v1.State{v1.State(v1.EventRecovered), v1.State(v1.EventDegraded)}
	allCauses   = []v1.Cause{v1.CauseCreate, v1.CauseTemplate, v1.CauseRestart, v1.CauseRollback, v1.CauseScale, v1.CauseAdopted}
)

// selection is the part of the command line that history, changes, export and at share: which records.
type selection struct {
	*app
	allNamespaces                      bool
	actor, image, commit, since, until string
	states, causes, claims, labels     []string
	limit                              int

	// These follow from the flags. from and to may each be zero.
	terms    []fields.Selector
	from, to time.Time
	// workload is the one that was named, if any. Its kind may have yet to be resolved.
	workload *query.Target
	// causesSought are the words from --cause.
	causesSought []v1.Cause
	// ofChanges is true if the actor, the causes and the period select changes, and so are no terms.
	ofChanges bool
	// labelled, unless nil, has the words from --state. A record is listed only if its STATE column shows one of them.
	labelled []v1.State
}

func (s *selection) addFlags(cmd *cobra.Command) {
	s.addScopeFlags(cmd)
	cmd.Flags().StringVar(&s.actor, "actor", "", "only rollouts that this user or service account started")
	cmd.Flags().StringVar(&s.image, "image", "", "only this image: a name, a name with its tag, or a digest")
	cmd.Flags().StringVar(&s.commit, "commit", "", "only rollouts that were made for this commit, or claim it; a SHA or its start")
}

func (s *selection) addPeriodFlags(cmd *cobra.Command) {
	cmd.Flags().StringVar(&s.since, "since", "", `only rollouts that started then or later, such as 7d, 2026-03-01 or "2026-03-01 14:05"`)
	cmd.Flags().StringVar(&s.until, "until", "", "only rollouts that started then or earlier; a date includes its whole day")
}

func (s *selection) addScopeFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.BoolVarP(&s.allNamespaces, "all-namespaces", "A", false, "look in all namespaces, also those that are gone")
	flags.StringArrayVarP(&s.labels, "selector", "l", nil, "only workloads with these labels, such as team=shop")
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "label" {
			name = "selector"
		}
		return pflag.NormalizedName(name)
	})
	s.addDBFlag(cmd)
}

func (s *selection) addHistoryFlags(cmd *cobra.Command) {
	s.addFlags(cmd)
	s.addPeriodFlags(cmd)
	flags := cmd.Flags()
	flags.StringSliceVar(&s.states, "state", nil, "only rollouts in these states")
	flags.StringSliceVar(&s.causes, "cause", nil, "only rollouts with these causes")
	flags.StringArrayVar(&s.claims, "claim", nil, "only rollouts with this claim, such as commit=SHA")
	flags.IntVar(&s.limit, "limit", 0, "no more than this many (default: all)")
	completeFlag(cmd, "state", slices.Concat(allStates, laterStates)...)
	completeFlag(cmd, "cause", allCauses...)
}

// read checks the command line, before anything is asked of the cluster.
func (s *selection) read(cmd *cobra.Command, args []string) error {
	targets, err := query.ParseTargets(args...)
	set := fields.Set{}
	switch {
	case err != nil:
		return err
	case s.limit < 0:
		return errors.New("--limit cannot be negative")
	case len(targets) > 1 || (len(targets) == 1 && targets[0].ID != ""):
		return fmt.Errorf("%s takes one workload such as deploy/web, or none; for one rollout, run: rollstamp describe ID", cmd.Name())
	case len(targets) == 1:
		s.workload = &targets[0]
	}
	// An empty flag, as from an unset shell variable, must not silently widen the query.
	for _, name := range []string{"actor", "image", "commit", "since", "until", "state", "cause", "selector"} {
		if flag := cmd.Flags().Lookup(name); flag != nil && flag.Changed && strings.Trim(flag.Value.String(), `[]" `) == "" {
			return fmt.Errorf("--%s is empty; check the variable that it came from", name)
		}
	}
	if _, err := labels.Parse(strings.Join(s.labels, ",")); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	claims, errClaims := parseClaims(s.claims)
	for key, value := range claims {
		set[v1.FieldClaimPrefix+key] = value
	}
	set[v1.FieldActor], set[v1.FieldImage] = strings.TrimSpace(s.actor), strings.TrimSpace(s.image)
	if set[v1.FieldCommit] = strings.ToLower(strings.TrimSpace(s.commit)); s.commit != "" && !commits.IsSHA(set[v1.FieldCommit]) {
		return fmt.Errorf("--commit takes a SHA, or the first 4 or more digits of one, not %q", s.commit)
	}
	maps.DeleteFunc(set, func(_, value string) bool { return value == "" })
	switch actor := set[v1.FieldActor]; {
	case s.ofChanges:
		delete(set, v1.FieldActor)
	case actor == wording.Unknown:
		set[v1.FieldActor] = ""
	case strings.Count(actor, ":") == 1:
		// This may be a service account's NAMESPACE:NAME. Any other name goes by the field, which servers of every release know.
		set[v1.FieldActorName] = actor
		delete(set, v1.FieldActor)
	}
	for field, value := range set {
		s.terms = append(s.terms, fields.OneTermEqualSelector(field, value))
	}
	states, errStates := s.readStates()
	causes, errCauses := parseWords("cause", s.causes, append(slices.Clone(allCauses), v1.CauseSync))
	if len(causes) > 1 && slices.Contains(causes, v1.CauseSync) {
		return errors.New("--cause sync lists syncs and no rollouts, so it goes with no other cause")
	}
	if s.terms, s.causesSought = slices.Concat(s.terms, states), causes; !s.ofChanges || slices.Contains(causes, v1.CauseSync) {
		s.terms = slices.Concat(s.terms, oneOf(v1.FieldCause, causes, allCauses))
	}
	return errors.Join(errClaims, errStates, errCauses, s.readPeriod())
}

func (s *selection) readStates() ([]fields.Selector, error) {
	states, err := parseWords("state", s.states, slices.Concat(allStates, laterStates))
	if slices.ContainsFunc(states, func(state v1.State) bool { return slices.Contains(laterStates, state) }) {
		s.labelled = states
		return nil, nil
	}
	return oneOf(v1.FieldState, states, allStates), err
}

// passesOver reports whether to skip a record because of --state values that the server cannot filter by.
func (s *selection) passesOver(r v1.RolloutRecord) bool {
	shown := strings.Split(wording.StateLabel(&r), ",")
	return s.labelled != nil && !slices.ContainsFunc(s.labelled, func(state v1.State) bool { return slices.Contains(shown, string(state)) })
}

func parseWords[W ~string](flag string, named []string, all []W) (words []W, err error) {
	for _, name := range named {
		word, known := parseWord(name, all)
		if !known {
			return nil, fmt.Errorf("there is no %s %q; --%s takes any of %v", flag, name, flag, all)
		}
		words = append(words, word)
	}
	return words, nil
}

// oneOf rules out the values that were not named, since a selector has no "or".
func oneOf[W ~string](field string, named, all []W) (terms []fields.Selector) {
	if len(named) == 1 {
		return []fields.Selector{fields.OneTermEqualSelector(field, string(named[0]))}
	}
	for _, value := range all {
		if len(named) > 0 && !slices.Contains(named, value) {
			terms = append(terms, fields.OneTermNotEqualSelector(field, string(value)))
		}
	}
	return terms
}

func (s *selection) readPeriod() error {
	if s.since != "" {
		span, err := when.Parse(s.since, s.now())
		if err != nil {
			return fmt.Errorf("--since: %w", err)
		}
		s.from = span.First
	}
	if s.until != "" {
		span, err := when.Parse(s.until, s.now())
		if err != nil {
			return fmt.Errorf("--until: %w", err)
		}
		if s.to = span.Last; s.to.Before(s.from) {
			return fmt.Errorf("--since is %s, which is after --until, %s", wording.Time(s.from), wording.Time(s.to))
		}
	}
	if s.since != "" && !s.ofChanges {
		s.terms = append(s.terms, timeTerm(v1.FieldSince, s.from))
	}
	if s.until != "" && !s.ofChanges {
		s.terms = append(s.terms, timeTerm(v1.FieldUntil, s.to))
	}
	return nil
}

func timeTerm(field string, t time.Time) fields.Selector {
	return fields.OneTermEqualSelector(field, t.UTC().Format(time.RFC3339Nano))
}

// resolveWorkload adds the terms for the workload that was named.
func (s *selection) resolveWorkload(ctx context.Context, c *cluster) error {
	if s.workload == nil {
		return nil
	}
	t, err := c.ResolveKind(ctx, *s.workload)
	s.terms = append(s.terms, fields.OneTermEqualSelector(v1.FieldWorkloadKind, t.Kind), fields.OneTermEqualSelector(v1.FieldWorkloadName, t.Name))
	if workload.IsCustomGroup(t.Group) {
		s.terms = append(s.terms, fields.OneTermEqualSelector(v1.FieldWorkloadGroup, t.Group))
	}
	return err
}

// connect is [app.connect], after which the selection is complete.
func (s *selection) connect(ctx context.Context) (*cluster, error) {
	c, err := s.app.connect(ctx)
	if err != nil {
		return nil, err
	}
	return c, s.resolveWorkload(ctx, c)
}

// omitTimelines is for output that shows none.
func (s *selection) omitTimelines() {
	s.terms = append(s.terms, fields.OneTermEqualSelector(v1.FieldTimeline, "false"))
}

// namespace returns the namespace to list, or "" for all. With --db and no -n that is all, since no kubeconfig is read.
func (s *selection) namespace(c *cluster) string {
	if s.allNamespaces || (s.db != "" && s.kube.Context.Namespace == "") {
		return ""
	}
	return c.namespace
}

func (s *selection) where(c *cluster) string {
	if namespace := s.namespace(c); namespace != "" {
		return fmt.Sprintf(" in namespace %q", namespace)
	}
	return ""
}

func (s *selection) options() metav1.ListOptions {
	options := metav1.ListOptions{FieldSelector: fields.AndSelectors(s.terms...).String(), LabelSelector: strings.Join(s.labels, ","), Limit: listPage}
	if s.limit > 0 && s.labelled == nil {
		options.Limit = int64(min(s.limit, listPage))
	}
	return options
}

func (s *selection) request(c *cluster) *coverage.List {
	return &coverage.List{Client: c.Client, DB: c.db, Namespace: s.namespace(c), Options: s.options(), From: s.from, To: s.to, Note: func(text string) { s.notice("%s", text) }}
}

// list calls each with every page, and prints notes on what the history may be missing in the period.
func (s *selection) list(ctx context.Context, c *cluster, each func(*v1.RolloutRecordList) error) (listed int, err error) {
	request := s.request(c)
	pages := request.Pages(ctx)
	if s.limit == 0 {
		pages = readahead.Pages(ctx, request.Pages)
	}
	for page, err := range pages {
		if err != nil {
			return listed, err
		}
		page.Items = slices.DeleteFunc(page.Items, s.passesOver)
		if s.limit > 0 {
			page.Items = page.Items[:min(len(page.Items), s.limit-listed)]
		}
		listed += len(page.Items)
		if err := each(page); err != nil || (s.limit > 0 && listed == s.limit) {
			return listed, err
		}
	}
	return listed, nil
}

func (a *app) notice(format string, args ...any) {
	fmt.Fprintln(a.ErrOut, printable(fmt.Sprintf(format, args...)))
}
