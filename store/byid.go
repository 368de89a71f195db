package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/rollstamp/rollstamp/store/internal/kv"
)

// byIDs returns the records that a filter selects by the start of their ID or as current, from a position downwards.
func byIDs(tx kv.Tx, filter Filter, from uint64) (found []candidate) {
	ids := tx.Bucket(bucketIDs)
	add := func(start []byte) {
		if start != nil && positionOf(start) <= from {
			found = append(found, candidate{start: positionOf(start)})
		}
	}
	if filter.Current {
		current := currentIDs(tx, filter)
		ids.Prefetch(slices.Values(current))
		for _, id := range current {
			add(ids.Get(id))
		}
	} else {
		for _, start := range ids.Scan(kv.Range{Prefix: []byte(filter.IDPrefix)}) {
			add(start)
		}
	}
	slices.SortFunc(found, func(a, b candidate) int { return cmp.Compare(b.start, a.start) })
	return slices.Compact(found)
}

// currentIDs reads the recorder's saved state. The records cannot tell which workloads exist, since a finished Job's deletion is not recorded.
func currentIDs(tx kv.Tx, filter Filter) (ids [][]byte) {
	for _, saved := range tx.Bucket(bucketWorkloads).Scan(kv.Range{}) {
		var state struct {
			Namespace  string `json:"namespace"`
			ID         string `json:"id"`
			TemplateID string `json:"templateID"`
		}
		// Most states are of other namespaces, and need no decoding. An application's has another form, and names no rollout.
		if !bytes.Contains(saved, []byte(filter.Namespace)) || json.Unmarshal(saved, &state) != nil || (filter.Namespace != "" && state.Namespace != filter.Namespace) {
			continue
		}
		for _, id := range []string{state.ID, state.TemplateID} {
			if id != "" && strings.HasPrefix(id, filter.IDPrefix) {
				ids = append(ids, []byte(id))
			}
		}
	}
	return ids
}
