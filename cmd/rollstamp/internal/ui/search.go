package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/oklog/ulid/v2"
	"golang.org/x/sync/errgroup"

	v1 "github.com/rollstamp/rollstamp/api/v1"
)

const (
	// recentRollouts are searched for parts of names, besides the current ones. Anything older is found by its whole name.
	recentRollouts = 1000
	maxMatches     = 20
)

type searchAnswer struct {
	Matches []match `json:"matches"`
	// Partial is true if the search stopped before it had read the whole history.
	Partial bool `json:"partial,omitempty"`
}

func (c Config) search(r *http.Request) (*searchAnswer, error) {
	s, err := c.selection(r.Context(), r.URL.Query())
	if err != nil {
		return nil, err
	}
	text := parseSearch(r.URL.Query().Get("q"))
	partial := false
	found, err := c.findRollouts(r.Context(), s, text)
	// A pasted line also names a workload and an image, but its ID is what it is about.
	if err == nil && !slices.ContainsFunc(found, func(m match) bool { return m.Exact }) {
		var named []match
		named, partial, err = c.findNames(r.Context(), s, text)
		found = append(found, named...)
	}
	if err != nil {
		return nil, err
	}
	return &searchAnswer{Matches: arrange(found), Partial: partial}, nil
}

func (c Config) findRollouts(ctx context.Context, s selection, text searchText) (found []match, err error) {
	for _, id := range text.ids {
		list, err := c.list(ctx, s.with(v1.FieldID, id), maxMatches)
		if err != nil {
			return nil, err
		}
		for i := range list.Items {
			found = append(found, match{Type: matchRollout, Value: list.Items[i].Name, Exact: len(id) >= surelyID, Latest: briefOf(&list.Items[i])})
		}
		// A whole ID is also looked up in other namespaces, and its page says why it has no record.
		if len(list.Items) == 0 && len(id) == ulid.EncodedSize {
			found = append(found, match{Type: matchRollout, Value: id, Exact: true})
		}
	}
	return found, nil
}

// findNames returns the workloads, images, actors and commits that a text names.
func (c Config) findNames(ctx context.Context, s selection, text searchText) (found []match, partial bool, err error) {
	recent, err := c.list(ctx, s, recentRollouts)
	if err != nil {
		return nil, false, err
	}
	if found = text.matches(recent.Items); recent.Continue == "" {
		return found, false, nil
	}
	current, err := c.list(ctx, s.with(v1.FieldCurrent, "true"), maxCurrent)
	if err != nil {
		return nil, false, err
	}
	if found = append(found, text.matches(current.Items)...); slices.ContainsFunc(found, func(m match) bool { return m.Exact }) {
		return found, false, nil
	}
	lookups := text.lookups()
	lists := make([]*v1.RolloutRecordList, len(lookups))
	group, ctx := errgroup.WithContext(ctx)
	for i, term := range lookups {
		group.Go(func() (err error) {
			lists[i], err = c.list(ctx, selection{s.namespace, term}, 1)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return nil, false, err
	}
	for _, list := range lists {
		found, partial = append(found, text.matches(list.Items)...), partial || (len(list.Items) == 0 && list.Continue != "")
	}
	return found, partial, nil
}

// arrange keeps the first of equal matches, which has the latest rollout, and the best few of each type. Exact matches come first.
func arrange(found []match) []match {
	inexact := func(m match) int {
		if m.Exact {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(found, func(a, b match) int {
		return cmp.Or(inexact(a)-inexact(b), slices.Index(matchTypes, a.Type)-slices.Index(matchTypes, b.Type))
	})
	kept, seen, counts := []match{}, map[match]bool{}, map[matchType]int{}
	for _, m := range found {
		if key := (match{Type: m.Type, Value: m.Value, Namespace: m.Namespace}); !seen[key] && counts[m.Type] < maxMatches {
			kept, seen[key], counts[m.Type] = append(kept, m), true, counts[m.Type]+1
		}
	}
	return kept
}
